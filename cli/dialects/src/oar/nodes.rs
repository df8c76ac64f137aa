//! `oarnodes`: the site's resources.

use std::ffi::OsString;
use std::io::{self, Write};

use serde_json::{Map, Value};
use wasq_core::{Filter, NodeState, NodeStatus};
use wasq_task::{Properties, printable};

use super::command_line::{CommandLine, General, about, add, notations, set};
pub use super::resource::Numbering;
use super::{Asked, Document, OarError, resource};
use crate::common::{Notices, Opt, Takes, Word};

/// Shown on lines of their own, and not among the properties.
const HEADINGS: [&str; 2] = ["resource_id", "state"];
/// Text, though they may look like numbers.
const TEXTS: [&str; 4] = ["cpuset", "host", "jobs", "network_address"];

/// What `oarnodes` is asked.
#[derive(Debug, Default)]
pub struct Nodes {
    general: General,
    names: Vec<String>,
    ids: Vec<u64>,
    condition: Option<Filter>,
    states_only: bool,
    names_only: bool,
}

const ROWS: &[Opt<Nodes>] = &[
    Opt::value(&["-r", "--resource"], "ID", "Shows only this resource", |to, given| {
        add(&mut to.ids, given.parse().or(Err("expected a resource's number"))?)
    }),
    Opt::value(&["--sql"], "CONDITION", "Shows only those that meet it", |to, given| {
        set(&mut to.condition, given.mended()?.parse::<Filter>()?)
    }),
    Opt::flag(&["-s", "--state"], "Shows only states", |to, _| set(&mut to.states_only, true)),
    Opt::flag(&["-l", "--list"], "Shows only node names", |to, _| set(&mut to.names_only, true)),
    Opt::refused(&["-e", "--events"], Takes::MaybeNext("DATE"), "`wasq nodes` shows drains"),
];

impl CommandLine for Nodes {
    const USAGE: &str = "Usage: oarnodes [options] [NODE...]\n\
        Shows the resources, one for each core, with their states, jobs and properties.";
    const TABLES: &[&[Opt<Self>]] = &[ROWS, &notations(), &about()];

    fn general(&mut self) -> &mut General {
        &mut self.general
    }

    fn finish(&mut self, operands: Vec<Word>, _: &mut Notices) -> Result<(), OarError> {
        self.names = operands.iter().map(|word| word.text.to_string_lossy().into()).collect();
        Ok(())
    }
}

impl Nodes {
    /// Reads the command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        Self::default().read(words, notices)
    }

    /// Refuses a condition on a property that no resource has, and warns of unknown nodes.
    pub fn check(&self, site: &Numbering, notices: &mut Notices) -> Result<(), OarError> {
        for name in self.names.iter().filter(|name| site.node(name).is_none()) {
            notices.note(format_args!("there is no node named '{name:.100}'"));
        }
        let Some(condition) = &self.condition else { return Ok(()) };
        let mut known: Properties = site.nodes().flat_map(|(node, id)| of(node, id, 0)).collect();
        known.entry("jobs".into()).or_default();
        match condition.properties().into_iter().find(|&name| !known.contains_key(name)) {
            Some(column) => Err(OarError::NoColumn {
                column: printable(column),
                known: known.into_keys().collect::<Vec<_>>().join(", "),
            }),
            None => Ok(()),
        }
    }

    /// Writes the listing.
    pub fn write(&self, site: &Numbering, out: &mut impl Write) -> io::Result<()> {
        let mut document = self.general.notation.filter(|_| !self.names_only).map(Document::new);
        let by_node = self.states_only && self.ids.is_empty() && self.condition.is_none();
        let is_named = |name| self.names.is_empty() || self.names.contains(name);
        for (node, first_id) in site.nodes().filter(|(node, _)| is_named(&node.name)) {
            let mut resources = self.chosen(node, first_id).peekable();
            match &mut document {
                _ if resources.peek().is_none() => {}
                _ if self.names_only => writeln!(out, "{}", node.name)?,
                Some(document) if by_node => {
                    let states = resources.map(|(id, _)| (id.to_string(), state(node).into()));
                    let states = Value::Object(states.collect());
                    write!(out, "{}", document.entry(&node.name, &states))?;
                }
                Some(document) => {
                    for (id, resource) in resources {
                        let value =
                            if self.states_only { state(node).into() } else { typed(resource) };
                        write!(out, "{}", document.entry(&id.to_string(), &value))?;
                    }
                }
                None if self.states_only => {
                    if by_node {
                        writeln!(out, "{}", node.name)?;
                    }
                    let indent = if by_node { "    " } else { "" };
                    for (id, _) in resources {
                        writeln!(out, "{indent}{id} : {}", state(node))?;
                    }
                }
                None => {
                    for (id, resource) in resources {
                        write_resource(node, id, &resource, out)?;
                    }
                }
            }
        }
        document.map_or(Ok(()), |document| writeln!(out, "{}", document.end()))
    }

    fn chosen(&self, node: &NodeStatus, first_id: u64) -> impl Iterator<Item = (u64, Properties)> {
        let numbered = (first_id..).zip(0..node.cores);
        numbered
            .filter(|(id, _)| self.ids.is_empty() || self.ids.contains(id))
            .map(move |(id, core)| (id, of(node, first_id, core)))
            .filter(|(_, resource)| self.condition.as_ref().is_none_or(|it| it.matches(resource)))
    }
}

fn state(node: &NodeStatus) -> &'static str {
    match node.state {
        NodeState::Up => "Alive",
        NodeState::Down => "Absent",
    }
}

/// All that is known of one core.
fn of(node: &NodeStatus, first_id: u64, core: u32) -> Properties {
    let mut properties = resource::properties(&node.properties, node.topology, core);
    properties.insert("resource_id".into(), (first_id + u64::from(core)).to_string());
    properties.insert("state".into(), state(node).into());
    if node.drained.is_some() {
        properties.insert("drain".into(), "YES".into());
    }
    let tasks = node.tasks.iter().filter(|task| task.cores.contains(core));
    let jobs: Vec<_> = tasks.map(|task| task.id.to_string()).collect();
    if !jobs.is_empty() {
        properties.insert("jobs".into(), jobs.join(", "));
    }
    properties
}

fn typed(resource: Properties) -> Value {
    let entry = |(name, text): (String, String)| {
        let is_number = |number: &i64| number.to_string() == text && !TEXTS.contains(&&*name);
        let number = text.parse().ok().filter(is_number);
        (name, number.map_or_else(|| Value::from(text), Value::from))
    };
    Value::Object(resource.into_iter().map(entry).collect::<Map<_, _>>())
}

fn write_resource(
    node: &NodeStatus,
    id: u64,
    resource: &Properties,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "network_address : {}\nresource_id : {id}\nstate : {}", node.name, state(node))?;
    if let Some(jobs) = resource.get("jobs") {
        writeln!(out, "jobs: {jobs}")?;
    }
    let listed = resource.iter().filter(|(name, _)| !HEADINGS.contains(&name.as_str()));
    let pairs: Vec<_> = listed.map(|(name, value)| format!("{name}={value}")).collect();
    writeln!(out, "properties : {}\n", pairs.join(", "))
}
