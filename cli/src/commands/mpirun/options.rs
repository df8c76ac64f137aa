//! The options of Open MPI's and MPICH's launchers, and those of `wasq run` that limit a program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use wasq_dialects::common::{Given, Invalid, Opt, Options, Style, Takes};
use wasq_task::Environment;
use wasq_task::units::parse_time;

use super::hosts::{self, Bare, Entry};
use super::policy::{self, By, Level, Policy};
use crate::steps::{Labels, NativeMpi};

pub const OPTIONS: Options<'static, Wishes> =
    Options { tables: &[PLACES, SURROUNDINGS, OURS, OTHERS], style: Style::OneDash };

#[derive(Default)]
pub struct Wishes {
    pub policy: Policy,
    pub machine_file: Option<(PathBuf, Bare)>,
    pub hosts: Vec<Entry>,
    pub not_here: bool,
    /// The option that asked for ranks to be bound.
    pub binding: Option<&'static str>,
    pub shows_map: bool,
    pub env: Environment,
    pub work_dir: Option<PathBuf>,
    pub readers: Readers,
    pub label: Labels,
    pub merges_errors: bool,
    pub output_folder: Option<PathBuf>,
    pub walltime: Option<Duration>,
    pub native_mpi: NativeMpi,
    /// Options that only the system's launcher can honour, each with its values.
    pub tuning: Vec<Vec<OsString>>,
    /// Options that it honours too where the nodes are real, because it binds the ranks.
    pub placing: Vec<OsString>,
    /// The option that named the readers, because it is what passes stdin on.
    pub feeding: Vec<OsString>,
    /// Options of `wasq run`, as that spells them.
    pub run_options: Vec<OsString>,
    /// `mpirun` has put itself in a sandbox, which holds the limits, and this is the copy there.
    pub is_confined: bool,
    pub inquiry: Option<Inquiry>,
}

/// The ranks that read stdin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    Rank(usize),
    All,
    None,
}

impl Default for Readers {
    fn default() -> Self {
        Self::Rank(0)
    }
}

#[derive(Clone, Copy)]
pub enum Inquiry {
    Help,
    Version,
}

type Row = Opt<Wishes>;
type Applied = Result<(), Invalid>;

#[rustfmt::skip]
const PLACES: &[Row] = &[
    Row::value(&["-np", "-n", "-c", "--ranks"], "N", "how many ranks [default: one for each slot]",
        |to, given| set(&mut to.policy.ranks, Some(given.count()?))),
    Row::value(&["-machinefile", "-hostfile", "-default-hostfile"], "FILE", "the hosts to use, as HOST, HOST:N or HOST slots=N",
        |to, given| set(&mut to.machine_file, Some((given.os().into(), Bare::AllItsSlots)))),
    Row::value(&["-f"], "FILE", "the same, where each line without a number is one slot",
        |to, given| set(&mut to.machine_file, Some((given.os().into(), Bare::OneSlot)))),
    Row::value(&["-host", "-H", "-hosts"], "HOST[:N],..", "the hosts to use", add_hosts),
    Row::flag(&["-nolocal"], "leaves this host out", |to, _| set(&mut to.not_here, true)),
    Row::value(&["-map-by"], "UNIT[:PE=N]", "slot, hwthread, core, socket, node or ppr:N:UNIT",
        |to, given| { to.policy.map_by(given.text()?)?; place(to, given) }),
    Row::value(&["-rank-by"], "UNIT", "how the placed ranks are numbered",
        |to, given| { to.policy.rank_by(given.text()?)?; place(to, given) }),
    Row::value(&["-bind-to"], "UNIT", "pins the ranks of a native MPI program on a real node",
        |to, given| { to.binding = policy::binds(given.text()?)?.then_some(given.name); place(to, given) }),
    Row::flag(&["-bind-to-core", "-bind-to-socket"], "",
        |to, given| { to.binding = Some(given.name); place(to, given) }),
    Row::value(&["-npernode", "-N", "-ppn", "-perhost"], "N", "ranks on each node",
        |to, given| set(&mut to.policy.map_by, By::Each(given.count()?, Level::Node))),
    Row::value(&["-npersocket"], "N", "ranks on each socket",
        |to, given| set(&mut to.policy.map_by, By::Each(given.count()?, Level::Socket))),
    Row::flag(&["-pernode"], "one rank on each node", |to, _| set(&mut to.policy.map_by, By::Each(1, Level::Node))),
    Row::flag(&["-bynode", "-rr", "-loadbalance"], "-map-by node", |to, _| set(&mut to.policy.map_by, By::Turns(Level::Node))),
    Row::flag(&["-bysocket"], "", |to, _| set(&mut to.policy.map_by, By::Turns(Level::Socket))),
    Row::flag(&["-bycore"], "", |to, _| set(&mut to.policy.map_by, By::Turns(Level::Core))),
    Row::flag(&["-byslot"], "", |to, _| set(&mut to.policy.map_by, By::Slot)),
    Row::value(&["-cpus-per-proc", "-cpus-per-rank", "--cores"], "N", "cores for each rank",
        |to, given| set(&mut to.policy.cores_each, Some(given.count()?))),
    Row::flag(&["--oversubscribe"], "allows more ranks than slots without a note",
        |to, _| set(&mut to.policy.oversubscribe, Some(true))),
    Row::flag(&["--nooversubscribe"], "refuses them", |to, _| set(&mut to.policy.oversubscribe, Some(false))),
    Row::flag(&["-display-map", "--report-bindings", "-display-allocation", "-print-rank-map"],
        "says on stderr where each rank goes", |to, _| set(&mut to.shows_map, true)),
];

