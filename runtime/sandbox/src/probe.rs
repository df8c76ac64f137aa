//! Finds out which protections this machine gives, by building real sandboxes.

use wasq_task::Profile;

use crate::error::During;
use crate::{
    Cgroups, Channel, Identity, Payload, Plan, Resources, Sandbox, SandboxError, View, sys,
};

/// What a sandbox of this account's is made of on this machine.
#[derive(Debug)]
pub struct Protections {
    /// Whether a native program's namespaces and mounts can be built.
    pub namespaces: Result<(), SandboxError>,
    /// Whether the wall that needs no namespaces can be built: seccomp and dropped privileges.
    pub seccomp: Result<(), SandboxError>,
    /// The kernel's Landlock version.
    pub landlock: Option<u32>,
    /// Where cgroups can be made, if one could be made and joined.
    pub cgroups: Option<Cgroups>,
}

impl Protections {
    /// Probes. The caller must have a single thread.
    pub fn probe() -> Self {
        Self {
            namespaces: Self::probe_namespaces(),
            seccomp: try_sandbox(&View::new(Profile::Strict), false, None),
            landlock: sys::landlock_version(),
            cgroups: Cgroups::discover().filter(|cgroups| {
                try_sandbox(&View::new(Profile::Strict), false, Some(cgroups)).is_ok()
            }),
        }
    }

    fn probe_namespaces() -> Result<(), SandboxError> {
        let mut view = View::new(Profile::Strict);
        view.add_system(1 << 20);
        try_sandbox(&view, true, None)
    }
}

fn try_sandbox(
    view: &View,
    namespaces: bool,
    cgroups: Option<&Cgroups>,
) -> Result<(), SandboxError> {
    let resources = Resources { memory_bytes: 64 << 20, processes: 8, ..Resources::default() };
    let identity = &Identity::current();
    let plan = Plan { identity, view, resources, cgroups, host_name: None, namespaces };
    let (channel, _) = &Channel::pair().during("make a socket")?;
    Sandbox::start(plan, &Payload::Call { function: &|_| 0, channel, terminal: None })?
        .finish()
        .map(drop)
}
