//! `pbsnodes`: shows nodes, and takes them off line.

use std::ffi::OsString;

use wasq_core::{Filter, NodeState, NodeStatus};
use wasq_task::printable;

use super::listing::record::{Attribute, Kind, Value, number, resources, text};
use super::listing::{Format, Record};
use super::units::kilobytes;
use super::usage::{set, texts};
use super::{Asked, Server, Usage};
use crate::common::{Notices, Opt, Style, Takes};

/// What is done with the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Every attribute is shown.
    #[default]
    Show,
    /// `-l`: names and states.
    List,
    /// `-o`: they take no new jobs.
    Offline,
    /// `-c` or `-r`: they do again.
    Clear,
}

/// A command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pbsnodes {
    /// What is done.
    pub action: Action,
    /// `-N`.
    pub note: Option<String>,
    /// Names, or `:PROPERTY`.
    pub operands: Vec<String>,
    format: Option<Format>,
    shows_notes: bool,
    /// The word after `-l`.
    state: Option<&'static str>,
}

#[rustfmt::skip]
const OPTIONS: &[Opt<Pbsnodes>] = &[
    Opt::flag(&["-a"], "show every node, which is also the default", |_, _| Ok(())),
    Opt::flag(&["-l"], "list the nodes that take no jobs; or all, up, free, active, down or offline ones",
        |nodes, _| set(&mut nodes.action, Action::List)),
    Opt::flag(&["-n"], "with -l, add each node's note", |nodes, _| set(&mut nodes.shows_notes, true)),
    Opt::flag(&["-x"], "write XML", |nodes, _| set(&mut nodes.format, Some(Format::Xml))),
    Opt::value(&["-F"], "json", "write JSON", |nodes, given| match given.text()?.to_lowercase().as_str() {
        "json" => set(&mut nodes.format, Some(Format::Json)),
        _ => Err("the only format is json".into()),
    }),
    Opt::flag(&["-o"], "start no new job on these nodes", |nodes, _| set(&mut nodes.action, Action::Offline)),
    Opt::flag(&["-c", "-r"], "undo -o", |nodes, _| set(&mut nodes.action, Action::Clear)),
    Opt::value(&["-N", "-C"], "NOTE", "why they are off line", |nodes, given| set(&mut nodes.note, Some(given.lossy()))),
    // Each host is one vnode, there is one server, and errors are short already.
    Opt::flag(&["-v", "-q"], "", |_, _| Ok(())),
    Opt::ignored(&["-s"], Takes::Value("SERVER"), "there is one server"),
    Opt::refused(&["-S", "-j"], Takes::Nothing, "`wasq nodes` gives a summary"),
    Opt::refused(&["-m"], Takes::Value("STATE"), "nodes are not powered up or down"),
];

const PBSNODES: Usage<Pbsnodes> = Usage {
    name: "pbsnodes",
    synopsis: "[OPTIONS] [NODE | :PROPERTY]...",
    tables: &[OPTIONS],
    style: Style::Mixed,
};

type Test = fn(&NodeStatus) -> bool;

const STATES: [(&str, Test); 9] = [
    ("all", |_| true),
    ("up", takes_jobs),
    ("free", |node| takes_jobs(node) && !is_full(node)),
    ("active", |node| node.used_cores > 0),
    ("busy", is_full),
    ("job-exclusive", is_full),
    ("down", |node| node.state == NodeState::Down),
    ("offline", |node| node.drained.is_some()),
    ("unknown", |_| false),
];

const NODE: Kind =
    Kind { heading: "", indent: "     ", element: "Node", name_element: "name", json_key: "nodes" };

#[rustfmt::skip]
const ATTRIBUTES: &[Attribute<NodeStatus>] = &[
    ("state", |node, server| text(state(node, server))),
    ("power_state", |_, _| text("Running")),
    ("np", |node, _| number(node.cores)),
    ("properties", |node, _| {
        let is_bare = |value: &str| ["yes", "true"].contains(&value.to_lowercase().as_str());
        joined(node.properties.iter().filter(|(_, value)| is_bare(value)).map(|(name, _)| name.clone()), ",")
    }),
    ("ntype", |_, _| text("cluster")),
    ("jobs", |node, server| {
        let tasks = node.tasks.iter();
        joined(tasks.map(|task| format!("{}/{}", task.cores, server.id_selected(task.selector))), ",")
    }),
    ("status", |node, _| {
        let (all, free) = (node.memory_bytes, node.memory_bytes.saturating_sub(node.used_memory_bytes));
        let (all, free, cores) = (kilobytes(all), kilobytes(free), node.cores);
        text(format_args!("opsys=linux,ncpus={cores},physmem={all},totmem={all},availmem={free}"))
            .filter(|_| node.state == NodeState::Up)
    }),
    ("note", note),
    ("gpus", |node, _| number(node.devices.get("gpu")?.count)),
];