#[rustfmt::skip]
const SURROUNDINGS: &[Row] = &[
    Row::value(&["-x"], "NAME[=VALUE]", "sets a variable, or passes it on", |to, given| export(to, given.os(), given)),
    Row::new(&["-genv", "-env"], Takes::Pair("NAME VALUE"), "sets a variable", set_variable),
    Row::value(&["-genvlist", "-envlist"], "NAME,..", "passes variables on",
        |to, given| given.text()?.split(',').try_for_each(|name| export(to, name.as_ref(), given))),
    Row::flag(&["-genvall", "-envall"], "",
        |to, given| std::env::vars_os().try_for_each(|(name, _)| export(to, &name, given))),
    Row::value(&["-wdir", "-wd", "-gwdir"], "DIR", "the folder that the ranks start in",
        |to, given| set(&mut to.work_dir, Some(given.os().into()))),
    Row::value(&["-stdin"], "RANK|all|none", "who reads stdin [default: 0]", set_readers),
    Row::flag(&["--tag-output"], "starts each line with [1,RANK]<stdout>:", |to, _| set(&mut to.label, Labels::Tags)),
    Row::flag(&["-l", "-prepend-rank"], "starts each line with [RANK]", |to, _| set(&mut to.label, Labels::Brackets)),
    Row::flag(&["--merge-stderr-to-stdout"], "", |to, _| set(&mut to.merges_errors, true)),
    Row::value(&["--output-filename"], "DIR", "sends output to DIR/1/rank.RANK/stdout and stderr",
        |to, given| set(&mut to.output_folder, Some(given.os().into()))),
    Row::value(&["--timeout"], "SECONDS", "",
        |to, given| set(&mut to.walltime, Some(Duration::from_secs(given.count()?.into())))),
    Row::new(&["--mca", "--gmca", "--prtemca", "--pmixmca"], Takes::Pair("NAME VALUE"),
        "goes to the system's launcher, for a native MPI program", tune),
    Row::value(&["--prefix", "-am", "--tune", "-iface"], "VALUE", "", tune),
    Row::flag(&["--noprefix", "--enable-recovery"], "", tune),
];

#[rustfmt::skip]
const OURS: &[Row] = &[
    Row::value(&["--time"], "TIME", "walltime, such as 90s", |to, given| set(&mut to.walltime, Some(parse_time(given.text()?)?))),
    Row::value(&["--mem", "--fuel", "--disk", "--processes"], "LIMIT", "as for `wasq run`", pass_to_run),
    Row::value(&["--sandbox", "--dir", "--report"], "VALUE", "as for `wasq run`", pass_to_run),
    Row::value(&["--trace"], "FILE", "writes the timeline of a wasm program's ranks to FILE", pass_to_run),
    Row::flag(&["--sync-sends"], "makes every send of a wasm program wait for its receive", pass_to_run),
    Row::flag(&["--system-launcher"], "starts a native program with the system's mpirun, whatever it looks like",
        |to, _| set(&mut to.native_mpi, NativeMpi::Always)),
    Row::flag(&["--confined"], "", |to, _| set(&mut to.is_confined, true)),
    Row::flag(&["-h", "--help"], "prints this", |to, _| set(&mut to.inquiry, Some(Inquiry::Help))),
    Row::flag(&["-V", "--version"], "prints the version", |to, _| set(&mut to.inquiry, Some(Inquiry::Version))),
];

