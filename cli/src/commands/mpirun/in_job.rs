//! `mpirun` in a job: a step, with a task for each rank.

use std::path::PathBuf;

use nix::sys::signal::{SIGPIPE, Signal};
use wasq_supervisor::session::{Door, Ended};
use wasq_task::OsText;
use wasq_task::units::Time;

use super::hosts::Host;
use super::options::{Readers, Wishes};
use super::{Map, Request};
use crate::failure::{Exit, Failure, REFUSED, TIMED_OUT};
use crate::steps::{Cut, Input, Kind, Programs, StepEnd, StepPlan, StepTask};

pub fn run(door: &Door, mut request: Request) -> Exit {
    let terms = door.terms();
    let allotted = Host::of_job(terms);
    let named = std::env::var("WASQ_NODE").ok();
    let here = allotted.iter().find(|host| Some(&host.name) == named.as_ref()).or(allotted.first());
    let map = request.map(allotted.clone(), here.map_or("", |host| &host.name))?;
    if terms.placement.is_some() {
        note_crowding(&mut request, &map, &allotted)?;
    }

    let is_virtual = terms.placement.as_ref().is_some_and(|placement| placement.is_virtual);
    let is_mapped = is_virtual || map.seats.iter().any(|seat| seat.host != map.seats[0].host);
    let plan = plan(&request, &map, is_mapped)?;
    let programs = Programs::find(&plan)?;
    if let Some(option) = plan.wasm_options.first().filter(|_| !programs.are_wasm()) {
        let cause = format!("inside a job, {} is for wasm programs only", option.display());
        return Err(Failure::new(cause, "set the limits when you submit the job"));
    }
    let is_handed_over = programs.kind == Kind::NativeWorld;
    request.note_unused(is_handed_over, is_handed_over && !is_mapped);
    request.announce(&map);
    if request.wishes.merges_errors {
        rustix::stdio::dup2_stderr(rustix::stdio::stdout()).map_err(std::io::Error::from)?;
    }

    let end = programs.launch(door, &plan)?;
    Ok(match end.cut {
        Some(Cut::Unstartable) => REFUSED,
        Some(Cut::Walltime) => {
            if let Some(limit) = plan.walltime.filter(|_| !programs.are_wasm()) {
                say!("wasq: timeout: the ranks ran past their limit of {}", Time(limit));
            }
            TIMED_OUT
        }
        Some(Cut::Failure { task }) => {
            // An MPI world has spoken for itself, and a reader that has left needs no message.
            if programs.kind == Kind::Tasks && end.tasks[task] != Ended::Signal(SIGPIPE as i32) {
                let host = &map.hosts[map.seats[task].host].name;
                say!("wasq: rank {task} on {host} {}", fate(end.tasks[task]));
            }
            StepEnd::code_of(end.tasks[task])
        }
        Some(Cut::Signal(_)) | None => end.exit_code(),
    })
}

fn fate(ended: Ended) -> String {
    let name = |number| Signal::try_from(number).map_or("a signal", |it| it.as_str());
    match ended {
        Ended::Code(code) => format!("exited with code {code}"),
        Ended::Signal(number) => format!("was killed by {}", name(number)),
        Ended::JobEnded => "ended with its job".into(),
    }
}

/// The sandbox keeps surplus ranks on the job's cores, so they cost only their owner.
fn note_crowding(request: &mut Request, map: &Map, allotted: &[Host]) -> Result<(), Failure> {
    for (index, host) in map.hosts.iter().enumerate() {
        let ranks = map.seats.iter().filter(|seat| seat.host == index).count();
        let given = allotted.iter().find(|it| it.name == host.name).unwrap_or(host);
        let room = given.cores.len().max(given.slots as usize);
        if ranks > room {
            let cause =
                format!("{} gets {ranks} ranks, and the job has room for {room} there", host.name);
            match request.wishes.policy.oversubscribe {
                Some(false) => return Err(Failure::new(cause, "ask for fewer")),
                None => request.notices.note(format_args!("{cause}; they take turns")),
                Some(true) => {}
            }
            break;
        }
    }
    Ok(())
}

fn plan(
    Request { wishes, command, .. }: &Request,
    map: &Map,
    is_mapped: bool,
) -> Result<StepPlan, Failure> {
    // On virtual nodes, or several, the mapping is done and the system's launcher must not redo it.
    let placing = wishes.placing.iter().filter(|_| !is_mapped && wishes.binding.is_some());
    let tuning = wishes.tuning.iter().flatten().chain(&wishes.feeding);
    let inherited = std::env::vars_os().map(|(name, value)| (name.into(), value.into()));
    Ok(StepPlan {
        command: command.iter().map(OsText::from).collect(),
        tasks: (0..map.seats.len()).map(|rank| task(wishes, map, rank)).collect(),
        env: Some(inherited.chain(wishes.env.clone()).collect()),
        work_dir: wishes.work_dir.as_ref().map(std::path::absolute).transpose()?.map(OsText::from),
        kill_on_failure: true,
        walltime: wishes.walltime.filter(|_| !wishes.is_confined),
        label: wishes.label.clone(),
        cores_each: wishes.policy.cores_each.unwrap_or(0),
        native_mpi: wishes.native_mpi,
        launcher_options: tuning.chain(placing).cloned().collect(),
        wasm_options: if wishes.is_confined { Vec::new() } else { wishes.run_options.clone() },
        ..StepPlan::default()
    })
}

fn task(wishes: &Wishes, map: &Map, rank: usize) -> StepTask {
    let host = map.seats[rank].host;
    let neighbours = |below: usize| map.seats[..below].iter().filter(|it| it.host == host).count();
    // Scripts that wrap a program look for these.
    let numbers = [
        ("OMPI_COMM_WORLD_RANK", rank),
        ("OMPI_COMM_WORLD_SIZE", map.seats.len()),
        ("OMPI_COMM_WORLD_LOCAL_RANK", neighbours(rank)),
        ("OMPI_COMM_WORLD_LOCAL_SIZE", neighbours(map.seats.len())),
    ];
    let file = |name: &str| -> Option<PathBuf> {
        let width = (map.seats.len() - 1).to_string().len();
        Some(wishes.output_folder.as_ref()?.join(format!("1/rank.{rank:0width$}/{name}")))
    };
    let reads = [Readers::All, Readers::Rank(rank)].contains(&wishes.readers);
    StepTask {
        node: Some(map.hosts[host].name.clone()),
        env: numbers.into_iter().map(|(name, it)| (name.into(), it.to_string().into())).collect(),
        command: None,
        input: if reads { Input::Shared } else { Input::Empty },
        output: file("stdout"),
        errors: file(if wishes.merges_errors { "stdout" } else { "stderr" }),
    }
}
