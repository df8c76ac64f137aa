//! Valid command lines and files, changed by the fuzzer and taken as far as their output.

use std::ffi::OsString;
use std::path::Path;

use wasq_core::JobId;
use wasq_fuzz::{Fuzzer, accepted, assert_plain};
use wasq_task::Environment;

use super::campus::Campus;
use super::now;
use crate::common::Notices;
use crate::slurm::scontrol::Request;
use crate::slurm::step::{Allocation, programs};
use crate::slurm::{
    Asked, Error, Kind, Tool, parse_script, sacct, scancel, scontrol, sinfo, sprio, squeue, sshare,
    surroundings,
};

const REQUESTS: [&str; 8] = [
    "-N 2-3 -n 6 -c 2 --mem-per-cpu=500M -t 1-2:03 --time-min 10",
    "--ntasks-per-node 2 -N 2 --gres gpu:a100:1 -C [intel|amd] --mem 1G -p debug,short",
    "-a 1-9:2%3 -o out/%x-%5A_%a.log -e %j.err -J name --nice=5 --signal B:USR1@60",
    "-d afterok:1,after:1+10 --begin now+2hours --export ALL,A=1 --mail-type END,FAIL",
    "--begin 2027-01-15T09:00:30 -w n[1-2] -x n4 --exclusive --comment text",
    "--gpus-per-task 1 --cpus-per-gpu 2 --mem-per-gpu 1G -n 2 --begin 16:30",
    "-G 2 --ntasks-per-gpu 2 -m cyclic --hint nomultithread -C amd&(intel|amd)",
    "--begin 01/15/27 -t 30:00 -d singleton --tmp 1G --ntasks-per-core 1",
];

fn fuzzer(samples: impl IntoIterator<Item = impl AsRef<[u8]>>, sources: &[&str]) -> Fuzzer {
    let add = |fuzzer: Fuzzer, path| fuzzer.words_in(&format!("cli/dialects/src/slurm/{path}"));
    sources.iter().fold(Fuzzer::new(samples), add)
}

#[track_caller]
fn taken<T>(result: Result<T, Error>) -> Option<T> {
    accepted(result.map_err(|error| error.report("sbatch")))
}

/// Gives a job every chance: it is queued, started, told its variables and shown.
fn submit(asked: &Asked, notices: &mut Notices) -> Option<()> {
    let mut campus = Campus::larger();
    campus.sbatch("-w n1");
    asked.files(Path::new("/w"), notices);
    asked.environment(Environment::new(), &Environment::new(), notices);
    let spec = taken(campus.spec(asked, Kind::Batch, notices))?;
    assert_plain(&notices.to_string());
    accepted(spec.validate())?;
    accepted(campus.queue(spec))?;
    for (job, identity) in campus.started.values() {
        assert!(surroundings(job, *identity).slots.iter().any(|slot| slot.1 > 0));
    }
    for view in campus.views().into_iter().take(3) {
        assert_plain(&scontrol::job(view, &campus.context(), &scontrol::Options::default()));
    }
    Some(())
}

#[test]
fn sbatch_options() {
    fuzzer(REQUESTS, &["job", "values"]).rounds(3000).command_line(|words| {
        let notices = &mut Notices::default();
        let asked = Asked::parse(Tool::Sbatch, &words, &Environment::new(), now(), notices);
        submit(&taken(asked)?, notices)
    });
}

#[test]
fn scripts() {
    let script =
        |line| format!("#!/bin/sh\n#SBATCH -J 'a b' # why\n#SBATCH {line}\necho\n#SBATCH -H\n");
    let borrowed = "#!/bin/sh\n#PBS -l nodes=2:ppn=2,walltime=0:10:00,mem=1gb -N a -j oe -t 1-3\n";
    let samples = REQUESTS.map(script).into_iter().chain([borrowed.into(), borrowed.into()]);
    fuzzer(samples, &["job"]).file(|script| {
        let notices = &mut Notices::default();
        submit(&taken(parse_script(script, now(), notices))?, notices)
    });
}

