//! `qdel`, `qhold`, `qrls` and `qalter`.

use std::ffi::OsString;

use wasq_core::{Amendment, ArraySpec, Control, Job, Requeue, Selector};
use wasq_task::Dialect;

use super::qsub::options::ATTRIBUTES;
use super::qsub::{JobOptions, QsubError};
use super::units::parse_number;
use super::usage::{set, texts};
use super::{Asked, Code, ResourceList, Server, ServerError, Usage, label};
use crate::common::{Invalid, Notices, Opt, Style, Takes};

/// Each member of `-t` is a request to the controller.
const MOST_MEMBERS: u32 = 100_000;

/// What `qdel`, `qhold` or `qrls` is to act on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Job ids, or `all`.
    pub operands: Vec<String>,
    members: Option<ArraySpec>,
}

const MEMBERS: Opt<Selection> =
    Opt::value(&["-t"], "INDICES", "only these members of an array", |selection, given| {
        let members: ArraySpec = given.mended()?.parse()?;
        if members.tasks() > MOST_MEMBERS {
            return Err(format!("name at most {MOST_MEMBERS} members, or the whole array").into());
        }
        set(&mut selection.members, Some(members))
    });

const DELETE: &[Opt<Selection>] = &[
    MEMBERS,
    // A job is always told to end and not waited for, and then killed if it lingers.
    Opt::flag(&["-a", "-p"], "", |_, _| Ok(())),
    Opt::value(&["-W"], "DELAY", "", |_, given| {
        if given.os() != "force" {
            given.warn("-W is ignored: the time between SIGTERM and SIGKILL is that of qsub -K");
        }
        Ok(())
    }),
    Opt::ignored(&["-m"], Takes::Value("MESSAGE"), "no message is passed on"),
    Opt::ignored(&["-x"], Takes::Nothing, "the history is kept"),
];

const HOLD: &[Opt<Selection>] = &[
    MEMBERS,
    Opt::value(
        &["-h"],
        "u|o|s",
        "the kind of hold; there is one, which only its setter's rank undoes",
        |_, given| holds(given.text()?)?.then_some(()).ok_or_else(|| "expected u, o or s".into()),
    ),
];

/// Whether a list of hold types asks for a hold.
fn holds(types: &str) -> Result<bool, Invalid> {
    match types {
        "n" => Ok(false),
        _ if !types.is_empty() && types.chars().all(|letter| "uos".contains(letter)) => Ok(true),
        _ => Err("expected u, o, s or n".into()),
    }
}

const fn usage(
    name: &'static str,
    tables: &'static [&'static [Opt<Selection>]],
) -> Usage<Selection> {
    Usage { name, synopsis: "[OPTIONS] JOB... | all", tables, style: Style::Mixed }
}

/// `qdel`.
pub const QDEL: Usage<Selection> = usage("qdel", &[DELETE]);
/// `qhold`.
pub const QHOLD: Usage<Selection> = usage("qhold", &[HOLD]);
/// `qrls`.
pub const QRLS: Usage<Selection> = usage("qrls", &[HOLD]);

impl Selection {
    /// Reads a command line.
    pub fn parse(
        usage: &Usage<Self>,
        words: Vec<OsString>,
        notices: &mut Notices,
    ) -> Result<Self, Asked> {
        let (selection, operands) = usage.parse(words, notices)?;
        if operands.words.is_empty() {
            return Err(usage.wrong("no job is named"));
        }
        Ok(Self { operands: texts(operands), ..selection })
    }

    /// `job`, or those of its members that `-t` names.
    pub fn within(&self, job: Selector) -> Vec<Selector> {
        let Some(members) = self.members.as_ref().filter(|_| job.index.is_none()) else {
            return vec![job];
        };
        (0..members.tasks())
            .map(|task| Selector { index: Some(members.index_of(task)), ..job })
            .collect()
    }
}

