//! `mpirun` and `mpiexec`: a step on the job's nodes or, outside a job, a run on this machine.

#[cfg(test)]
mod fuzzed;
mod hosts;
mod in_job;
mod mapping;
mod options;
mod outside;
mod policy;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;

use clap::Args;
use wasq_dialects::common::Notices;
use wasq_supervisor::session::Door;
use wasq_task::OsText;
use wasq_task::units::Size;

use self::hosts::{Bare, Host};
use self::mapping::Seat;
use self::options::{Inquiry, OPTIONS, Wishes};
use crate::failure::{Exit, Failure};

const MAX_MACHINE_FILE_BYTES: u64 = 4 << 20;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// One command line, understood.
struct Request {
    wishes: Wishes,
    /// The program and its arguments.
    command: Vec<OsString>,
    notices: Notices,
}

/// Where the ranks go.
struct Map {
    hosts: Vec<Host>,
    /// By rank.
    seats: Vec<Seat>,
}

pub fn run(options: &Options) -> Exit {
    let (mut wishes, mut notices) = (Wishes::default(), Notices::default());
    let operands = OPTIONS
        .parse(options.words.iter().cloned(), &mut wishes, &mut notices)
        .map_err(|error| Failure::new(error, "`mpirun --help` lists the options"))?;
    if let Some(inquiry) = wishes.inquiry {
        write!(std::io::stdout(), "{}", answer(inquiry))?;
        return Ok(0);
    }
    let command: Vec<OsString> = operands.words.into_iter().map(|word| word.text).collect();
    if command.is_empty() {
        return Err(Failure::new("no program is named", "write `mpirun -np 4 ./PROGRAM`"));
    }
    if command.iter().any(|word| word == ":") {
        let hint = "run one program, and choose what each rank does by its number";
        return Err(Failure::new("mpirun starts one program, and ':' names another", hint));
    }
    if let Some(folder) = wishes.work_dir.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(Failure::plain(format_args!("-wdir: {} is no folder", OsText::from(folder))));
    }
    let request = Request { wishes, command, notices };
    match Door::inside()? {
        Some(door) => in_job::run(&door, request),
        None => outside::run(request, &options.words),
    }
}

fn answer(inquiry: Inquiry) -> String {
    match inquiry {
        Inquiry::Version => format!("mpirun (wasq) {}\n", env!("CARGO_PKG_VERSION")),
        Inquiry::Help => format!(
            "Usage: mpirun [OPTIONS] PROGRAM [ARGUMENTS]\n\n\
             Runs a wasm or native program on the slots of this job or, outside a job, on this\n\
             machine. Each option takes one dash or two.\n\n{}",
            OPTIONS.help()
        ),
    }
}

impl Request {
    /// Places the ranks on those of `hosts` that were asked for. `here` is this host.
    fn map(&mut self, mut hosts: Vec<Host>, here: &str) -> Result<Map, Failure> {
        let wishes = &self.wishes;
        let refusal = |source: &dyn std::fmt::Display, error| {
            let hint = "name only hosts that the job was given, or leave them out to use all";
            Failure::new(format_args!("{source}: {error}"), hint)
        };
        if let Some((path, bare)) = &wishes.machine_file {
            let mut notices = Notices::default();
            let entries = hosts::parse_file(&read_machine_file(path)?, &mut notices);
            let path = OsText::from(path);
            notices.take().iter().for_each(|it| self.notices.note(format_args!("{path}: {it}")));
            let entries =
                entries.map_err(|error| Failure::plain(format_args!("{path}: {error}")))?;
            hosts =
                hosts::select(&hosts, &entries, *bare, here).map_err(|it| refusal(&path, it))?;
        }
        if !wishes.hosts.is_empty() {
            let chosen = hosts::select(&hosts, &wishes.hosts, Bare::OneSlot, here);
            hosts = chosen.map_err(|error| refusal(&"-host", error))?;
        }
        hosts.retain(|host| !(wishes.not_here && host.name == here));
        if hosts.is_empty() {
            return Err(Failure::plain("-nolocal leaves no host"));
        }
        let seats = mapping::map(&hosts, &wishes.policy).map_err(Failure::plain)?;
        if let options::Readers::Rank(rank) = wishes.readers
            && rank >= seats.len()
        {
            return Err(Failure::plain(format_args!("-stdin: there is no rank {rank}")));
        }
        Ok(Map { hosts, seats })
    }

    /// Says which options only the system's launcher would have honoured.
    fn note_unused(&mut self, is_tuned: bool, is_bound: bool) {
        for option in self.wishes.tuning.iter().filter(|_| !is_tuned) {
            let option = option.join(" ".as_ref());
            let why = "it tunes the system's MPI, which this program does not use";
            self.notices.note(format_args!("{} has no effect: {why}", option.display()));
        }
        if let Some(option) = self.wishes.binding.filter(|_| !is_bound) {
            self.notices
                .note(format_args!("{option} has no effect: these ranks share their job's cores"));
        }
    }

    /// Prints the notes and, if it was asked for, the map.
    fn announce(&mut self, map: &Map) {
        self.notices.take().iter().for_each(|notice| say!("wasq: note: {notice}"));
        for (rank, seat) in map.seats.iter().enumerate().filter(|_| self.wishes.shows_map) {
            let host = &map.hosts[seat.host];
            let socket = host.topology.socket_of(seat.cores[0]);
            let cores: Vec<String> = seat.cores.iter().map(u32::to_string).collect();
            let noun = if cores.len() == 1 { "core" } else { "cores" };
            say!("rank {rank}: {}, socket {socket}, {noun} {}", host.name, cores.join(","));
        }
    }
}

fn read_machine_file(path: &Path) -> Result<Vec<u8>, Failure> {
    let (name, mut bytes) = (OsText::from(path), Vec::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_MACHINE_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Failure::plain(format_args!("cannot read the machine file {name}: {error}"))
        })?;
    if bytes.len() as u64 > MAX_MACHINE_FILE_BYTES {
        let most = Size(MAX_MACHINE_FILE_BYTES);
        return Err(Failure::plain(format_args!(
            "the machine file {name} is over the limit of {most}"
        )));
    }
    Ok(bytes)
}