#[test]
fn steps() {
    let mut campus = Campus::larger();
    let id = campus.sbatch("-N 3 -n 7");
    let (job, identity) = &campus.started[&id];
    let around = surroundings(job, *identity);
    let allocation = Allocation::new(job.placement.as_ref(), *identity, &around.slots, 1);
    let samples = [
        "-n 4 -N 2 -c 1 -m cyclic -o %j.%s.%2t.out -i none -l true",
        "--ntasks-per-node 1 -N 1-2 -r 1 -t 5 --export A=1 true",
        "-n 9 -O -w n[1-2] -x n3 -m block:block true",
    ];
    fuzzer(samples, &["job", "step"]).command_line(|words| {
        let notices = &mut Notices::default();
        let asked = taken(Asked::parse(Tool::Srun, &words, &around.env, now(), notices))?;
        taken(asked.warn_in_job(&allocation, notices))?;
        let layout =
            taken(asked.needs(&allocation, &around.env, notices))?.lay_out(&allocation, &[])?;
        assert_eq!(asked.tasks(&layout, &allocation, 0, notices).len(), layout.tasks() as usize);
        layout.variables(&allocation, 0, 0o22);
        asked.step_environment(&around.env, &layout, notices);
        assert_plain(&notices.to_string());
        Some(())
    });
}

#[test]
fn files_of_several_programs() {
    Fuzzer::new(["# tasks\n0 ./lead %t\n1-2,4 ./work 'a b' %o\n* hostname\n"]).file(|file| {
        let commands = taken(programs(file, 6, &mut Notices::default()))?;
        assert!(commands.len() == 6 && commands.iter().all(|command| !command.is_empty()));
        Some(())
    });
}

/// The first word names the command.
fn answer(campus: &Campus, words: &[OsString]) -> Option<String> {
    let (env, notices) = (&Environment::new(), &mut Notices::default());
    let (views, context) = (campus.views(), &campus.context());
    let (command, words) = words.split_first()?;
    let answer = match command.to_str()? {
        "squeue" => squeue::Listing::parse(words, env, notices).and_then(|listing| {
            listing.query(context);
            listing.text(views, context)
        }),
        "sinfo" => sinfo::Listing::parse(words, env, notices)
            .and_then(|listing| listing.text(campus.scheduler.nodes().collect(), context)),
        "sacct" => sacct::Listing::parse(words, env, now(), notices).map(|listing| {
            listing.query(context);
            listing.text(views, context)
        }),
        "sprio" => {
            sprio::Listing::parse(words, env, notices).and_then(|it| it.text(views, context))
        }
        "sshare" => sshare::Listing::parse(words, env, notices)
            .map(|listing| listing.text(&campus.scheduler.usage(context.now), &campus.site)),
        "scancel" => scancel::Options::parse(words, env, notices)
            .map(|options| options.orders(views).len().to_string()),
        "scontrol" => scontrol::parse(words, env, notices).and_then(|(request, _)| match request {
            Request::UpdateJobs(update) => update
                .amendment(campus.scheduler.job(JobId(2)).unwrap(), now())
                .map(|_| String::new()),
            _ => Ok(String::new()),
        }),
        _ => return None,
    };
    assert_plain(&notices.to_string());
    taken(answer)
}

#[test]
fn listings_and_changes() {
    let mut campus = Campus::larger();
    campus.sbatch("-J 語é -n 5 -a 1-5");
    campus.sbatch("-N 4 --comment '\x1b[2J'");
    let samples = [
        "squeue -o %.18i|%9P|%.8j%%|%10M\t%R -S -t,+i -t R,PD -j 1_2,6",
        "squeue -O jobid:.12,name:8|,timeleft,tres-alloc: -u alice -w n[1-2] -r",
        "sinfo -o %9P\t%.5a\t%.6D\t%C\t%N -S -P -t idle,alloc -n n[1-3]",
        "sinfo -N -l -O nodelist:8,memory:.9,gres -p debug",
        "sacct -o jobid%20,jobname%-5,elapsed,reqmem --units G -S now-1days -E 2027-01-01 -s R",
        "sacct -P --delimiter ; -j 1_2,6.0 -X -n",
        "sprio -o %.10i\t%Y -j 6",
        "sshare -o user%12,rawusage -P",
        "scancel -s USR1 -t RUNNING -n name 1_[1-3] 6",
        "scontrol update JobId=6 TimeLimit=+1:30 NumNodes=1-2 Nice=5 StartTime=now+10minutes",
        "scontrol update JobId=6 MinMemoryNode=100 NumTasks=3 Dependency=afterok:1 Features=amd",
        "scontrol update NodeName=n[1-2] State=DRAIN Reason=test",
        "scontrol show hostnames n[1-3]",
        "scontrol hold 1_[2-3],6",
    ];
    let fuzzer = fuzzer(samples, &["listing", "scontrol", "scancel.rs", "values/time.rs"]);
    fuzzer.rounds(4000).command_line(|words| {
        // A format's own text is the caller's, and is printed as it is.
        let is_plain =
            |word: &OsString| word.to_str().is_some_and(|it| it == wasq_task::printable(it));
        let answer = answer(&campus, &words)?;
        if words.iter().all(is_plain) {
            assert_plain(&answer);
        }
        Some(())
    });
}
