//! Makes a [`View`] real, in the init's new mount namespace.
//!
//! All sources are opened before anything is attached, so that no entry hides another's source. No
//! path is resolved through a link, and mount points are made only in file systems made here.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags as Attr, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};
use wasq_task::Profile;

use super::{Access, Entry, Kind, View};
use crate::error::During;
use crate::{Identity, SandboxError, sys};

const NO_DEVICES: Attr = Attr::MOUNT_ATTR_NOSUID.union(Attr::MOUNT_ATTR_NODEV);
const READ_ONLY: Attr = NO_DEVICES.union(Attr::MOUNT_ATTR_RDONLY);
const STEP_SOCKET_BACKLOG: i32 = 128;

/// Stops mounts made here from reaching the host. As the first mount call, it is also the test of
/// whether the namespace is of any use: AppArmor may grant one and deny every mount in it.
pub(crate) fn detach_from_host(view: &View) -> Result<(), SandboxError> {
    let propagation = match view.profile {
        Profile::Strict => MountPropagationFlags::PRIVATE,
        // An automounted home folder must still appear.
        Profile::Account => MountPropagationFlags::DOWNSTREAM,
    };
    mount::mount_change("/", propagation | MountPropagationFlags::REC).or_denied("mount")
}

/// Builds the view and enters it. Returns its `/proc` and its scratch folders, for the meter.
pub(crate) fn build(view: &View, identity: &Identity) -> Result<Vec<OwnedFd>, SandboxError> {
    let mut entries: Vec<&Entry> = view.entries.iter().collect();
    entries.sort_by_key(|entry| {
        (matches!(entry.kind, Kind::Alias(_)), entry.path.components().count())
    });
    let own_files = entries.iter().map(|entry| open_own(entry)).collect::<Result<Vec<_>, _>>()?;
    identity.take_for_paths()?;
    let sources = entries.iter().zip(own_files).map(|(entry, own)| match own {
        Some(own) => Ok(Some(own)),
        None => open_source(entry),
    });
    let sources = sources.collect::<Result<Vec<_>, _>>()?;

    let mut tree = Tree::new(view.profile).or_denied("mount")?;
    let (mut gauges, mut covers) = (Vec::new(), Vec::new());
    for (entry, source) in entries.into_iter().zip(sources) {
        tree.place(entry, source.as_ref()).map_err(|cause| unusable(&entry.path, cause))?;
        match entry.kind {
            Kind::Proc | Kind::Scratch { .. } => gauges.extend(source),
            Kind::Cover => covers.extend(source),
            _ => {}
        }
    }
    covers.iter().try_for_each(seal).during("make a folder read-only")?;
    if view.profile == Profile::Strict {
        tree.enter().during("enter the sandbox's root")?;
    }
    Ok(gauges)
}

fn unusable(path: &Path, cause: io::Error) -> SandboxError {
    let cause = match Errno::from_io_error(&cause) {
        Some(Errno::LOOP) => "a symbolic link has taken the place of part of it".to_owned(),
        _ => cause.to_string(),
    };
    SandboxError::Path { path: path.into(), cause }
}

fn open_own(entry: &Entry) -> Result<Option<OwnedFd>, SandboxError> {
    match &entry.kind {
        Kind::Own(source) => {
            copy_mount(CWD, source, READ_ONLY).during(format_args!("show {}", source.display()))
        }
        Kind::Staged(source, access) => copy_mount(CWD, source, restrictions(*access))
            .map_err(|cause| unusable(&entry.path, cause)),
        _ => return Ok(None),
    }
    .map(Some)
}

fn restrictions(access: Access) -> Attr {
    match access {
        Access::ReadOnly => READ_ONLY,
        Access::ReadWrite => NO_DEVICES,
        Access::Device => Attr::MOUNT_ATTR_RDONLY,
    }
}

fn open_source(entry: &Entry) -> Result<Option<OwnedFd>, SandboxError> {
    let mount = match entry.kind {
        Kind::Host(access) => copy_mount(CWD, &entry.path, restrictions(access))
            .map_err(|cause| unusable(&entry.path, cause))?,
        Kind::Scratch { bytes } => {
            // Each file costs the kernel about a page, so the size bounds their number too.
            let (size, files) = (bytes.max(1).to_string(), (bytes / 4096 + 64).to_string());
            let options = [("mode", "0700"), ("size", &size), ("nr_inodes", &files)];
            new_mount("tmpfs", &options, NO_DEVICES).or_denied("tmpfs")?
        }
        Kind::Cover => new_cover().or_denied("tmpfs")?,
        // Read-only, because root's own job could otherwise set the kernel's parameters.
        Kind::Proc => new_mount("proc", &[], READ_ONLY).or_denied("proc")?,
        Kind::Terminals => {
            let options = [("ptmxmode", "0666"), ("max", "64")];
            new_mount("devpts", &options, Attr::MOUNT_ATTR_NOSUID).or_denied("devpts")?
        }
        _ => return Ok(None),
    };
    Ok(Some(mount))
}

