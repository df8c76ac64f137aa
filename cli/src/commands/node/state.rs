//! Where a node keeps its state.

use std::path::Path;

use wasq_task::Home;

use crate::failure::Failure;
use crate::places;

const SYSTEM_FOLDER: &str = "/var/lib/wasq-node";

/// `WASQ_HOME`, unless that is a controller's. Else each node has a folder under its name, as the
/// machines of a cluster often share one home folder.
pub fn home_of(name: Option<&str>) -> Result<Home, Failure> {
    let parent = match places::named_home() {
        Some(home) if !home.controller_lock().exists() => return Ok(home),
        Some(controllers) => controllers.state.join("nodes"),
        None if nix::unistd::geteuid().is_root() => Path::new(SYSTEM_FOLDER).to_owned(),
        None => places::personal_home()?.state.with_file_name("wasq-node"),
    };
    Ok(Home::at(&parent.join(name.map_or_else(wasq_agent::host_name, str::to_owned))))
}
