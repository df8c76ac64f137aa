//! Landlock: a second file wall behind the mounts, and the only one where namespaces are denied.
//!
//! Each kernel enforces the part that it knows.

use std::os::fd::BorrowedFd;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::fs::FileType;

use crate::error::During;
use crate::view::Kind;
use crate::{Access, Plan, SandboxError, sys};

/// The newest version whose rights the rules below account for.
const KNOWN: ABI = ABI::V9;

/// Holds this process, and all that it starts, to a `strict` view.
pub(crate) fn restrict(plan: Plan) -> Result<(), SandboxError> {
    // Version 1 lets no file be moved or linked into another folder, whatever the rules. That is too
    // high a price for a second wall.
    let does_harm = || plan.namespaces && sys::landlock_version() == Some(1);
    if !plan.is_strict() || does_harm() {
        return Ok(());
    }
    apply(plan).during("apply Landlock rules")
}

fn apply(plan: Plan) -> Result<(), RulesetError> {
    let mut handled = Ruleset::default()
        .handle_access(AccessFs::from_all(KNOWN))?
        .scope(Scope::from_all(KNOWN))?;
    if !plan.namespaces {
        handled = handled.handle_access(AccessNet::from_all(KNOWN))?;
    }
    let mut rules = handled.create()?;
    if plan.namespaces {
        rules = rules.add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?;
    }
    for entry in plan.view.entries() {
        // Without namespaces nothing was mounted, and a scratch path is the host's own.
        let exists = plan.namespaces || matches!(entry.kind, Kind::Host(_));
        if let Some(rights) = rights_for(&entry.kind).filter(|_| exists) {
            rules = rules.add_rules(path_beneath_rules([&entry.path], rights))?;
        }
    }
    // `/dev/stdin` and its siblings open the file behind the descriptor again.
    for (stream, rights) in [
        (rustix::stdio::stdin(), AccessFs::ReadFile.into()),
        (rustix::stdio::stdout(), AccessFs::WriteFile | AccessFs::Truncate),
        (rustix::stdio::stderr(), AccessFs::WriteFile | AccessFs::Truncate),
    ] {
        if has_a_path(stream) {
            rules = rules.add_rule(PathBeneath::new(stream, rights))?;
        }
    }
    rules.restrict_self().map(drop)
}

/// Holds this process, and all that it starts, to fewer files than its sandbox shows. A path that
/// does not exist is passed over.
pub fn narrow(readable: &[&Path], writable: &[&Path]) -> Result<(), SandboxError> {
    let apply = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(KNOWN))?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(KNOWN)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(KNOWN)))?
            .restrict_self()
    };
    apply().map(drop).during("apply Landlock rules")
}

fn rights_for(kind: &Kind) -> Option<BitFlags<AccessFs>> {
    match kind {
        Kind::Host(Access::ReadOnly)
        | Kind::Staged(_, Access::ReadOnly)
        | Kind::Proc
        | Kind::Own(_)
        | Kind::File { .. } => Some(AccessFs::from_read(KNOWN)),
        Kind::Host(Access::ReadWrite | Access::Device)
        | Kind::Staged(_, Access::ReadWrite | Access::Device)
        | Kind::Scratch { .. }
        | Kind::Terminals
        | Kind::Socket(_) => Some(AccessFs::from_all(KNOWN)),
        Kind::Cover | Kind::Link(_) | Kind::Links { .. } | Kind::Alias(_) => None,
    }
}

/// Landlock neither takes nor needs a rule for a pipe, a socket or a file that has no name.
fn has_a_path(stream: BorrowedFd) -> bool {
    rustix::fs::fstat(stream).is_ok_and(|status| {
        let kind = FileType::from_raw_mode(status.st_mode);
        status.st_nlink > 0 && matches!(kind, FileType::RegularFile | FileType::CharacterDevice)
    })
}
