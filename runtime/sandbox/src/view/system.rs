//! The part of a view that any native program expects to find.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wasq_task::{OsText, Profile};

use super::{Access, Kind, View};

#[rustfmt::skip]
const SYSTEM_FOLDERS: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store",
    "/sys/devices/system", "/etc/ssl/certs",
];

/// What compilers and interpreters read under `/etc`; a name that ends in `*` is a prefix. The
/// rest is left out, because it holds keys that the submitter may be able to read.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "alternatives", "ld.so.cache", "passwd", "group", "nsswitch.conf", "hosts", "localtime",
    "os-release", "fonts", "texmf", "matplotlibrc", "openmpi", "perl", "python3*", "java*", "R",
    "octave*",
];

const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "tty"];

const DEVICE_LINKS: &[(&str, &str)] = &[
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

impl View<'_> {
    /// Adds the system's folders, and a `/proc` and `/dev` that show this sandbox alone.
    pub fn add_system(&mut self, shared_memory_bytes: u64) {
        match self.profile {
            Profile::Strict => {
                SYSTEM_FOLDERS.iter().for_each(|path| self.mirror(Path::new(path)));
                self.add_settings();
            }
            // A job that could write to its cgroup could lift its own limits.
            Profile::Account => self.mirror(Path::new("/sys")),
        }
        self.add("/proc", Kind::Proc);
        let dev = Path::new("/dev");
        self.add(dev, Kind::Cover);
        for name in DEVICES {
            self.show(&dev.join(name), Access::Device);
        }
        for (name, target) in DEVICE_LINKS {
            self.add(dev.join(name), Kind::Link(target.into()));
        }
        self.add(dev.join("pts"), Kind::Terminals);
        self.scratch(&dev.join("shm"), shared_memory_bytes);
    }

    /// Shows devices of the host's, and what their drivers' libraries read about them.
    pub fn add_devices(&mut self, devices: &[OsText]) {
        if self.profile == Profile::Strict && !devices.is_empty() {
            self.mirror(Path::new("/sys"));
        }
        for device in devices.iter().map(OsText::as_path) {
            let real = device.canonicalize().unwrap_or_else(|_| device.to_owned());
            if device != real && device.starts_with("/dev") && self.access_to(device).is_none() {
                self.add(device, Kind::Link(real.clone()));
            }
            self.show(&real, Access::Device);
        }
    }

    fn add_settings(&mut self) {
        for entry in std::fs::read_dir("/etc").into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_wanted = SETTINGS.iter().any(|wanted| match wanted.strip_suffix('*') {
                Some(prefix) => name.as_bytes().starts_with(prefix.as_bytes()),
                None => name == *wanted,
            });
            if is_wanted {
                self.mirror(&entry.path());
            }
        }
    }

    /// Shows what the host has at `path`: a link as a link, and nothing if there is nothing.
    fn mirror(&mut self, path: &Path) {
        match std::fs::read_link(path) {
            Ok(target) => self.add(path, Kind::Link(target)),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {
                self.show(path, Access::ReadOnly);
            }
            Err(_) => {}
        }
    }
}
