//! What sets a job's nodes apart: those that cannot run it, and those that do not answer.

use std::collections::BTreeMap;

use wasq_core::{NodeState, NodeStatus};
use wasq_protocol::JobView;

use crate::text;

/// The nodes of a waiting job's queue that it cannot use, however empty they are.
pub fn ruled_out(view: &JobView, nodes: &[NodeStatus]) -> Vec<String> {
    let (job, platform) = (&view.job, &view.job.resources.platform);
    let own = nodes.iter().filter(|node| node.queues.iter().any(|name| **name == *job.queue));
    let mut unfit = BTreeMap::<_, Vec<_>>::new();
    for node in own.clone() {
        if let Some(why) = node.traits.objection(platform, Some(job.owner.uid)) {
            unfit.entry(why).or_default().push(&node.name);
        }
    }
    let sentences = unfit.into_iter().map(|(why, names)| {
        format!("Nodes that {} are left out: {:.200}.", why.clause(platform), text::nodes(names))
    });
    let is_confined = platform.one_machine && job.cores > 1 && own.count() > 1;
    let confined = "It is reproducible or cached, so all its cores must be on one node.";
    sentences.chain(is_confined.then(|| confined.into())).collect()
}

/// The nodes of a running job that are down.
pub fn silent(view: &JobView, nodes: &[NodeStatus]) -> Option<String> {
    let down = nodes.iter().filter(|node| node.state == NodeState::Down).map(|node| &node.name);
    let names: Vec<_> = down.filter(|name| view.status.nodes.contains(name)).collect();
    let subject = match names[..] {
        [] => return None,
        [one] => format!("Node {one} does not"),
        _ => format!("Nodes {} do not", text::nodes(names)),
    };
    Some(format!("{subject} answer. If that lasts, the job counts as lost."))
}
