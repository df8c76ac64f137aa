use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use wasq_content::Content;
use wasq_core::{
    ArraySpec, JobRequest, JobSpec, MailEvents, OutputPattern, Payload, Requeue, Start, Timestamp,
};
use wasq_dialects::common::signals;
use wasq_program::Captured;
use wasq_protocol::Accepted;
use wasq_task::supervision::Errors;
use wasq_task::units::parse_time;
use wasq_task::{Conduct, Profile, Program, Recipients, Signal, Warning};

use super::wait;
use crate::attend::{self, Stage};
use crate::failure::{Exit, Failure, REFUSED, exit_code};
use crate::instance::Instance;
use crate::job_folders::work_dir;
use crate::job_options::JobOptions;
use crate::moments::parse_moment;
use crate::queue_options::{When, Where};
use crate::submission;

#[derive(Args)]
#[command(mut_arg("command", |program| program.required(false).required_unless_present("interactive")))]
pub struct Options {
    /// Waits for the job to end, and exits as it did
    #[arg(long)]
    wait: bool,

    /// Runs the program, or else your shell, on this terminal once the job starts
    #[arg(long, short = 'I', conflicts_with_all = ["array", "output", "error", "requeue"])]
    interactive: bool,

    /// What listings call the job [default: the program's name]
    #[arg(long)]
    name: Option<String>,

    /// The queue to wait in [default: the site's]
    #[arg(long)]
    queue: Option<String>,

    /// What the job's use is charged to
    #[arg(long)]
    project: Option<String>,

    /// Runs one task for each index, such as 1-100, 0-90:10 or 1,5,9; with %4, at most 4 at once.
    /// A task reads WASQ_ARRAY_INDEX
    #[arg(long, value_name = "INDICES")]
    array: Option<ArraySpec>,

    /// Takes stdout and stderr; /dev/null writes no file. In it, %j is the id, %A the array's id, %a
    /// the index, %x the job's name, %u its user and %N its node [default: wasq-%j.out, or
    /// wasq-%A_%a.out]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Takes stderr apart
    #[arg(long, short, value_name = "FILE")]
    error: Option<PathBuf>,

    /// Queues the job again if it is pre-empted or its node is lost
    #[arg(long)]
    requeue: bool,

    /// Queues the job held, so that it starts only when released
    #[arg(long)]
    hold: bool,

    /// Signals a native job some time before its walltime, as in USR1@60s
    #[arg(long, value_name = "SIGNAL@TIME", value_parser = parse_warning)]
    warn: Option<Warning>,

    /// How long a native job has between SIGTERM and SIGKILL when it is stopped, 30s at most
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "2s")]
    grace: Duration,

    /// Sends you mail at these moments, if the site can
    #[arg(long, value_name = "WHEN", value_delimiter = ',')]
    mail: Vec<MailAt>,

    #[command(flatten)]
    job: JobOptions,

    #[command(flatten)]
    place: Where,

    #[command(flatten)]
    when: When,

    /// Reserves the cores in advance, and starts exactly then
    #[arg(long, value_name = "TIME", value_parser = parse_moment, conflicts_with = "begin")]
    at: Option<Timestamp>,

    /// Runs in this reservation of the site's
    #[arg(long, value_name = "NAME")]
    reservation: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum MailAt {
    Start,
    End,
    Failure,
    Requeue,
}

pub fn run(mut options: Options) -> Exit {
    let instance = Instance::locate()?;
    if options.job.command.is_empty() {
        options.job.command.push(attend::login_shell().to_os_string());
    }
    let (interactive, waits, mails) = (options.interactive, options.wait, !options.mail.is_empty());
    let (spec, captured) = spec(options)?;
    let mut client = instance.connect_or_start()?;
    if mails && !client.site()?.sends_mail {
        say!("wasq: note: this site sends no mail");
    }
    if interactive {
        let program = captured.content.as_ref().map(Content::read).transpose()?;
        let ended = attend::run_on(&instance, client, spec, program.as_deref(), true, narrate)?;
        return Ok(ended.status.outcome.as_ref().map_or(REFUSED, exit_code));
    }
    let accepted = submission::submit(&mut client, &spec, &captured)?;
    pass_on_messages(&accepted);
    let id = accepted.job.id;
    writeln!(std::io::stdout(), "{id}")?;
    if waits { wait::for_all(&instance, client, &[id.into()]) } else { Ok(0) }
}

