use std::io::Write;

use clap::Args;
use serde::Serialize;
use wasq_sandbox::{CgroupVersion, Cgroups, Protections, SandboxError};
use wasq_toolchain::{Store, Toolchain};

use crate::failure::{Exit, REFUSED};
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
    remedy: Option<String>,
}

impl Check {
    fn good(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, ok: true, detail: detail.into(), remedy: None }
    }

    fn missing(name: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { name, ok: false, detail: detail.into(), remedy: Some(remedy.into()) }
    }
}

/// Exits with 0 unless no job at all can run.
pub fn run(options: &Options) -> Exit {
    let found = Protections::probe();
    let checks = [
        namespaces(&found.namespaces),
        seccomp(&found.seccomp),
        landlock(found.landlock),
        cgroups(found.cgroups.as_ref()),
        pinning(found.cgroups.as_ref()),
        rust(),
        c_toolchain(),
    ];
    if options.json {
        json::print(&checks)?;
    } else {
        let mut table = text::table();
        for Check { name, ok, detail, remedy } in &checks {
            writeln!(table, "{name}\t{}\t{detail}", if *ok { "ok" } else { "MISSING" })?;
            for line in remedy.iter().flat_map(|remedy| remedy.lines()) {
                writeln!(table, "\t\t{line}")?;
            }
        }
        table.flush()?;
    }
    Ok(if found.seccomp.is_ok() { 0 } else { REFUSED })
}

fn namespaces(probe: &Result<(), SandboxError>) -> Check {
    let Err(error) = probe else {
        return Check::good("namespaces", "jobs get their own files, processes and network");
    };
    let setting =
        |name: &str| std::fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let remedy = if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        let wasq = std::env::current_exe().unwrap_or_default();
        format!(
            "As root, put this in /etc/apparmor.d/wasq and run `systemctl reload apparmor`:\n  \
             abi <abi/4.0>,\n  profile wasq \"{}\" flags=(unconfined) {{ userns, }}",
            wasq.display()
        )
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "As root, run `sysctl kernel.unprivileged_userns_clone=1`.".into()
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "As root, run `sysctl user.max_user_namespaces=10000`.".into()
    } else {
        "It takes Linux 5.14 or later and, in a container, one that may make namespaces and mounts."
            .into()
    };
    let effect = "Wasm programs still run; native programs and builds are refused.";
    Check::missing("namespaces", error.to_string(), format!("{effect}\n{remedy}"))
}

fn seccomp(probe: &Result<(), SandboxError>) -> Check {
    match probe {
        Ok(()) => Check::good("seccomp", "jobs are kept from dangerous system calls"),
        Err(error) => {
            let remedy = "No job can run. It takes Linux 5.14 or later, with seccomp filters.";
            Check::missing("seccomp", error.to_string(), remedy)
        }
    }
}

fn landlock(version: Option<u32>) -> Check {
    match version {
        Some(1) => Check::missing(
            "landlock",
            "version 1 lets no file move between folders, so most jobs run without this second wall",
            "Version 2 came with Linux 5.19.",
        ),
        Some(version) => {
            Check::good("landlock", format!("version {version}: a second wall around files"))
        }
        None => Check::missing(
            "landlock",
            "the kernel has it turned off, so files have one wall less",
            "Add `landlock` to the kernel's `lsm=` boot parameter.",
        ),
    }
}

fn cgroups(cgroups: Option<&Cgroups>) -> Check {
    let version = match cgroups.map(Cgroups::version) {
        Some(CgroupVersion::V1) => 1,
        Some(CgroupVersion::V2) => 2,
        None => {
            return Check::missing(
                "cgroups",
                "this account may not make any, so a native job's memory is sampled every 20 ms",
                "Start wasq as root, or under `systemd-run --user --scope`.",
            );
        }
    };
    Check::good("cgroups", format!("version {version}: the kernel caps memory and processes"))
}

fn pinning(cgroups: Option<&Cgroups>) -> Check {
    let means =
        if cgroups.is_some_and(Cgroups::has_cpuset) { "a cpuset" } else { "a fixed affinity" };
    Check::good("pinning", format!("jobs are held to their cores by {means}"))
}

fn rust() -> Check {
    match wasq_program::check_toolchain() {
        Ok(()) => Check::good("rust", "Rust source and Cargo projects can be built for wasm"),
        Err(error) => Check::missing(
            "rust",
            error.to_string(),
            "To run Rust source, install rustup and run `rustup target add wasm32-wasip1`.",
        ),
    }
}

fn c_toolchain() -> Check {
    let toolchain = Toolchain { store: Store::personal(), observer: &super::Display::default() };
    let Some(compiler) = toolchain.location() else {
        let remedy = "Its first use fetches it with pip. `wasq toolchain install` does so now.";
        return Check::missing("c", "the C and C++ toolchain is not installed", remedy);
    };
    let mut detail = format!("C and C++ are built by {}", compiler.display());
    let missing = toolchain.missing_libraries();
    if !missing.is_empty() {
        detail += &format!("; built on first use: {}", missing.join(", "));
    }
    Check::good("c", detail)
}
