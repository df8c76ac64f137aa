//! What a job finds once it runs: the `PBS_*` variables, its node files, and the last word on a limit.

use std::collections::BTreeMap;
use std::time::Duration;

use wasq_core::Timestamp;
use wasq_task::supervision::Job;
use wasq_task::{Allotment, Identity, OsText, Outcome, Surroundings, Verdict};

use super::units::kilobytes;
use super::{Layout, id};

/// What `qsub` leaves for the node. A note that starts with [`FROM_SUBMISSION`] is a variable.
pub(super) type Notes = BTreeMap<String, OsText>;

pub(super) const FROM_SUBMISSION: &str = "PBS_O_";
/// Present if the site follows PBS Pro.
pub(super) const PRO: &str = "pro";
const RANKS: &str = "ranks";
const SELECT: &str = "select";
const THREADS: &str = "threads";

pub(super) const NODE_FILE: &str = "pbs_nodefile";
const GPU_FILE: &str = "pbs_gpufile";
/// Notes come from a client, so they are not trusted to keep the node file small.
const MOST_RANKS_PER_CHUNK: u32 = 1 << 16;

impl Layout {
    pub(super) fn write(&self, notes: &mut Notes) {
        let ranks: Vec<_> = self.ranks.iter().map(u32::to_string).collect();
        let entries = [
            (RANKS, Some(ranks.join(",")).filter(|ranks| !ranks.is_empty())),
            (SELECT, self.is_select.then(String::new)),
            (THREADS, self.threads.map(|threads| threads.to_string())),
        ];
        notes.extend(
            entries.into_iter().filter_map(|(name, text)| Some((name.into(), text?.into()))),
        );
    }

    fn read(notes: &Notes) -> Self {
        let text = |name| notes.get(name).and_then(|text| text.to_str()).unwrap_or_default();
        Self {
            ranks: text(RANKS).split(',').map_while(|count| count.parse().ok()).collect(),
            is_select: notes.contains_key(SELECT),
            threads: text(THREADS).parse().ok(),
        }
    }

    fn lines_of(&self, allotment: &Allotment) -> u32 {
        match self.ranks.get(allotment.group as usize) {
            Some(&ranks) => ranks.min(MOST_RANKS_PER_CHUNK).saturating_mul(allotment.pieces),
            None => core_count(allotment),
        }
    }
}

fn core_count(allotment: &Allotment) -> u32 {
    allotment.cores.len().try_into().unwrap_or(u32::MAX)
}