#[rustfmt::skip]
const PRO_ATTRIBUTES: &[Attribute<NodeStatus>] = &[
    ("Mom", |node, _| text(&node.name)),
    ("ntype", |_, _| text("PBS")),
    ("state", |node, server| text(state(node, server))),
    ("pcpus", |node, _| number(node.cores)),
    ("jobs", |node, server| {
        let cores = node.tasks.iter().flat_map(|task| task.cores.iter().map(|core| (task.selector, core)));
        joined(cores.map(|(job, core)| format!("{}/{core}", server.id_selected(job))), ", ")
    }),
    ("resources_available", |node, _| {
        let counted = [
            ("mem", Some(kilobytes(node.memory_bytes))),
            ("ncpus", Some(node.cores.to_string())),
            ("ngpus", node.devices.get("gpu").map(|gpus| gpus.count.to_string())),
        ];
        let properties = node.properties.iter().map(|(name, value)| (name.as_str(), Some(value.clone())));
        resources(counted.into_iter().chain(properties))
    }),
    ("resources_assigned", |node, _| resources([
        ("mem", Some(kilobytes(node.used_memory_bytes))),
        ("ncpus", Some(node.used_cores.to_string())),
        ("ngpus", node.devices.get("gpu").map(|gpus| gpus.used.to_string())),
    ])),
    ("comment", note),
];

fn takes_jobs(node: &NodeStatus) -> bool {
    node.state == NodeState::Up && node.drained.is_none()
}

fn is_full(node: &NodeStatus) -> bool {
    node.used_cores >= node.cores
}

fn state(node: &NodeStatus, server: &Server) -> String {
    let full = if server.is_pro() { "job-busy" } else { "job-exclusive" };
    let states = [
        (node.state == NodeState::Down, "down"),
        (node.drained.is_some(), "offline"),
        (is_full(node), full),
    ];
    let names: Vec<_> = states.iter().filter(|(holds, _)| *holds).map(|(_, name)| *name).collect();
    if names.is_empty() { "free".to_owned() } else { names.join(",") }
}

fn note(node: &NodeStatus, _: &Server) -> Option<Value> {
    text(&node.drained.as_ref().filter(|drain| !drain.reason.is_empty())?.reason)
}

fn joined(items: impl Iterator<Item = String>, between: &str) -> Option<Value> {
    text(Some(items.collect::<Vec<_>>().join(between)).filter(|all| !all.is_empty())?)
}

impl Pbsnodes {
    /// Reads a command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Self, Asked> {
        let (mut command, operands) = PBSNODES.parse(words, notices)?;
        command.operands = texts(operands);
        if command.action == Action::List {
            let first = command.operands.first();
            command.state = STATES
                .iter()
                .map(|&(name, _)| name)
                .find(|name| first.is_some_and(|first| first == name));
            command.operands.drain(..usize::from(command.state.is_some()));
        }
        if command.changes() && command.operands.is_empty() {
            return Err(PBSNODES.wrong("no node is named"));
        }
        Ok(command)
    }

    /// Whether it changes nodes, and prints nothing.
    pub fn changes(&self) -> bool {
        matches!(self.action, Action::Offline | Action::Clear) || self.note.is_some()
    }

    /// The nodes that the operands name, or the first operand that names none.
    pub fn select<'a>(&self, nodes: &'a [NodeStatus]) -> Result<Vec<&'a NodeStatus>, &str> {
        if self.operands.is_empty() {
            return Ok(nodes.iter().collect());
        }
        let mut selected = Vec::new();
        for operand in &self.operands {
            let property = operand.strip_prefix(':').map(Filter::has);
            let is_named = |node: &&NodeStatus| match &property {
                Some(property) => operand == ":ALL" || property.matches(&node.properties),
                None => node.name == *operand,
            };
            let before = selected.len();
            selected.extend(nodes.iter().filter(is_named));
            if selected.len() == before {
                return Err(operand);
            }
        }
        Ok(selected)
    }

    /// What is printed of `nodes`.
    pub fn show(&self, nodes: &[&NodeStatus], server: &Server) -> String {
        if self.action != Action::List {
            let table = if server.is_pro() { PRO_ATTRIBUTES } else { ATTRIBUTES };
            let record = |&node: &&NodeStatus| Record::new(NODE, &node.name, table, node, server);
            return self.format.unwrap_or(Format::Lines).write(nodes.iter().map(record), server);
        }
        let wanted = STATES.iter().find(|(name, _)| Some(*name) == self.state);
        let is_wanted =
            |node: &NodeStatus| wanted.map_or(!takes_jobs(node), |(_, test)| test(node));
        let line = |node: &&NodeStatus| {
            let (name, state) = (&node.name, state(node, server));
            match node.drained.as_ref().filter(|drain| self.shows_notes && !drain.reason.is_empty())
            {
                Some(drain) => format!("{name:20} {state:26} {}\n", printable(&drain.reason)),
                None => format!("{name:20} {state}\n"),
            }
        };
        nodes.iter().filter(|node| is_wanted(node)).map(line).collect()
    }
}