fn spec(options: Options) -> Result<(JobSpec, Captured), Failure> {
    let here = PathBuf::from(OutputPattern::literal(work_dir()?.as_os_str()));
    let default = if options.array.is_some() { "wasq-%A_%a.out" } else { "wasq-%j.out" };
    let named = options.output.as_deref().unwrap_or(default.as_ref());
    let output = (!options.interactive).then(|| here.join(named));
    let errors = options.error.as_ref().map(|named| here.join(named));
    let found = wasq_program::find_for_any_node(&options.job.command[0])?;
    let captured = submission::ready(found, &options.job.grants)?;
    let launch = options.job.launch_of(&captured)?;
    let starts_ranks = options.interactive || std::env::current_exe()? == captured.path;
    if captured.program == Program::Binary && launch.ranks.count > 1 && !starts_ranks {
        say!(
            "wasq: note: a native binary runs once, with the cores of all ranks; `mpirun` starts them"
        );
    }
    if options.interactive && launch.cache {
        return Err(Failure::new("an interactive job cannot be cached", "leave out --cache"));
    }
    if let Some(record) = options.job.record().filter(|_| options.array.is_some()) {
        return Err(Failure::new(
            format_args!("a {record} is of one run, and this is an array"),
            "submit that task alone",
        ));
    }
    if options.warn.is_some() && captured.wasm().is_some() {
        say!("wasq: note: --warn sends a signal, and a wasm program has no way to get one");
    }
    let start = options.at.map(Start::At).or(options.when.begin.map(Start::NotBefore));
    let mails_at = |moment| options.mail.contains(&moment);
    let request = JobRequest {
        name: options.name.unwrap_or_else(|| default_name(&options.job, &captured)),
        queues: options.queue.into_iter().collect(),
        project: options.project,
        resources: options.place.resources(options.job.ranks(), options.job.mem),
        limits: options.job.requested_limits(),
        array: options.array,
        requeue: if options.requeue { Requeue::SameId } else { Requeue::Never },
        held: options.hold,
        start: start.unwrap_or_default(),
        reservation: options.reservation,
        dependencies: options.when.dependencies().unwrap_or_default(),
        nice: options.when.nice.unwrap_or(0),
        mail_on: MailEvents {
            start: mails_at(MailAt::Start),
            end: mails_at(MailAt::End),
            failure: mails_at(MailAt::Failure),
            requeue: mails_at(MailAt::Requeue),
        },
        ..JobRequest::default()
    };
    let conduct = Conduct { warning: options.warn, grace: options.grace, ..Conduct::default() };
    let mut spec = JobSpec { request, payload: Payload { conduct, ..Payload::new(launch) } };
    let strict_env = options.job.environment(submission::inherited(Profile::Strict));
    submission::note_inherited(&mut spec, &strict_env);
    if let Some(output) = output {
        spec.payload.output = submission::output(&spec, &output)?;
    }
    if let Some(errors) = errors {
        spec.payload.errors =
            submission::output(&spec, &errors)?.map_or(Errors::Discarded, Errors::To);
    }
    Ok((spec, captured))
}

fn default_name(options: &JobOptions, captured: &Captured) -> String {
    let name = Path::new(&options.command[0]).file_name().or(captured.path.file_name());
    let name = name.unwrap_or("job".as_ref()).to_string_lossy();
    name[..name.floor_char_boundary(JobSpec::MAX_NAME_BYTES)].to_owned()
}

fn parse_warning(text: &str) -> Result<Warning, Box<dyn std::error::Error + Send + Sync>> {
    let (name, before) = text.split_once('@').ok_or("expected something like USR1@60s")?;
    let signal = Signal { number: signals::parse(name)?, to: Recipients::Script };
    Ok(Warning { signal, before: parse_time(before)? })
}

fn pass_on_messages(accepted: &Accepted) {
    accepted.messages.iter().for_each(|message| say!("wasq: note: {message}"));
}

fn narrate(stage: Stage<'_>) {
    match stage {
        Stage::Accepted(accepted) => pass_on_messages(accepted),
        Stage::Waiting(view) => {
            let id = view.id();
            say!("wasq: job {id} waits; `wasq why {id}` says why, and Ctrl-C gives up");
        }
        Stage::Started(view) => {
            say!("wasq: job {} runs on {}", view.id(), crate::text::nodes(&view.status.nodes));
        }
    }
}
