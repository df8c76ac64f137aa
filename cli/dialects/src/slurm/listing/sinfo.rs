//! `sinfo`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

use wasq_core::{NodeStatus, hostlist};
use wasq_task::Environment;

use super::format::{Format, Layout, sorted};
use super::node_facts::{self, Standing};
use super::sinfo_fields::{FIELDS, NodeRow, SUMS};
use super::squeue::{lets_pass, only};
use super::{Context, date_line};
use crate::common::{Invalid, Notices, Opt, Style, Takes};
use crate::slurm::command::{Command, has_general, no_operands, set};
use crate::slurm::values::time::{long_span, moment_text};
use crate::slurm::{Error, General};

/// What `sinfo` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The options that all commands have.
    pub general: General,
    /// List again after this long.
    pub iterate: Option<Duration>,
    partitions: Vec<String>,
    nodes: Vec<String>,
    states: Option<Vec<Standing>>,
    format: Option<Format>,
    sort: Option<String>,
    no_header: bool,
    long: bool,
    by_node: bool,
    summary: bool,
    reasons: bool,
    reservations: bool,
}

has_general!(Options);

type Row = Opt<Options>;

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "sinfo [OPTIONS]\nLists the partitions and their nodes.",
    style: Style::Mixed,
    variables: &[("SINFO_FORMAT", "--format"), ("SINFO_PARTITION", "--partition"), ("SINFO_SORT", "--sort")],
    tables: &[&[
        Row::value(&["-p", "--partition"], "LIST", "only these partitions", |o, v| only(&mut o.partitions, &v.lossy())),
        Row::value(&["-n", "--nodes"], "NODES", "only these nodes", |o, v| set(&mut o.nodes, hostlist::expand(v.text()?)?)),
        Row::value(&["-t", "--states"], "LIST", "only these states: idle, mix, alloc, drain or down", |o, v| set(&mut o.states, Some(states(v.text()?)?))),
        Row::flag(&["-d", "--dead"], "only the nodes that are down", |o, _| set(&mut o.states, Some(vec![Standing::Down]))),
        Row::flag(&["-r", "--responding"], "only the others", |o, _| set(&mut o.states, Some(Standing::ALL[1..].to_vec()))),
        Row::flag(&["-N", "--Node"], "a line for each node in each partition", |o, _| set(&mut o.by_node, true)),
        Row::flag(&["-l", "--long"], "more fields", |o, _| set(&mut o.long, true)),
        Row::flag(&["-s", "--summarize"], "a line for each partition", |o, _| set(&mut o.summary, true)),
        Row::flag(&["-R", "--list-reasons"], "why nodes take no jobs", |o, _| set(&mut o.reasons, true)),
        Row::flag(&["-T", "--reservation"], "the reservations", |o, _| set(&mut o.reservations, true)),
        Row::value(&["-o", "--format"], "FORMAT", "fields by letter, as in '%P %D %c %m'", |o, v| set(&mut o.format, Some(Format::Letters(v.lossy())))),
        Row::value(&["-O", "--Format"], "LIST", "fields by name, as in partition,gres:30", |o, v| set(&mut o.format, Some(Format::Names(v.lossy())))),
        Row::value(&["-S", "--sort"], "LIST", "the order, by letter", |o, v| set(&mut o.sort, Some(v.lossy()))),
        Row::flag(&["-h", "--noheader"], "no header", |o, _| set(&mut o.no_header, true)),
        Row::value(&["-i", "--iterate"], "SECONDS", "list again and again", |o, v| set(&mut o.iterate, Some(Duration::from_secs(v.count()?.into())))),
        // Nothing is hidden, nodes that differ never share a line, and memory is always in MiB.
        Row::flag(&["-a", "--all", "--hide"], "", |_, _| Ok(())),
        Row::flag(&["-e", "--exact", "--noconvert"], "", |_, _| Ok(())),
        Row::refused(&["--json", "--yaml"], Takes::Nothing, "use `wasq nodes --json`"),
    ]],
};

fn states(list: &str) -> Result<Vec<Standing>, Invalid> {
    let mut states = Vec::new();
    for name in list.to_ascii_lowercase().split(',') {
        let is_it = |state: &Standing| [state.names().0, state.names().1, "all"].contains(&name);
        match name {
            "drain" => states.extend([Standing::Draining, Standing::Drained]),
            "alloc" | "allocated" => states.extend([Standing::Mixed, Standing::Allocated]),
            _ if Standing::ALL.iter().any(is_it) => {
                states.extend(Standing::ALL.into_iter().filter(is_it))
            }
            "comp" | "completing" | "fail" | "maint" | "resv" | "reserved" | "unknown" => {}
            _ => return Err("expected idle, mix, alloc, drain, draining, drained or down".into()),
        }
    }
    Ok(states)
}

/// A listing that is ready to be made.
pub struct Listing {
    /// What was asked.
    pub options: Options,
    layout: Layout<NodeRow>,
}

