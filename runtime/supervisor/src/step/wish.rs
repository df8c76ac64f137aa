//! A request for a further process, and what the supervisor makes of it.

use serde::{Deserialize, Serialize};
use wasq_sandbox::{Inherited, Process, WindowSize};
use wasq_task::{Environment, OsText, printable};

use crate::brief::Brief;
use crate::setting::{Setting, keep_commands_on_path};

const NODE_VARIABLE: &str = "WASQ_NODE";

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
        let nodes = setting.cores_by_node();
        let first = &nodes[0].0;
        let node = node.unwrap_or_else(|| first.clone());
        if nodes.iter().all(|(name, _)| *name != node) {
            return Err(format!("{:.64} is not one of the job's nodes", printable(&node)));
        }
        let work_dir = match work_dir {
            Some(folder) => setting.work_dir().join(folder.as_path()),
            None => setting.work_dir().to_owned(),
        };
        let mut env =
            if is_from_outside { setting.environment(&brief.env) } else { Environment::new() };
        env.extend(own);
        env.insert("PWD".into(), (&work_dir).into());
        env.insert(NODE_VARIABLE.into(), (&node).into());
        keep_commands_on_path(&mut env);
        let host_name = (node != *first).then_some(node);
        Ok(Process { command, env, work_dir: work_dir.into(), host_name, terminal, inherited })
    }
}