#[rustfmt::skip]
const ALTER: &[Opt<JobOptions>] = &[
    Opt::value(&["-h"], "u|n", "hold the job, or release it", |job, given| set(&mut job.held, Some(holds(given.text()?)?))),
    Opt::value(&["-t"], "%MOST", "how many members of an array may run at once; 0 is any number", |job, given| {
        let most = given.text()?.strip_prefix('%').ok_or("only the limit can be changed, as in %5")?;
        set(&mut job.throttle, Some(parse_number(most, 0, u32::MAX)?))
    }),
    Opt::refused(&["-o", "-e", "-j", "-k", "-S", "-M", "-v", "-u", "-c"], Takes::Value("VALUE"),
        "it is fixed at submission; delete the job and submit it again"),
];

const QALTER: Usage<JobOptions> = Usage {
    name: "qalter",
    synopsis: "OPTIONS JOB...",
    tables: &[ATTRIBUTES, ALTER],
    style: Style::Mixed,
};

/// A command line of `qalter`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Qalter {
    /// Job ids.
    pub operands: Vec<String>,
    options: JobOptions,
}

impl Qalter {
    /// Reads a command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Self, Asked> {
        let (options, operands) = QALTER.parse(words, notices)?;
        let sets_before = options
            .depend
            .as_ref()
            .is_some_and(|depend| depend.awaits > 0 || !depend.followers.is_empty());
        let is_fixed = sets_before
            || options.umask.is_some()
            || options.blocks
            || options.interactive
            || ["advres", "wd"].iter().any(|name| options.resources.get(name).is_some());
        if is_fixed {
            return Err(QALTER.wrong("umask, block, advres, wd and the dependencies on and before are fixed at submission"));
        }
        if operands.words.is_empty() {
            return Err(QALTER.wrong("no job is named"));
        }
        if options == JobOptions::default() && notices.is_empty() {
            return Err(QALTER.wrong("no change is named"));
        }
        Ok(Self { operands: texts(operands), options })
    }

    /// Whether [`controls`](Self::controls) needs the names of the site's nodes.
    pub fn names_hosts(&self, job: &Job) -> bool {
        self.options.resources.names_hosts() || ResourceList::of(job).names_hosts()
    }

    /// What makes the change to `job`.
    pub fn controls(
        &self,
        job: &Job,
        hosts: &[String],
        server: &Server,
        notices: &mut Notices,
    ) -> Result<Vec<Control>, ServerError> {
        let options = &self.options;
        let illegal = |cause: &dyn std::fmt::Display| ServerError::new(Code::IllegalValue, cause);
        let mut list = ResourceList::of(job);
        let old_layout = list.plan(hosts).map(|plan| plan.layout).unwrap_or_default();
        list.overlay(options.resources.clone());
        let plan = list.plan(hosts).map_err(|error| illegal(&error))?;

        let changes = options.resources.clone().without("walltime").without("nice");
        let mut labels = options.labels();
        labels.remove(label::RESOURCES);
        if !changes.is_empty() {
            if job.dialect != Dialect::Torque && !list.has_shape() {
                return Err(illegal(
                    &"the job was not submitted with qsub, so name its nodes as well",
                ));
            }
            if job.dialect == Dialect::Torque && plan.layout != old_layout {
                return Err(illegal(&"the ranks and threads of a chunk are fixed at submission"));
            }
            plan.warnings.iter().for_each(|warning| notices.note(warning));
            labels.insert(label::RESOURCES.to_owned(), list.without("walltime").to_string());
        }
        let sets_priority = options.priority.is_some() || options.resources.get("nice").is_some();
        let amendment = Amendment {
            name: options.name.clone(),
            queue: options.queue.clone(),
            project: options.charged_to(),
            labels,
            walltime: plan.walltime,
            throttle: options.throttle,
            requeue: options
                .rerunnable
                .map(|again| if again { Requeue::SameId } else { Requeue::Never }),
            start: options
                .not_before(server)
                .map_err(|_: QsubError| illegal(&"the date is too far ahead"))?,
            dependencies: options.depend.as_ref().map(|depend| depend.dependencies()),
            nice: sets_priority.then(|| options.niceness(&plan, server, notices)).flatten(),
            mail_on: options.mail_events(server, notices),
            resources: (!changes.is_empty()).then_some(plan.resources),
        };
        let amend =
            (amendment != Amendment::default()).then(|| Control::Amend(Box::new(amendment)));
        let hold = options.held.map(|held| if held { Control::Hold } else { Control::Release });
        Ok(amend.into_iter().chain(hold).collect())
    }
}