impl Listing {
    /// Reads the command line.
    pub fn parse(
        words: &[OsString],
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut options = Options::default();
        no_operands(&COMMAND.read(words, env, &mut options, notices)?)?;
        let default = match options {
            Options { reasons: true, long: true, .. } => "%20E %12U %19H %6t %N",
            Options { reasons: true, .. } => "%20E %9u %19H %N",
            Options { by_node: true, long: true, .. } => {
                "%#N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
            }
            Options { by_node: true, .. } => "%#N %.6D %.#P %6t",
            Options { summary: true, .. } => "%#P %.5a %.10l %.16F %N",
            Options { long: true, .. } => "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N",
            _ => "%#P %.5a %.10l %.6D %.6t %N",
        };
        if options.reasons {
            options.states.get_or_insert(Standing::ALL[..3].to_vec());
        }
        let format = options.format.clone().unwrap_or(Format::Letters(default.into()));
        Ok(Self { layout: Layout::new(&format, FIELDS, notices)?, options })
    }

    /// The listing of these nodes.
    pub fn text(&self, nodes: Vec<NodeStatus>, context: &Rc<Context>) -> Result<String, Error> {
        let options = &self.options;
        if options.reservations {
            return Ok(self.reservations(&nodes, context));
        }
        let shows =
            |letters: &str| self.layout.fields().any(|field| letters.contains(field.letter));
        let usual = match (shows("PR"), shows("tT")) {
            _ if options.by_node => "",
            (true, _) => "P,t",
            (false, true) => "t",
            (false, false) => "",
        };
        let rows = sorted(
            self.rows(nodes, context, shows("PR")),
            options.sort.as_deref().unwrap_or(usual),
            FIELDS,
        )?;
        let is_dated = !options.no_header && (options.long || options.iterate.is_some());
        let mut out = if is_dated { date_line(context.now) } else { String::new() };
        self.layout.write(&mut out, &rows, !options.no_header);
        Ok(out)
    }

    fn rows(
        &self,
        nodes: Vec<NodeStatus>,
        context: &Rc<Context>,
        by_partition: bool,
    ) -> Vec<NodeRow> {
        let options = &self.options;
        let queues = context.site.policy.queues.iter().enumerate();
        let queues = queues.filter(|(_, queue)| lets_pass(&options.partitions, Some(&queue.name)));
        let is_listed = |node: &NodeStatus| {
            lets_pass(&options.nodes, Some(&node.name))
                && options.states.as_ref().is_none_or(|states| states.contains(&Standing::of(node)))
        };
        let (mut rows, mut places, mut seen) =
            (Vec::<NodeRow>::new(), HashMap::new(), HashSet::new());
        for node in nodes.into_iter().filter(is_listed).map(Rc::new) {
            for (queue, _) in queues.clone().filter(|(_, queue)| node_facts::serves(&node, queue)) {
                let row =
                    NodeRow { context: Rc::clone(context), queue, nodes: vec![Rc::clone(&node)] };
                let telling = self.layout.fields().filter(|field| !SUMS.contains(field.letter));
                let mut key: Vec<String> =
                    telling.map(|field| (field.cell)(&row).text.into_owned()).collect();
                key.extend(options.by_node.then(|| node.name.clone()));
                let place = *places.entry(key).or_insert(rows.len());
                if place == rows.len() {
                    rows.push(NodeRow { nodes: Vec::new(), ..row });
                }
                if seen.insert((place, node.name.clone())) {
                    rows[place].nodes.push(Rc::clone(&node));
                }
            }
        }
        for (queue, _) in queues.filter(|_| by_partition && !options.by_node) {
            if !rows.iter().any(|row| row.queue == queue) {
                rows.push(NodeRow { context: Rc::clone(context), queue, nodes: Vec::new() });
            }
        }
        rows
    }

    fn reservations(&self, nodes: &[NodeStatus], context: &Context) -> String {
        let all = &context.site.policy.reservations;
        if all.is_empty() {
            return "No reservations in the system\n".into();
        }
        let width = all.iter().map(|reservation| reservation.name.len()).fold(9, usize::max);
        let line = |[name, state, start, end, span, nodes]: [&str; 6]| {
            format!("{name:width$}  {state:>8}  {start:>19}  {end:>19}  {span:>11}  {nodes}\n")
        };
        let header = line(["RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST"]);
        let lines = all.iter().map(|reservation| {
            let members = node_facts::members(&reservation.nodes, nodes);
            line([
                &reservation.name,
                node_facts::reservation_state(reservation, context.now),
                &moment_text(reservation.start),
                &moment_text(reservation.end),
                &long_span(reservation.end.since(reservation.start)),
                &hostlist::compress(members.iter().map(|node| &node.name)),
            ])
        });
        (!self.options.no_header).then_some(header).into_iter().chain(lines).collect()
    }
}
