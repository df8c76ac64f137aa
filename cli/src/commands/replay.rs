//! `wasq replay`. A receipt may come from anyone, so its run is `strict`, in a folder of its own.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use clap::Args;
use wasq_cache::{Comparison, Entry, Folder, Summary, Terms};
use wasq_sandbox::{Identity, machine};
use wasq_supervisor::Streams;
use wasq_task::record::{Fact, FileFact, Piece};
use wasq_task::supervision::Job;
use wasq_task::units::Size;
use wasq_task::{Grant, Launch, Limits, OsText, Program, Repeat};
use wasq_wasm::MAX_RANKS;

use super::run;
use crate::failure::{Exit, Failure};
use crate::{front_end, text};

const DIFFERS: u8 = 1;

#[derive(Args)]
pub struct Options {
    /// What `--receipt` wrote
    #[arg(value_name = "RECEIPT")]
    file: PathBuf,
}

pub fn run(options: &Options) -> Exit {
    let name = OsText::from(&options.file);
    let unusable =
        |cause: &dyn Display| Failure::plain(format_args!("cannot replay {name}: {cause}"));
    let receipt = File::open(&options.file).map_err(Into::into).and_then(Entry::open);
    let receipt =
        receipt.and_then(|entry| entry.verify().map(|()| entry)).map_err(|it| unusable(&it))?;
    let scratch = tempfile::Builder::new().prefix("wasq-replay-").tempdir()?;
    let (top, second) = (
        scratch.path().canonicalize()?.join("root"),
        scratch.path().canonicalize()?.join("receipt"),
    );
    std::fs::create_dir(&top)?;
    let (module, stdin) = wasq_cache::stage(&receipt, &top).map_err(|it| unusable(&it))?;
    super::check_module(&module).map_err(|it| unusable(&it))?;

    let terms = &receipt.summary.terms;
    let launch = launch(terms, &top, &second).ok_or_else(|| unusable(&"it is not consistent"))?;
    let cpus = machine::pick_cpus(terms.ranks.count as usize);
    let job =
        Job::unqueued(Identity::current().account(), launch, limits(terms)?, cpus.cpus.clone());
    let streams = Streams { stdin: Some(stdin.as_fd()), stdout: None, stderr: None };
    let ending = run::supervise((job, cpus), Some(module.into()), None, streams)??;
    let Ok(replay) = File::open(&second).map_err(Into::into).and_then(Entry::open) else {
        return Err(Failure::exiting(
            DIFFERS,
            format_args!("{}wasq: the replay could not be compared", ending.notice()),
        ));
    };

    let mut table = text::table();
    for (what, detail) in givens(&receipt.summary) {
        writeln!(table, "{what}\tgiven\t{detail}")?;
    }
    let comparisons = wasq_cache::compare(&receipt, &replay).map_err(|it| unusable(&it))?;
    for Comparison { output, result } in &comparisons {
        let (verdict, detail) =
            result.as_ref().map_or_else(|it| ("DIFFERS", it), |it| ("same", it));
        writeln!(table, "{output}\t{verdict}\t{detail}")?;
    }
    table.flush()?;
    if comparisons.iter().all(|one| one.result.is_ok()) {
        return Ok(0);
    }
    if terms.engine != wasq_wasm::VERSION {
        say!(
            "wasq: note: the receipt is from {}, which may count fuel otherwise",
            wasq_task::printable(&terms.engine)
        );
    }
    Ok(DIFFERS)
}

/// All that the result rests on, for the reader to check.
fn givens(Summary { terms, record, .. }: &Summary) -> Vec<(String, String)> {
    let read = |pieces: &[Piece]| {
        let each = |Piece { at, hash, .. }: &Piece| format!("bytes {at:?} with blake3 {hash}");
        text::list(pieces.iter().map(each), 8)
    };
    let words: Vec<_> =
        terms.command.iter().map(|word| format!("{:?}", word.to_string())).collect();
    let variables: Vec<_> =
        terms.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let (ranks, memory) = (text::count(terms.ranks.count, "rank"), Size(terms.limits.memory_bytes));
    let fuel = terms.limits.fuel.map_or("unlimited".into(), |fuel| fuel.to_string());
    let settings = [
        ("program", format!("blake3 {}", terms.module)),
        ("command", words.join(" ")),
        ("variables", variables.join(" ")),
        ("settings", format!("{ranks}, seed {}, {memory}, {fuel} fuel", terms.seed)),
    ];
    let stdin =
        record.stdin.iter().map(|stdin| ("stdin", read(std::slice::from_ref(&stdin.piece))));
    let files = record.facts.iter().filter_map(|(path, fact)| {
        let detail = match fact {
            Fact::File(FileFact { size: Some(size), pieces, .. }) => {
                format!("{size} bytes; read: {}", read(pieces))
            }
            Fact::Link(Some(target)) => format!("a link to {target}"),
            Fact::Missing => "missing".into(),
            Fact::Replaceable | Fact::Folder { listed: false, .. } => return None,
            _ => "present".into(),
        };
        Some((path.to_string(), detail))
    });
    settings
        .into_iter()
        .chain(stdin)
        .map(|(what, detail)| (what.into(), detail))
        .chain(files)
        .collect()
}

fn launch(terms: &Terms, top: &Path, receipt: &Path) -> Option<Launch> {
    let staged = |folder: &Folder| Some(top.join(folder.path.as_path().strip_prefix("/").ok()?));
    let (work, others) = terms.folders.split_first()?;
    let grant = |folder| Some(Grant { path: staged(folder)?.into(), writable: folder.writable });
    let repeat = Repeat {
        seed: terms.seed,
        portable: true,
        receipt: Some(receipt.into()),
        stage: Some(top.into()),
        ..Repeat::default()
    };
    (!terms.command.is_empty() && (1..=MAX_RANKS).contains(&terms.ranks.count)).then_some(Launch {
        command: terms.command.clone(),
        env: terms.env.clone(),
        hide_work_dir: work.private,
        grants: others.iter().filter(|folder| !folder.private).map(grant).collect::<Option<_>>()?,
        ranks: terms.ranks,
        repeat: Some(Box::new(repeat)),
        inputs: Vec::new(),
        cache: false,
        ..Launch::new(Program::Wasm(terms.module), receipt, staged(work)?)
    })
}

/// The receipt's, where a stranger may ask for them.
fn limits(terms: &Terms) -> Result<Limits, Failure> {
    let (asked, allowed) = (terms.limits, front_end::limits()?);
    let most = (machine::memory_bytes() / 4 * 3).min(allowed.memory_bytes.unwrap_or(u64::MAX));
    if asked.memory_bytes > most {
        say!(
            "wasq: note: the run had {} of memory, and gets {} here",
            Size(asked.memory_bytes),
            Size(most)
        );
    }
    Ok(Limits {
        walltime: asked.walltime.min(allowed.walltime.unwrap_or(Limits::DEFAULT_WALLTIME)),
        memory_bytes: asked.memory_bytes.min(most),
        disk_bytes: Some(asked.disk_bytes.unwrap_or(u64::MAX).min(Limits::DEFAULT_STRICT_DISK)),
        processes: asked.processes.min(MAX_RANKS * Limits::DEFAULT_PROCESSES_PER_CORE),
        ..asked
    })
}
