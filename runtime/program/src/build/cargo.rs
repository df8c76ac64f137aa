//! Cargo projects: dependencies are fetched first, and then the build runs offline.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use wasq_task::{ContentHash, Environment, Profile, printable};

use super::toolchain::{TARGET, Toolchain};
use super::{BuildError, Builder, Call, KEPT, SIMD, STACK, at, collect};

/// What a build needs of Cargo's home. The credentials beside them stay out of view.
const CARGO_HOME_PARTS: [&str; 3] = ["registry", "git", "config.toml"];

/// A manifest must not bring the user's own repositories into its build, by path, key or password.
const PUBLIC_GIT_ONLY: [(&str, &str); 6] = [
    ("CARGO_NET_GIT_FETCH_WITH_CLI", "true"),
    ("GIT_ALLOW_PROTOCOL", "https"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_CONFIG_COUNT", "1"),
    ("GIT_CONFIG_KEY_0", "credential.helper"),
    ("GIT_CONFIG_VALUE_0", ""),
];

#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    default_run: Option<String>,
}

#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

pub(super) fn build(
    builder: &mut Builder,
    toolchain: &Toolchain,
    project: &Path,
    builds: &Path,
) -> Result<Vec<u8>, BuildError> {
    let manifest = project.join("Cargo.toml");
    let metadata = fetch(builder, toolchain, &manifest)?;
    let root = &metadata.workspace_root;
    if project.starts_with(root) && !builder.home_folders.iter().any(|home| home.starts_with(root))
    {
        builder.readable.push(root.clone());
    }
    // One folder for each project, so that one build cannot spoil another's.
    let output = builds.join(ContentHash::of(project.as_os_str().as_bytes()).to_string());
    std::fs::create_dir_all(&output)
        .and_then(|()| File::open(&output)?.set_modified(SystemTime::now()))
        .map_err(at(&output))?;
    KEPT.apply(builds);

    let flags = format!("{SIMD} {STACK}");
    let settings: [(&str, &OsStr); 6] = [
        ("RUSTC", &toolchain.tool("rustc").into_os_string()),
        ("RUSTC_WRAPPER", "".as_ref()),
        ("CARGO_TARGET_DIR", output.as_ref()),
        ("CARGO_TARGET_WASM32_WASIP1_RUSTFLAGS", flags.as_ref()),
        ("CARGO_PROFILE_RELEASE_DEBUG", "line-tables-only".as_ref()),
        ("CARGO_PROFILE_RELEASE_STRIP", "none".as_ref()),
    ];
    let mut env: Environment =
        settings.iter().map(|(name, value)| (name.into(), value.into())).collect();
    if let Some(cargo_home) = cargo_home() {
        let parts = CARGO_HOME_PARTS.iter().map(|part| cargo_home.join(part));
        builder.readable.extend(parts.filter(|part| part.exists() && !part.is_symlink()));
        env.insert("CARGO_HOME".into(), cargo_home.into());
    }
    let options = ["build", "--release", "--offline", "--target", TARGET];
    let mut arguments: Vec<&OsStr> = options.iter().map(OsStr::new).collect();
    arguments.push("--message-format=json-render-diagnostics".as_ref());
    arguments.extend((!builder.messages.is_terminal()).then_some(OsStr::new("--quiet")));
    let messages = builder.call(Call {
        tool: &toolchain.tool("cargo"),
        arguments: &arguments,
        env,
        profile: Profile::Strict,
        work_dir: project,
        output: Some(&output),
    })?;

    let package = metadata.packages.into_iter().find(|package| package.manifest_path == manifest);
    let module = choose(&messages, package.and_then(|package| package.default_run))?;
    // A build script can write to Cargo's stdout, so the path is only a claim.
    if !module.starts_with(&output) || module.components().any(|part| part == Component::ParentDir)
    {
        return Err(at(&module)(io::Error::other("it is outside the build's folder")));
    }
    collect(&module)
}

/// Reads the workspace's layout and downloads its dependencies, with the user's own network and
/// settings. Neither runs any code of the project, as long as Cargo is started outside it: the
/// project's `.cargo/config.toml` could name any program.
fn fetch(
    builder: &mut Builder,
    toolchain: &Toolchain,
    manifest: &Path,
) -> Result<Metadata, BuildError> {
    let mut cargo = |options: [&str; 3]| {
        let mut arguments = options.map(OsStr::new).to_vec();
        arguments.extend(["--quiet".as_ref(), "--manifest-path".as_ref(), manifest.as_os_str()]);
        let mut env: Environment =
            std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect();
        env.insert("RUSTC".into(), toolchain.tool("rustc").into());
        env.extend(PUBLIC_GIT_ONLY.map(|(name, value)| (name.into(), value.into())));
        builder.call(Call {
            tool: &toolchain.tool("cargo"),
            arguments: &arguments,
            env,
            profile: Profile::Account,
            work_dir: Path::new("/"),
            output: None,
        })
    };
    let metadata = cargo(["metadata", "--no-deps", "--format-version=1"])?;
    let metadata: Metadata =
        serde_json::from_str(&metadata).map_err(|error| at(manifest)(error.into()))?;
    let lock = metadata.workspace_root.join("Cargo.lock");
    if lock.is_symlink() {
        return Err(at(&lock)(io::Error::other("Cargo would write through this symbolic link")));
    }
    cargo(["fetch", "--target", TARGET])?;
    Ok(metadata)
}

fn cargo_home() -> Option<PathBuf> {
    let named = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".cargo")))?.canonicalize().ok()
}

/// The one program among Cargo's `messages`.
fn choose(messages: &str, default_run: Option<String>) -> Result<PathBuf, BuildError> {
    let programs = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let is_wanted =
        |built: &Artifact| default_run.as_ref().is_none_or(|name| *name == built.target.name);
    let mut programs: Vec<Artifact> = programs.filter(is_wanted).collect();
    if programs.len() == 1 {
        return Ok(programs.remove(0).executable);
    }
    let names = programs.iter().map(|built| printable(&built.target.name)).collect();
    Err(BuildError::NotOneProgram { names })
}
