//! The queues and the server, for `qstat -q`, `-Q` and `-B`.

use std::collections::HashMap;
use std::sync::Arc;

use wasq_core::Queue;
use wasq_protocol::JobView;

use super::facts;
use super::record::{Attribute, Kind, Record, Value, number, resources, text, truth};
use super::table::{Column, rows, word};
use crate::torque::Server;
use crate::torque::units::{clock, size};

/// How many jobs each queue has under each state's letter.
#[derive(Clone, Debug, Default)]
pub struct Census(HashMap<(Arc<str>, char), u64>);

impl Census {
    /// Counts one job.
    pub fn count(&mut self, view: &JobView, server: &Server) {
        *self.0.entry((view.job.queue.clone(), facts::state(view, server))).or_default() += 1;
    }

    fn of(&self, queue: Option<&Queue>) -> Standing {
        let counted =
            self.0.iter().filter(|((name, _), _)| queue.is_none_or(|queue| queue.name == **name));
        let jobs = counted.map(|(&(_, letter), &count)| (letter, count)).collect();
        Standing { queue: queue.cloned().unwrap_or_default(), jobs }
    }
}

/// A queue, or the whole server, and its jobs.
struct Standing {
    queue: Queue,
    jobs: Vec<(char, u64)>,
}

const RUNNING: &str = "RBS";
const WAITING: &str = "QHW";

impl Standing {
    fn count(&self, letters: &str) -> u64 {
        self.jobs
            .iter()
            .filter(|(letter, _)| letters.contains(*letter))
            .map(|(_, count)| count)
            .sum()
    }

    fn total(&self) -> u64 {
        self.jobs.iter().map(|(_, count)| count).sum()
    }

    fn kind(&self) -> &'static str {
        if self.queue.routes.is_empty() { "Execution" } else { "Route" }
    }
}

const NAME: Column<Standing> = Column::left(16, |standing, _| word(&standing.queue.name));
const SERVER_NAME: Column<Standing> = Column::left(16, |_, server| server.name().to_owned());
const NONE: Column<Standing> = Column::right(5, |_, _| "0".to_owned());
const TOTAL: Column<Standing> = Column::right(5, |standing, _| standing.total().to_string());
const QUEUED: Column<Standing> = Column::right(5, |standing, _| standing.count("Q").to_string());
const RUN: Column<Standing> = Column::right(5, |standing, _| standing.count(RUNNING).to_string());
const HELD: Column<Standing> = Column::right(5, |standing, _| standing.count("H").to_string());
const WAIT: Column<Standing> = Column::right(5, |standing, _| standing.count("W").to_string());
const EXITING: Column<Standing> = Column::right(5, |standing, _| standing.count("E").to_string());
const COMPLETE: Column<Standing> = Column::right(5, |standing, _| standing.count("C").to_string());
const ACTIVE: Column<Standing> = Column::left(0, |_, _| "Active".to_owned());

fn yes(_: &Standing, _: &Server) -> String {
    "yes".to_owned()
}

const LIMITS_HEADER: &str = "\
Queue            Memory CPU Time Walltime Node  Run Que Lm  State
---------------- ------ -------- -------- ----  --- --- --  -----
";
const LIMITS: &[Column<Standing>] = &[
    NAME,
    Column::right(6, |_, _| "--  ".to_owned()),
    Column::right(8, |_, _| "--   ".to_owned()),
    Column::right(8, |standing, _| {
        standing.queue.limits.walltime.map_or("--   ".to_owned(), clock)
    }),
    Column::right(5, |standing, _| {
        standing.queue.limits.nodes_per_job.map_or("-- ".to_owned(), |most| most.to_string())
    }),
    Column::right(3, |standing, _| standing.count(RUNNING).to_string()),
    Column::right(3, |standing, _| standing.count(WAITING).to_string()),
    Column::right(2, |_, _| "--".to_owned()),
    Column::right(5, |_, _| "E R".to_owned()),
];

const QUEUES_HEADER: &str = "\
Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt
----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---
";
#[rustfmt::skip]
const QUEUES: &[Column<Standing>] = &[
    NAME, NONE, Column::right(6, |standing, _| standing.total().to_string()),
    Column::right(5, yes), Column::right(5, yes), QUEUED, RUN, HELD, WAIT, NONE, EXITING,
    Column::cut(1, |standing, _| standing.kind().to_owned()), COMPLETE,
];

const PRO_QUEUES_HEADER: &str = "\
Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type
---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----
";
#[rustfmt::skip]
const PRO_QUEUES: &[Column<Standing>] = &[
    NAME, NONE, TOTAL, Column::right(3, yes), Column::right(3, yes), QUEUED, RUN, HELD, WAIT, NONE, EXITING,
    Column::cut(4, |standing, _| standing.kind().to_owned()),
];

const SERVER_HEADER: &str = "\
Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status
----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------
";
const SERVER: &[Column<Standing>] =
    &[SERVER_NAME, NONE, TOTAL, QUEUED, RUN, HELD, WAIT, NONE, EXITING, COMPLETE, ACTIVE];