fn open_without_links(base: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    rustix::fs::openat2(base, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn copy_mount(base: BorrowedFd, path: &Path, restrictions: Attr) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let mount = mount::open_tree(open_without_links(base, path)?, "", flags)?;
    sys::restrict_mount(mount.as_fd(), restrictions, true)?;
    Ok(mount)
}

fn new_mount(kind: &str, options: &[(&str, &str)], restrictions: Attr) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(name, value) in options {
        mount::fsconfig_set_string(&context, name, value)?;
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, restrictions)?)
}

fn new_cover() -> io::Result<OwnedFd> {
    new_mount("tmpfs", &[("mode", "0755")], NO_DEVICES)
}

fn seal(cover: &OwnedFd) -> io::Result<()> {
    sys::restrict_mount(cover.as_fd(), READ_ONLY, false)
}

fn attach(mount: &OwnedFd, onto: OwnedFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(mount, "", onto, "", flags)?)
}

/// The root that entries are placed under.
struct Tree {
    root: OwnedFd,
    /// The devices of the file systems made here.
    made_here: Vec<u64>,
}

impl Tree {
    fn new(profile: Profile) -> io::Result<Self> {
        let host_root = open_without_links(CWD, Path::new("/"))?;
        if profile == Profile::Account {
            return Ok(Self { root: host_root, made_here: Vec::new() });
        }
        let root = new_cover()?;
        attach(&root, host_root)?;
        Ok(Self { made_here: vec![rustix::fs::fstat(&root)?.st_dev], root })
    }

    fn place(&mut self, entry: &Entry, source: Option<&OwnedFd>) -> io::Result<()> {
        let path = inside(&entry.path);
        match (&entry.kind, source) {
            (Kind::Link(target), _) => {
                let (folder, name) = self.new_name(path)?;
                Ok(rustix::fs::symlinkat(target, folder, name)?)
            }
            (Kind::Links { names, target }, _) => self.create_links(path, names, target),
            (Kind::File { text, mode }, _) => {
                File::from(self.create_file(path, *mode)?).write_all(text)
            }
            (Kind::Socket(listener), _) => {
                let (folder, name) = self.new_name(path)?;
                let via = Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name);
                rustix::net::bind(listener, &rustix::net::SocketAddrUnix::new(via)?)?;
                Ok(rustix::net::listen(listener, STEP_SOCKET_BACKLOG)?)
            }
            (Kind::Alias(original), _) => {
                self.mount_at(path, &copy_mount(self.root.as_fd(), inside(original), READ_ONLY)?)
            }
            (Kind::Cover | Kind::Scratch { .. }, Some(mount)) => {
                self.made_here.push(rustix::fs::fstat(mount)?.st_dev);
                match self.mount_at(path, mount) {
                    // What the account cannot reach needs no hiding.
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
                    other => other,
                }
            }
            (_, source) => self.mount_at(path, source.expect("every other kind is a mount")),
        }
    }

    fn mount_at(&self, path: &Path, mount: &OwnedFd) -> io::Result<()> {
        let is_folder = FileType::from_raw_mode(rustix::fs::fstat(mount)?.st_mode).is_dir();
        let point = match open_without_links(&self.root, path) {
            Err(Errno::NOENT) if is_folder => self.create_folder(path)?,
            Err(Errno::NOENT) => self.create_file(path, 0o755)?,
            other => other?,
        };
        attach(mount, point)
    }

    fn create_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        let (folder, name) = self.new_name(path)?;
        rustix::fs::mkdirat(&folder, name, Mode::from(0o755))?;
        Ok(open_without_links(folder, name)?)
    }

    /// One link under many names, which is quicker to make and to take down than many links.
    fn create_links(&self, folder: &Path, names: &[&str], target: &Path) -> io::Result<()> {
        let Some((first, others)) = names.split_first() else { return Ok(()) };
        let (folder, _) = self.new_name(&folder.join(first))?;
        rustix::fs::symlinkat(target, &folder, *first)?;
        let link =
            |name: &&str| rustix::fs::linkat(&folder, *first, &folder, *name, AtFlags::empty());
        Ok(others.iter().try_for_each(link)?)
    }

    fn create_file(&self, path: &Path, mode: u32) -> io::Result<OwnedFd> {
        let (folder, name) = self.new_name(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(folder, name, flags, Mode::from(mode))?)
    }

    /// The folder in which `path` can be made, itself made if need be, and the name to make.
    fn new_name<'p>(&self, path: &'p Path) -> io::Result<(OwnedFd, &'p Path)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let folder = match open_without_links(&self.root, &Path::new(".").join(parent)) {
            Err(Errno::NOENT) => self.create_folder(parent)?,
            other => other?,
        };
        if !self.made_here.contains(&rustix::fs::fstat(&folder)?.st_dev) {
            return Err(Errno::NOENT.into());
        }
        Ok((folder, Path::new(name)))
    }

    /// Makes this the root, and drops the host's tree from the namespace.
    fn enter(self) -> io::Result<()> {
        seal(&self.root)?;
        rustix::process::fchdir(&self.root)?;
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        std::env::set_current_dir("/")
    }
}

fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
