//! A request for a further process, and what the supervisor makes of it.

use serde::{Deserialize, Serialize};
use wasq_sandbox::{Inherited, Process, WindowSize};
use wasq_task::{Environment, OsText, printable};

use crate::brief::Brief;
use crate::setting::{Setting, keep_commands_on_path};

const NODE_VARIABLE: &str = "WASQ_NODE";
/// Its value on one machine means nothing on another.
const DEVICES_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// A [`Spawn`](crate::session::Spawn) as it is sent. Without a terminal, its streams are attached.
#[derive(Serialize, Deserialize)]
pub(crate) struct Wish {
    pub node: Option<String>,
    pub command: Vec<OsText>,
    pub env: Environment,
    pub work_dir: Option<OsText>,
    pub terminal: Option<WindowSize>,
    pub inherited: Option<Inherited>,
}

impl Wish {
    pub(super) fn grant(
        self,
        setting: &Setting,
        brief: &Brief,
        is_from_outside: bool,
    ) -> Result<Process, String> {
        let Self { node, command, env: own, work_dir, terminal, inherited } = self;
        let here = setting.own_node();
        let node = node.unwrap_or_else(|| here.to_owned());
        if setting.cores_by_node().iter().all(|(name, _)| *name != node) {
            return Err(format!("{:.64} is not one of the job's nodes", printable(&node)));
        }
        if setting.job.part.is_some() && node != here {
            return Err(format!("{node} is another machine than {here}"));
        }
        let work_dir = match work_dir {
            Some(folder) => setting.work_dir().join(folder.as_path()),
            None => setting.work_dir().to_owned(),
        };
        // A process of the job brings all its variables, also when it comes from another machine.
        let is_visitor = is_from_outside && inherited.is_none();
        let mut env = if is_visitor { setting.environment(&brief.env) } else { Environment::new() };
        env.extend(own);
        if is_from_outside && setting.job.part.is_some() {
            let devices = OsText::from(DEVICES_VARIABLE);
            env.remove(&devices);
            env.extend(brief.env.get(&devices).map(|own| (devices, own.clone())));
        }
        env.insert("PWD".into(), (&work_dir).into());
        env.insert(NODE_VARIABLE.into(), (&node).into());
        keep_commands_on_path(&mut env);
        let host_name = (node != here).then_some(node);
        Ok(Process { command, env, work_dir: work_dir.into(), host_name, terminal, inherited })
    }
}