const PRO_SERVER_HEADER: &str = "\
Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status
---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------
";
const PRO_SERVER: &[Column<Standing>] =
    &[SERVER_NAME, NONE, TOTAL, QUEUED, RUN, HELD, WAIT, NONE, EXITING, ACTIVE];

const QUEUE_KIND: Kind = Kind {
    heading: "Queue: ",
    indent: "    ",
    element: "Queue",
    name_element: "name",
    json_key: "Queue",
};
const SERVER_KIND: Kind =
    Kind { heading: "Server: ", element: "Server", json_key: "Server", ..QUEUE_KIND };

#[rustfmt::skip]
const QUEUE_ATTRIBUTES: &[Attribute<Standing>] = &[
    ("queue_type", |standing, _| text(standing.kind())),
    ("Priority", |standing, _| number(standing.queue.priority)),
    ("total_jobs", |standing, _| number(standing.total())),
    ("state_count", state_count),
    ("acl_users", |standing, _| listed(&standing.queue.access.users)),
    ("acl_groups", |standing, _| listed(&standing.queue.access.groups)),
    ("resources_max", |Standing { queue, .. }, _| resources([
        ("ncpus", queue.limits.cores_per_job.map(|most| most.to_string())),
        ("nodect", queue.limits.nodes_per_job.map(|most| most.to_string())),
        ("walltime", queue.limits.walltime.map(clock)),
    ])),
    ("resources_default", |Standing { queue, .. }, _| resources([
        ("pmem", Some(size(queue.defaults.memory_per_core))),
        ("walltime", Some(clock(queue.defaults.walltime))),
    ]).filter(|_| queue.routes.is_empty())),
    ("resources_available", |Standing { queue, .. }, _| {
        resources([("ncpus", queue.limits.cores.map(|most| most.to_string()))])
    }),
    ("route_destinations", |standing, _| listed(&standing.queue.routes)),
    ("enabled", |_, _| truth(true)),
    ("started", |_, _| truth(true)),
];

const SERVER_ATTRIBUTES: &[Attribute<Standing>] = &[
    ("server_state", |_, _| text("Active")),
    ("scheduling", |_, _| truth(true)),
    ("total_jobs", |standing, _| number(standing.total())),
    ("state_count", state_count),
    ("default_queue", |_, server| text(&server.site.policy.default_queue)),
    ("keep_completed", |_, server| number(server.site.keep_ended.as_secs())),
    ("pbs_version", |_, _| text(env!("CARGO_PKG_VERSION"))),
];

fn listed(names: &[String]) -> Option<Value> {
    text(names.join(",")).filter(|_| !names.is_empty())
}

fn state_count(standing: &Standing, server: &Server) -> Option<Value> {
    let last = if server.is_pro() { ("Begun", "B") } else { ("Complete", "C") };
    let states = [
        ("Transit", "T"),
        ("Queued", "Q"),
        ("Held", "H"),
        ("Waiting", "W"),
        ("Running", "RS"),
        ("Exiting", "E"),
        last,
    ];
    text(states.map(|(name, letters)| format!("{name}:{} ", standing.count(letters))).concat())
}

fn standings(queues: &[&Queue], census: &Census) -> Vec<Standing> {
    queues.iter().map(|&queue| census.of(Some(queue))).collect()
}

/// `qstat -q`.
pub fn queue_limits(queues: &[&Queue], census: &Census, server: &Server) -> String {
    let standings = standings(queues, census);
    let mut text = format!("\nserver: {}\n\n{LIMITS_HEADER}", server.name());
    rows(&mut text, LIMITS, &standings, server);
    let sum = |letters| standings.iter().map(|standing| standing.count(letters)).sum::<u64>();
    text + &format!("{:47}----- -----\n{:52} {:5}\n", "", sum(RUNNING), sum(WAITING))
}

/// `qstat -Q`.
pub fn queue_table(queues: &[&Queue], census: &Census, server: &Server) -> String {
    let (header, columns) =
        if server.is_pro() { (PRO_QUEUES_HEADER, PRO_QUEUES) } else { (QUEUES_HEADER, QUEUES) };
    let mut text = header.to_owned();
    rows(&mut text, columns, &standings(queues, census), server);
    text
}

/// A queue of `qstat -Q -f`.
pub fn queue_record(queue: &Queue, census: &Census, server: &Server) -> Record {
    Record::new(QUEUE_KIND, &queue.name, QUEUE_ATTRIBUTES, &census.of(Some(queue)), server)
}

/// `qstat -B`.
pub fn server_table(census: &Census, server: &Server) -> String {
    let (header, columns) =
        if server.is_pro() { (PRO_SERVER_HEADER, PRO_SERVER) } else { (SERVER_HEADER, SERVER) };
    let mut text = header.to_owned();
    rows(&mut text, columns, [&census.of(None)], server);
    text
}

/// `qstat -B -f`.
pub fn server_record(census: &Census, server: &Server) -> Record {
    Record::new(SERVER_KIND, server.name(), SERVER_ATTRIBUTES, &census.of(None), server)
}