#[rustfmt::skip]
const OTHERS: &[Row] = &[
    // These ask for what is always so.
    Row::flag(&["--allow-run-as-root", "--use-hwthread-cpus", "-bind-to-none", "-q", "--quiet"], "", |_, _| Ok(())),
    Row::ignored(&["-launcher", "-launcher-exec", "-bootstrap", "-bootstrap-exec", "-rmk", "-rsh", "--launch-agent"],
        Takes::Value("NAME"), "the job's supervisor starts the ranks"),
    Row::ignored(&["-v", "--verbose", "-d", "--debug-daemons", "--timestamp-output", "-print-all-exitcodes"],
        Takes::Nothing, "there is no more to tell"),
    Row::ignored(&["-genvnone", "-envnone"], Takes::Nothing, "the ranks keep the job's variables"),
    Row::ignored(&["--preload-binary"], Takes::Nothing, "all nodes see the same files"),
    Row::ignored(&["--preload-files"], Takes::Value("FILES"), "all nodes see the same files"),
    Row::ignored(&["--cpu-set", "--cpu-list"], Takes::Value("CORES"), "the ranks run on their job's cores"),
    Row::refused(&["-rankfile", "-rf"], Takes::Value("FILE"), "place the ranks with -machinefile and -map-by"),
    Row::refused(&["--app", "-configfile"], Takes::Value("FILE"), "mpirun starts one program, which its command line names"),
    Row::refused(&["-xterm"], Takes::Value("RANKS"), "ranks have no windows; try --tag-output"),
];

fn set<T>(field: &mut T, value: T) -> Applied {
    *field = value;
    Ok(())
}

fn as_typed(given: &Given<'_>) -> Vec<OsString> {
    [Some(given.name.as_ref()), given.value, given.second]
        .into_iter()
        .flatten()
        .map(Into::into)
        .collect()
}

fn place(wishes: &mut Wishes, given: &Given<'_>) -> Applied {
    wishes.placing.extend(as_typed(given));
    Ok(())
}

fn tune(wishes: &mut Wishes, given: &mut Given<'_>) -> Applied {
    wishes.tuning.push(as_typed(given));
    Ok(())
}

fn pass_to_run(wishes: &mut Wishes, given: &mut Given<'_>) -> Applied {
    wishes.run_options.extend(as_typed(given));
    Ok(())
}

fn add_hosts(wishes: &mut Wishes, given: &mut Given<'_>) -> Applied {
    wishes.hosts.extend(hosts::parse_list(&given.mended()?)?);
    Ok(())
}

fn set_readers(wishes: &mut Wishes, given: &mut Given<'_>) -> Applied {
    wishes.readers = match given.text()? {
        "all" => Readers::All,
        "none" => Readers::None,
        rank => Readers::Rank(rank.parse().or(Err("expected a rank, all or none"))?),
    };
    wishes.feeding = as_typed(given);
    Ok(())
}

fn export(wishes: &mut Wishes, text: &OsStr, given: &mut Given<'_>) -> Applied {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = parts.next().filter(|name| !name.is_empty()).ok_or("the name is empty")?;
    match parts.next().map(OsStr::to_owned).or_else(|| std::env::var_os(name)) {
        Some(value) => drop(wishes.env.insert(name.into(), value.into())),
        None => given.warn(format_args!("{} is not set, so it is not passed on", name.display())),
    }
    Ok(())
}

fn set_variable(wishes: &mut Wishes, given: &mut Given<'_>) -> Applied {
    if given.os().is_empty() || given.os().as_bytes().contains(&b'=') {
        return Err("expected a name and then a value; for NAME=VALUE, use -x".into());
    }
    wishes.env.insert(given.os().into(), given.second.unwrap_or_default().into());
    Ok(())
}
