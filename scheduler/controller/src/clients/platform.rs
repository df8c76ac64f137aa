//! What a job's program needs of its nodes, whatever its submitter has said of that.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;
use wasq_core::{JobSpec, Lack, Platform, Rejection, Unfit};
use wasq_protocol::Refusal;
use wasq_task::{Dialect, Launch, Program};

use super::logs::as_account;
use super::requests::Client;

/// Every node has its own programs here, built for its own processor.
const SYSTEM_FOLDERS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

pub async fn fill_in(client: &Client, spec: &mut JobSpec) -> Result<(), Refusal> {
    let launch = &spec.payload.launch;
    let mut platform = Platform {
        native: !matches!(launch.program, Program::Wasm(_)),
        architecture: None,
        one_machine: launch.repeat.is_some() || launch.cache,
        cached: false,
    };
    let mut is_foreign = false;
    if is_own_binary(launch) {
        let (account, path) = (client.caller.account, launch.path.clone());
        let read = move || Ok(as_account(account, || head_of(path.as_path())).ok());
        // One that cannot be read yet will most likely be built here.
        let found = client.seat.blocking(read).await?.and_then(|head| architecture(&head));
        let here = rustix::system::uname().machine().to_string_lossy().into_owned();
        is_foreign = found.is_some_and(|found| found != here);
        platform.architecture = Some(found.map_or(here, str::to_owned));
    }
    // Virtual nodes are all this machine.
    if client.shared.sites.current().site.is_virtual() {
        if is_foreign {
            let explanation =
                format!("this site's nodes {}", Unfit::Architecture.clause(&platform));
            return Err(Rejection::NeverFits { lack: Lack::Properties, explanation }.into());
        }
        platform = Platform::default();
    }
    let conduct = &spec.payload.conduct;
    // A dialect's variables name the job's cores, so they are not known before it has some.
    platform.cached = launch.uses_cache() && !conduct.attended && conduct.dialect == Dialect::Wasq;
    spec.request.resources.platform = platform;
    Ok(())
}

/// Whether it is the submitter's, and not one that every node has.
pub fn is_own_binary(launch: &Launch) -> bool {
    let is_under = |folder: &&str| launch.path.as_path().starts_with(folder);
    launch.program == Program::Binary && !SYSTEM_FOLDERS.iter().any(is_under)
}

fn head_of(path: &Path) -> io::Result<[u8; 20]> {
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
    let mut file = File::options().read(true).custom_flags(flags).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut head = [0; 20];
    file.read_exact(&mut head).map(|()| head)
}

/// What `uname -m` says where an ELF file with this header runs. wasq runs only 64-bit programs.
fn architecture(head: &[u8; 20]) -> Option<&'static str> {
    let [0x7f, b'E', b'L', b'F', class, order, .., one, other] = *head else { return None };
    let (is_wide, is_little) = (class == 2, order == 1);
    let machine = u16::from_le_bytes(if is_little { [one, other] } else { [other, one] });
    Some(match machine {
        _ if !is_wide => "a 32-bit processor",
        62 => "x86_64",
        183 => "aarch64",
        21 if is_little => "ppc64le",
        21 => "ppc64",
        22 => "s390x",
        243 => "riscv64",
        258 => "loongarch64",
        _ => "an unknown processor",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_elf_header_names_its_processor_in_either_byte_order() {
        let own = head_of("/proc/self/exe".as_ref()).unwrap();
        assert_eq!(architecture(&own), rustix::system::uname().machine().to_str().ok());
        let mut head = own;
        (head[5], head[18], head[19]) = (2, 0, 22);
        assert_eq!(architecture(&head), Some("s390x"));
        assert_eq!(architecture(b"#!/bin/sh\necho hello"), None);
        assert!(head_of("/dev/zero".as_ref()).is_err());
    }
}
