//! `sprio`.

use std::ffi::OsString;
use std::rc::Rc;

use wasq_core::{JobState, Priority, PriorityWeights, Selector};
use wasq_protocol::{JobView, Query};
use wasq_task::Environment;

use super::Context;
use super::format::{Cell, Field, Format, Layout, sorted};
use crate::common::{Notices, Opt, Style};
use crate::slurm::command::{Command, add, has_general, no_operands, set};
use crate::slurm::values::ids::parse_targets;
use crate::slurm::{Error, General};

/// What `sprio` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The options that all commands have.
    pub general: General,
    /// Only these users' jobs. The caller turns numbers into names.
    pub users: Vec<String>,
    jobs: Vec<Selector>,
    partitions: Vec<String>,
    format: Option<String>,
    sort: Option<String>,
    no_header: bool,
    long: bool,
    factors: bool,
    weights: bool,
}

has_general!(Options);

type Row = Opt<Options>;

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "sprio [OPTIONS]\nLists what the priority of each waiting job is made of.",
    style: Style::Mixed,
    variables: &[("SPRIO_FORMAT", "--format")],
    tables: &[&[
        Row::value(&["-j", "--jobs"], "IDS", "only these jobs", |o, v| {
            let targets = parse_targets(v.text()?).or(Err("expected job ids"))?;
            set(&mut o.jobs, targets.into_iter().map(|target| target.selector.id.into()).collect())
        }),
        Row::value(&["-u", "--user"], "LIST", "only these users' jobs", |o, v| add(&mut o.users, &v.lossy())),
        Row::value(&["-p", "--partition"], "LIST", "only these partitions", |o, v| add(&mut o.partitions, &v.lossy())),
        Row::value(&["-o", "--format"], "FORMAT", "fields by letter, as in '%i %Y'", |o, v| set(&mut o.format, Some(v.lossy()))),
        Row::value(&["-S", "--sort"], "LIST", "the order, by letter", |o, v| set(&mut o.sort, Some(v.lossy()))),
        Row::flag(&["-h", "--noheader"], "no header", |o, _| set(&mut o.no_header, true)),
        Row::flag(&["-l", "--long"], "with the user, account and niceness", |o, _| set(&mut o.long, true)),
        Row::flag(&["-n", "--norm"], "the factors from 0 to 1, without their weights", |o, _| set(&mut o.factors, true)),
        Row::flag(&["-w", "--weights"], "the site's weights", |o, _| set(&mut o.weights, true)),
    ]],
};

/// A waiting job, or with none the weights themselves.
struct Line {
    view: Option<JobView>,
    parts: Priority,
    weights: Rc<PriorityWeights>,
}

impl Line {
    fn of_job<'a>(&'a self, cell: impl Fn(&'a JobView) -> Cell<'a>) -> Cell<'a> {
        self.view.as_ref().map(cell).unwrap_or_default()
    }
}

#[expect(clippy::cast_possible_truncation, reason = "the cast saturates")]
fn points(part: f64) -> Cell<'static> {
    Cell::ranked(part as i64, (part as i64).to_string())
}

fn factor(part: f64, weight: f64) -> Cell<'static> {
    format!("{:.7}", if weight == 0.0 { 0.0 } else { (part / weight).abs() }).into()
}

type F = Field<Line>;

#[rustfmt::skip]
static FIELDS: &[F] = &[
    F::new('i', "", "JOBID", |r| r.view.as_ref().map_or("Weights".into(), |view| view.job.id.0.into())),
    F::new('r', "", "PARTITION", |r| r.of_job(|view| (*view.job.queue).into())),
    F::new('u', "", "USER", |r| r.of_job(|view| (*view.job.user).into())),
    F::new('o', "", "ACCOUNT", |r| r.of_job(|view| Cell::or(view.job.project.as_deref(), ""))),
    F::new('Y', "", "PRIORITY", |r| r.of_job(|_| points(r.parts.total))),
    F::new('y', "", "PRIORITY", |r| r.of_job(|_| format!("{:.8}", r.parts.total / f64::from(u32::MAX)).into())),
    F::new('S', "", "SITE", |_| "0".into()),
    F::new('A', "", "AGE", |r| points(r.parts.age)),
    F::new('a', "", "AGE", |r| factor(r.parts.age, r.weights.age)),
    F::new('F', "", "FAIRSHARE", |r| points(r.parts.fair_share)),
    F::new('f', "", "FAIRSHARE", |r| factor(r.parts.fair_share, r.weights.fair_share)),
    F::new('J', "", "JOBSIZE", |r| points(r.parts.size)),
    F::new('j', "", "JOBSIZE", |r| factor(r.parts.size, r.weights.size)),
    F::new('P', "", "PARTITION", |r| points(r.parts.queue)),
    F::new('p', "", "PARTITION", |r| factor(r.parts.queue, r.weights.queue)),
    F::new('Q', "", "QOS", |_| "0".into()),
    F::new('N', "", "NICE", |r| r.of_job(|view| view.job.nice.into())),
];

/// A listing that is ready to be asked for.
pub struct Listing {
    /// What was asked.
    pub options: Options,
    layout: Layout<Line>,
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
        let parts = if options.factors {
            "%.10y %.10a %.10f %.10j %.10p"
        } else {
            "%.10Y %.10S %.10A %.10F %.10J %.10P"
        };
        let default = if options.long {
            format!("%.15i %9r %.8u %.8o {parts} %.11N")
        } else {
            format!("%.15i %9r {parts}")
        };
        let format = Format::Letters(options.format.clone().unwrap_or(default));
        Ok(Self { layout: Layout::new(&format, FIELDS, notices)?, options })
    }

    /// What to ask the controller for.
    pub fn query(&self) -> Query {
        let Options { jobs, users, partitions, .. } = self.options.clone();
        // An array that runs may have tasks that wait.
        let states = vec![JobState::Pending, JobState::Running];
        Query { selectors: jobs, users, queues: partitions, states, ..Query::default() }
    }

    /// The listing of the controller's answer.
    pub fn text(&self, views: Vec<JobView>, context: &Context) -> Result<String, Error> {
        let weights = Rc::new(context.site.policy.priority.clone());
        let lines = if self.options.weights {
            let PriorityWeights { queue, age, size, fair_share, .. } = *weights;
            vec![Line {
                view: None,
                parts: Priority { total: 0.0, queue, age, size, fair_share },
                weights,
            }]
        } else {
            let waiting = views.into_iter().filter(|view| view.status.waiting.is_some());
            let line = |view: JobView| {
                Some(Line {
                    parts: view.status.priority?,
                    view: Some(view),
                    weights: Rc::clone(&weights),
                })
            };
            waiting.filter_map(line).collect()
        };
        let lines = sorted(lines, self.options.sort.as_deref().unwrap_or("i"), FIELDS)?;
        let mut out = String::new();
        self.layout.write(&mut out, &lines, !self.options.no_header);
        Ok(out)
    }
}
