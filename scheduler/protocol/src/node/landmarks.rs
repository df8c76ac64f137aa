//! Finding out whether a node has the controller's files and accounts, without writing anything.
//!
//! Under one kernel, a folder is the same if its device and inode are. Between machines only the
//! inode can be compared, and PCs that were cloned from one image agree in that. So there the folder
//! must also be on a network file system for one of the two.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};
use wasq_task::OsText;

/// NFS, SMB2, CIFS, Lustre, GPFS, BeeGFS, Ceph, PanFS, AFS, GFS2, OCFS2, 9p and FUSE, which carries
/// GlusterFS and virtiofs.
const NETWORK_FILE_SYSTEMS: [u32; 13] = [
    0x6969,
    0xfe53_4d42,
    0xff53_4d42,
    0x0bd0_0bd0,
    0x4750_4653,
    0x1983_0326,
    0x00c3_6400,
    0xaad7_aaea,
    0x5346_414f,
    0x0116_1970,
    0x7461_636f,
    0x0102_1997,
    0x6573_5546,
];

/// Some of the controller's folders, as it sees them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landmarks {
    boot_id: String,
    folders: Vec<Folder>,
    /// The one account that the instance serves, if it is personal.
    pub only_account: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Folder {
    path: OsText,
    device: u64,
    inode: u64,
    owner: (u32, Option<String>),
    is_on_network: bool,
}

/// Why a node cannot run jobs in place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unshared {
    /// It lacks a folder, or has another at that path.
    #[error("{0} is not the same folder here as on the controller")]
    Folder(OsText),
    /// It calls the folder's owner otherwise.
    #[error("user {0} is not the same account here as on the controller")]
    Account(u32),
    /// The controller has named nothing to compare.
    #[error("the controller has no home folders to compare")]
    NoLandmarks,
}

impl Landmarks {
    /// Looks at `folders`, which may wait on a file server. Those that are missing are left out.
    pub fn survey(folders: impl IntoIterator<Item = PathBuf>, only_account: Option<u32>) -> Self {
        let folders = folders.into_iter().filter_map(|path| Folder::at(&path)).collect();
        Self { boot_id: boot_id(), folders, only_account }
    }

    /// Compares them with this machine's, which may wait on a file server.
    pub fn check(&self) -> Result<(), Unshared> {
        self.compare(&boot_id(), Folder::at)
    }

    fn compare(
        &self,
        boot_id: &str,
        look: impl Fn(&Path) -> Option<Folder>,
    ) -> Result<(), Unshared> {
        let is_one_kernel = self.boot_id == boot_id;
        let (mut shared, mut unshared) = (0, None);
        for theirs in &self.folders {
            let ours = look(theirs.path.as_path()).filter(|ours| {
                let is_one_volume = match is_one_kernel {
                    true => ours.device == theirs.device,
                    false => ours.is_on_network || theirs.is_on_network,
                };
                is_one_volume && ours.inode == theirs.inode
            });
            match ours {
                Some(ours) if ours.owner == theirs.owner => shared += 1,
                Some(_) => return Err(Unshared::Account(theirs.owner.0)),
                None => drop(unshared.get_or_insert(Unshared::Folder(theirs.path.clone()))),
            }
        }
        match unshared {
            // A machine has some folders of its own beside the shared ones, such as its
            // administrator's. Under one kernel, a folder that differs was hidden on purpose.
            Some(cause) if is_one_kernel || shared == 0 => Err(cause),
            None if shared == 0 => Err(Unshared::NoLandmarks),
            _ => Ok(()),
        }
    }
}

impl Folder {
    fn at(path: &Path) -> Option<Self> {
        // Unlike `stat`, this makes an automounter mount the folder, so it comes first.
        let kind = i128::from(rustix::fs::statfs(path).ok()?.f_type) & i128::from(u32::MAX);
        let found = path.metadata().ok().filter(std::fs::Metadata::is_dir)?;
        let owner = User::from_uid(Uid::from_raw(found.uid())).ok().flatten();
        Some(Self {
            path: path.into(),
            device: found.dev(),
            inode: found.ino(),
            owner: (found.uid(), owner.map(|user| user.name)),
            is_on_network: NETWORK_FILE_SYSTEMS.map(i128::from).contains(&kind),
        })
    }
}

fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_one_kernel_every_folder_must_be_the_very_same() {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().join("home");
        std::fs::create_dir(&home).unwrap();
        let marks = Landmarks::survey([root.path().into(), home.clone(), "/no/such".into()], None);
        assert_eq!(marks.check(), Ok(()));
        std::fs::rename(&home, root.path().join("aside")).unwrap();
        std::fs::create_dir(&home).unwrap();
        assert_eq!(marks.check(), Err(Unshared::Folder(home.into())));
        assert_eq!(Landmarks::survey([], None).check(), Err(Unshared::NoLandmarks));
    }

    #[test]
    fn between_machines_a_clone_of_the_disk_is_not_shared_and_a_file_server_is() {
        let folder = |path: &Path, user: &str, is_on_network| {
            let owner = (1000, Some(user.into()));
            Folder { path: path.into(), device: 1, inode: 7, owner, is_on_network }
        };
        let folders = ["/home/admin", "/home/ada"].map(|path| folder(path.as_ref(), "ada", false));
        let marks =
            Landmarks { boot_id: "front".into(), folders: folders.into(), only_account: None };
        let seen_as = |user, has_mount: bool| {
            marks.compare("pc", |path| Some(folder(path, user, has_mount && path.ends_with("ada"))))
        };
        assert_eq!(seen_as("ada", true), Ok(()));
        assert_eq!(seen_as("ada", false), Err(Unshared::Folder("/home/admin".into())));
        assert_eq!(seen_as("bob", true), Err(Unshared::Account(1000)));
    }
}
