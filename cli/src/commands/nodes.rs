use std::io::{self, Write};

use clap::Args;
use wasq_core::{Filter, Lifetime, NodeStatus, Rejection, hostlist};
use wasq_protocol::Refusal;
use wasq_protocol::words::{by_stem_and_number, devices, node_state};
use wasq_task::printable;
use wasq_task::units::Size;

use crate::failure::Exit;
use crate::instance::Instance;
use crate::queue_options::Names;
use crate::{json, text};

#[derive(Args)]
pub struct Options {
    /// Shows all about these nodes, such as n07 or n[01-04]
    #[arg(value_name = "NODES", value_parser = hostlist::expand)]
    lists: Vec<Names>,

    /// Only nodes whose properties satisfy this, as in "cores >= 16"
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<Filter>,

    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Exit {
    let mut nodes = Instance::locate()?.connect_or_start()?.nodes()?;
    let named = options.lists.concat();
    if let Some(unknown) = named.iter().find(|&name| !nodes.iter().any(|node| node.name == *name)) {
        return Err(Refusal::from(Rejection::UnknownNode { node: printable(unknown) }).into());
    }
    if let Some(filter) = &options.filter {
        NodeStatus::check_properties(filter, &nodes).map_err(Refusal::from)?;
        nodes.retain(|node| filter.matches(&node.properties));
    }
    nodes.retain(|node| named.is_empty() || named.contains(&node.name));
    match (options.json, named.is_empty()) {
        (true, _) => json::print(&nodes.iter().map(json::Node::new).collect::<Vec<_>>())?,
        (false, true) => print_table(&nodes)?,
        (false, false) => print_each(&nodes)?,
    }
    Ok(0)
}

/// Neighbours that stand alike share a row, so that an idle cluster takes a few lines.
pub fn print_table(nodes: &[NodeStatus]) -> io::Result<()> {
    let has_drains = nodes.iter().any(|node| node.drained.is_some());
    let cells = |node: &NodeStatus| {
        let cores = format!("{} of {}", node.used_cores, node.cores);
        let memory = format!("{} of {}", Size(node.used_memory_bytes), Size(node.memory_bytes));
        let (queues, jobs) = (node.queues.join(","), jobs(node, 4));
        let mut cells = vec![node_state(node).into(), cores, memory, devices(node), queues, jobs];
        let reason = || node.drained.as_ref().map_or("-".into(), |drain| drain.reason.clone());
        cells.extend(has_drains.then(reason));
        cells.join("\t")
    };
    let mut rows: Vec<_> = nodes.iter().map(|node| (&node.name, cells(node))).collect();
    // Virtual nodes are in the site file's order, and real ones in that of their arrival.
    if nodes.iter().all(|node| node.traits.architecture.is_some()) {
        rows.sort_by_key(|&(name, _)| by_stem_and_number(name));
    }
    let mut table = text::table();
    let last = if has_drains { "\tDRAINED FOR" } else { "" };
    writeln!(table, "NODES\tSTATE\tCORES IN USE\tMEMORY IN USE\tDEVICES\tQUEUES\tJOBS{last}")?;
    for alike in rows.chunk_by(|one, other| one.1 == other.1) {
        writeln!(table, "{}\t{}", text::nodes(alike.iter().map(|row| row.0)), alike[0].1)?;
    }
    table.flush()
}

fn print_each(nodes: &[NodeStatus]) -> io::Result<()> {
    let mut table = text::table();
    for node in nodes {
        let layout = node.topology;
        writeln!(table, "node\t{}\nstate\t{}", node.name, node_state(node))?;
        if let Some(drain) = &node.drained {
            let since = text::local_time(drain.since);
            writeln!(table, "drained\tby {} at {since}: {}", drain.by, drain.reason)?;
        }
        writeln!(
            table,
            "cores\t{} of {} in use; {} of {} with {}",
            node.used_cores,
            node.cores,
            text::count(layout.sockets, "socket"),
            text::count(layout.cores_per_socket, "physical core"),
            text::count(layout.threads_per_core, "thread"),
        )?;
        let (used, memory) = (Size(node.used_memory_bytes), Size(node.memory_bytes));
        writeln!(table, "memory\t{used} of {memory} in use\ndevices\t{}", devices(node))?;
        if let Some(limits) = limits(node) {
            writeln!(table, "takes\t{limits}")?;
        }
        writeln!(table, "queues\t{}\njobs\t{}", node.queues.join(", "), jobs(node, usize::MAX))?;
        let properties = node.properties.iter().map(|(name, value)| format!("{name}={value}"));
        writeln!(table, "properties\t{}\n", printable(&properties.collect::<Vec<_>>().join(" ")))?;
    }
    table.flush()
}

/// Which jobs a node takes, unless that is all and as they are.
fn limits(node: &NodeStatus) -> Option<String> {
    let traits = &node.traits;
    let end = if let Lifetime::Until(end) = traits.lifetime { Some(end) } else { None };
    let clauses = [
        traits.wasm_only.then(|| "only wasm".into()),
        traits.only_for.map(|uid| format!("only jobs of user id {uid}")),
        end.map(|end| format!("only jobs that end by {}", text::local_time(end))),
        traits.apart.then(|| "jobs in the strict sandbox, on shipped files".into()),
    ];
    let clauses: Vec<String> = clauses.into_iter().flatten().collect();
    (!clauses.is_empty()).then(|| clauses.join("; "))
}

fn jobs(node: &NodeStatus, most: usize) -> String {
    text::list(node.tasks.iter().map(|task| task.selector.to_string()), most)
}
