//! `#PBS` lines as `sbatch` reads them.

use std::ffi::OsString;

use wasq_core::{Chunk, Group, Memory, NodePart, Per, Shape};

use super::qsub::depend::spell;
use super::qsub::{JobOptions, PREFIX, QsubError, parse_script};
use super::units::clock;
use super::{Asked, Plan};
use crate::common::Notices;

/// What a script's `#PBS` lines say, in Slurm's words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Borrowed {
    /// Long options of `sbatch`, each with its value after `=`.
    pub words: Vec<OsString>,
    /// What has no counterpart, or cannot be read.
    pub warnings: Vec<String>,
}

/// The options that stand for the `#PBS` lines of `script`. Lines with a mistake give only a warning,
/// because the script may be right for Slurm.
pub fn as_sbatch_options(script: &[u8]) -> Borrowed {
    let mut borrowed = Borrowed::default();
    if !script.windows(PREFIX.len()).any(|part| part == PREFIX.as_bytes()) {
        return borrowed;
    }
    let mut notices = Notices::default();
    let read = parse_script(script, PREFIX, &mut notices)
        .and_then(|options| Ok((options.resources.plan(&[])?, options)));
    match read {
        Ok((plan, options)) => {
            borrowed.add_resources(&plan);
            borrowed.add_options(&options);
            borrowed.warnings.extend(plan.warnings);
            borrowed.warnings.extend(notices.take().iter().map(ToString::to_string));
        }
        Err(error) => {
            borrowed.warnings.push(format!("the #PBS lines are ignored: {}", cause(error)))
        }
    }
    borrowed
}

fn cause(error: QsubError) -> String {
    match error {
        QsubError::Usage(Asked::Wrongly(text) | Asked::Text(text)) => {
            text.lines().find_map(|line| line.strip_prefix("qsub: ")).unwrap_or_default().to_owned()
        }
        QsubError::Unusable(cause) => cause,
        QsubError::Server(error) => error.detail,
    }
}

impl Borrowed {
    fn add(&mut self, name: &str, value: Option<impl Into<OsString>>) {
        self.words.extend(
            value.map(|value| [format!("--{name}=").into(), value.into()].join("".as_ref())),
        );
    }

    fn add_flag(&mut self, name: &str, is_set: bool) {
        self.words.extend(is_set.then(|| format!("--{name}").into()));
    }

    fn skip(&mut self, what: &str, is_given: bool) {
        self.warnings.extend(is_given.then(|| format!("#PBS {what} is ignored by sbatch")));
    }

    fn add_options(&mut self, options: &JobOptions) {
        let mail = options.mail_on.map(|on| {
            let events = [(on.start, "BEGIN"), (on.end, "END"), (on.failure, "FAIL")];
            let names: Vec<_> =
                events.iter().filter(|(is_on, _)| *is_on).map(|(_, name)| *name).collect();
            if names.is_empty() { "NONE".to_owned() } else { names.join(",") }
        });
        let (output, errors) = match options.join {
            Some("oe") => (options.output.clone(), None),
            Some("eo") => (options.errors.clone(), None),
            _ => (options.output.clone(), options.errors.clone()),
        };
        let variables = options.variables.iter().map(|(name, value)| match value {
            Some(value) => [name.into(), value.clone()].join("=".as_ref()),
            None => name.into(),
        });
        let exported: Vec<OsString> = std::iter::once("ALL".into()).chain(variables).collect();
        let conditions = options.depend.iter().flat_map(|depend| &depend.conditions);
        let conditions: Vec<_> =
            conditions.map(|&condition| spell(condition, |job| job.to_string())).collect();

        self.add("job-name", options.name.as_ref());
        self.add("partition", options.queue.as_ref());
        self.add("account", options.charged_to());
        self.add("array", options.array.as_ref().map(ToString::to_string));
        self.add("output", output);
        self.add("error", errors);
        self.add("chdir", options.start_dir.as_ref());
        self.add("mail-type", mail);
        self.add("mail-user", (!options.mail_to.is_empty()).then(|| options.mail_to.join(",")));
        self.add(
            "nice",
            options
                .priority
                .filter(|&priority| priority < 0)
                .map(|priority| (-priority).to_string()),
        );
        self.add("export", (exported.len() > 1).then(|| exported.join(",".as_ref())));
        self.add("dependency", (!conditions.is_empty()).then(|| conditions.join(",")));
        self.add_flag("hold", options.held == Some(true));
        self.add_flag("requeue", options.rerunnable == Some(true));
        self.add_flag("no-requeue", options.rerunnable == Some(false));
        self.skip("-a", options.start.is_some());
        self.skip("-S", options.shell.is_some());
        self.skip("-k", options.keep.is_some());
        self.skip("-F", !options.arguments.is_empty());
        self.skip("-I", options.interactive);
        self.skip("-W umask", options.umask.is_some());
    }

    fn add_resources(&mut self, plan: &Plan) {
        self.add("time", plan.walltime.map(clock));
        self.add("reservation", plan.reservation.as_ref());
        let groups = plan.resources.alternatives.first().map_or(&[][..], |only| &only.groups);
        let is_filtered = groups.iter().any(|group| group.filter.is_some());
        self.skip("-l with hosts or properties", is_filtered || plan.resources.filter.is_some());
        match groups {
            [] => {}
            [group] => self.add_group(group, plan),
            _ => self.skip("-l with a sum of nodes", true),
        }
    }

    fn add_group(&mut self, group: &Group, plan: &Plan) {
        let (nodes, chunks, cores) = match group.shape {
            Shape::Nodes {
                count: Some(count),
                each: NodePart::Chunks { each: Chunk::Cores(cores), .. },
            } => (Some(count), count, cores),
            Shape::Chunks { count, each: Chunk::Cores(cores), .. } => (None, count, cores),
            _ => return,
        };
        let ranks = plan.layout.ranks.first().map_or(cores, |&ranks| ranks.clamp(1, cores));
        let all_cores = u64::from(chunks) * u64::from(cores);
        // A chunk lies within a node, and Slurm can say that only of a task or of a node.
        match nodes.or((ranks > 1).then_some(chunks)) {
            Some(nodes) => {
                self.add("nodes", Some(nodes.to_string()));
                self.add("ntasks-per-node", Some(ranks.to_string()));
            }
            None => self.add("ntasks", Some(chunks.to_string())),
        }
        self.add("cpus-per-task", (cores / ranks > 1).then(|| (cores / ranks).to_string()));
        let per_core = group.memory.and_then(|memory| match memory {
            Memory::PerCore(bytes) => Some(bytes),
            Memory::PerChunk(bytes) => Some(bytes / u64::from(cores)),
            Memory::Total(bytes) => Some(bytes / all_cores),
            _ => None,
        });
        self.add("mem-per-cpu", per_core.map(|bytes| format!("{}M", bytes.div_ceil(1 << 20))));
        let gpus = group.devices.first();
        let name = if gpus.is_some_and(|gpus| gpus.per == Per::Chunk) && ranks == 1 {
            "gpus-per-task"
        } else {
            "gpus-per-node"
        };
        self.add(name, gpus.map(|gpus| gpus.count.to_string()));
        self.add_flag("exclusive", group.exclusive);
    }
}