/// The variables and files of one task of a job that `qsub` submitted.
pub fn surroundings(job: &Job, identity: Identity) -> Surroundings {
    let Some(placement) = &job.placement else { return Surroundings::default() };
    let (notes, allotments) = (&job.conduct.notes, &placement.allotments);
    let Some(first) = allotments.first() else { return Surroundings::default() };
    let layout = Layout::read(notes);

    let (mut node_file, mut gpu_file) = (String::new(), String::new());
    let mut slots: Vec<(String, u32)> = Vec::new();
    for allotment in allotments {
        let (node, lines) = (&allotment.node, layout.lines_of(allotment));
        node_file += &format!("{node}\n").repeat(lines as usize);
        let gpus = allotment.devices.get("gpu").into_iter().flatten();
        gpu_file.extend(gpus.map(|gpu| format!("{node}-gpu{gpu}\n")));
        match slots.iter_mut().find(|(name, _)| name == node) {
            Some((_, count)) => *count = count.saturating_add(lines),
            None if lines > 0 => slots.push((node.clone(), lines)),
            None => {}
        }
    }

    let server = notes.get("PBS_O_SERVER").cloned().unwrap_or_default();
    let array_id = identity.array.map_or(identity.id, |array| array.id);
    let index = identity.array.map(|array| array.index);
    let name = match index.filter(|_| !notes.contains_key(PRO)) {
        Some(index) => format!("{}-{index}", placement.name),
        None => placement.name.clone(),
    };
    let per_chunk = |count: u32| count / first.pieces.max(1);
    let kind = if job.conduct.attended { "PBS_INTERACTIVE" } else { "PBS_BATCH" };
    let mut variables = vec![
        ("PBS_JOBID", format!("{}.{server}", id::sequence(array_id, index.map(Some)))),
        ("PBS_JOBNAME", name),
        ("PBS_QUEUE", placement.queue.clone()),
        ("PBS_ENVIRONMENT", kind.to_owned()),
        ("PBS_NODEFILE", format!("{}/{NODE_FILE}", Surroundings::FOLDER)),
        ("PBS_GPUFILE", format!("{}/{GPU_FILE}", Surroundings::FOLDER)),
        ("PBS_NP", node_file.lines().count().to_string()),
        ("PBS_NUM_NODES", slots.len().to_string()),
        ("PBS_NUM_PPN", per_chunk(layout.lines_of(first)).to_string()),
        ("PBS_WALLTIME", job.limits.walltime.as_secs().to_string()),
        ("PBS_NODENUM", "0".to_owned()),
        ("PBS_VNODENUM", "0".to_owned()),
        ("PBS_TASKNUM", "1".to_owned()),
        // Scripts use the cookie as a word that no other job has. It guards nothing here.
        ("PBS_JOBCOOKIE", format!("{:016X}{:016X}", identity.id, identity.restarts)),
        ("PBS_MOMPORT", "15003".to_owned()),
        ("PBS_VERSION", format!("wasq-{}", env!("CARGO_PKG_VERSION"))),
        ("HOSTNAME", first.node.clone()),
    ];
    if let Some(index) = index {
        variables.extend([
            ("PBS_ARRAYID", index.to_string()),
            ("PBS_ARRAY_INDEX", index.to_string()),
            ("PBS_ARRAY_ID", format!("{}.{server}", id::sequence(array_id, Some(None)))),
        ]);
    }
    if layout.is_select || notes.contains_key(PRO) {
        let threads = layout.threads.unwrap_or(per_chunk(core_count(first))).to_string();
        // A number that was passed with `-v` stands, unless `ompthreads` says otherwise.
        if layout.threads.is_some() || !job.launch.env.contains_key(&"OMP_NUM_THREADS".into()) {
            variables.push(("OMP_NUM_THREADS", threads.clone()));
        }
        variables.push(("NCPUS", threads));
    }

    let submitted = notes.iter().filter(|(name, _)| is_variable(name));
    let submitted = submitted.map(|(name, value)| (name.into(), value.clone()));
    let own = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
    let files = [(NODE_FILE, node_file), (GPU_FILE, gpu_file)];
    Surroundings {
        env: submitted.chain(own).collect(),
        files: files.map(|(name, text)| (name.to_owned(), text.into_bytes())).into(),
        slots,
    }
}

pub(super) fn is_variable(note: &str) -> bool {
    note.starts_with(FROM_SUBMISSION)
        && note.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}

/// The line that a job's stderr ends with if it passed a limit.
pub fn farewell(job: &Job, _: Identity, outcome: &Outcome, _: Timestamp) -> Option<String> {
    let (resource, used, limit) = match outcome.verdict {
        Verdict::Timeout => {
            let limit = job.limits.walltime.as_secs();
            let used = Duration::try_from_secs_f64(outcome.wall_seconds.ceil()).unwrap_or_default();
            ("walltime", used.as_secs().max(limit).to_string(), limit.to_string())
        }
        Verdict::OutOfMemory => {
            // The request that broke the limit was never granted, so it is in no peak.
            let limit = job.limits.memory_bytes;
            ("mem", kilobytes(outcome.peak_memory_bytes.max(limit)), kilobytes(limit))
        }
        _ => return None,
    };
    Some(format!("=>> PBS: job killed: {resource} {used} exceeded limit {limit}"))
}
