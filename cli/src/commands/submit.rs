use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use rustix::fs::Access;
use wasq_content::Content;
use wasq_core::{ArraySpec, DEFAULT_QUEUE, JobId, JobSpec, OutputPattern};
use wasq_program::Captured;
use wasq_protocol::{Client, ClientError, Refusal};
use wasq_task::OsText;

use super::wait;
use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::job_folders::work_dir;
use crate::job_options::JobOptions;

#[derive(Args)]
pub struct Options {
    /// Waits for the job to end, and exits as it did
    #[arg(long)]
    wait: bool,

    /// What listings call the job [default: the program's name]
    #[arg(long)]
    name: Option<String>,

    /// The queue to wait in
    #[arg(long, default_value = DEFAULT_QUEUE)]
    queue: String,

    /// Runs one task for each index, such as 1-100, 0-90:10 or 1,5,9; with %4, at most 4 at once.
    /// A task reads WASQ_ARRAY_INDEX
    #[arg(long, value_name = "INDICES")]
    array: Option<ArraySpec>,

    /// Takes stdout and stderr; /dev/null writes no file. In its name, %j is the id, %A the array's
    /// id, %a the index and %x the job's name [default: wasq-%j.out, or wasq-%A_%a.out]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Queues the job again if its node is lost
    #[arg(long)]
    requeue: bool,

    /// Queues the job held, so that it starts only when released
    #[arg(long)]
    hold: bool,

    #[command(flatten)]
    job: JobOptions,
}

pub fn run(options: Options) -> Exit {
    let instance = Instance::locate()?;
    let output = output_pattern(options.output.as_deref(), options.array.is_some())?;
    let (launch, captured) = options.job.launch()?;
    let spec = JobSpec {
        name: options.name.unwrap_or_else(|| default_name(&options.job, &captured)),
        queue: options.queue,
        cores: options.job.cores(),
        limits: options.job.limits(launch.profile),
        array: options.array,
        requeue: options.requeue,
        held: options.hold,
        output,
        launch,
    };
    let mut client = instance.connect_or_start()?;
    let id = submit(&mut client, &spec, &captured)?;
    writeln!(std::io::stdout(), "{id}")?;
    if options.wait { wait::for_all(&instance, client, &[id.into()]) } else { Ok(0) }
}

fn submit(client: &mut Client, spec: &JobSpec, captured: &Captured) -> Result<JobId, Failure> {
    match client.submit(spec, None) {
        Err(ClientError::Refused(Refusal::ContentMissing { .. })) => {}
        other => return Ok(other?),
    }
    let content = captured.content.as_ref().map(Content::read).transpose()?;
    // A module that the controller has was checked when it was first sent.
    if let Some(Err(problem)) = captured.wasm().and(content.as_deref()).map(wasq_wasm::check) {
        return Err(Failure::plain(format_args!("{}: {problem}", spec.launch.command[0])));
    }
    Ok(client.submit(spec, content.as_deref())?)
}

fn default_name(options: &JobOptions, captured: &Captured) -> String {
    let name = Path::new(&options.command[0]).file_name().or(captured.path.file_name());
    let name = name.unwrap_or("job".as_ref()).to_string_lossy();
    name[..name.floor_char_boundary(JobSpec::MAX_NAME_BYTES)].to_owned()
}

/// Checks now what would otherwise cost the job its output when it starts.
fn output_pattern(typed: Option<&Path>, is_array: bool) -> Result<Option<OutputPattern>, Failure> {
    let work_dir = work_dir()?;
    let pattern = match typed {
        None => Some(OutputPattern::default_in(&work_dir, is_array)),
        Some(typed) => OutputPattern::parse(&work_dir.join(typed))
            .map_err(|error| Failure::new(error, "name a file, as in `--output run-%j.out`"))?,
    };
    let Some(pattern) = pattern else { return Ok(None) };
    let named = OsText::from(pattern.folder());
    let folder = pattern.folder().canonicalize().and_then(|folder| {
        rustix::fs::access(&folder, Access::WRITE_OK | Access::EXEC_OK)?;
        Ok(folder)
    });
    let folder = folder.map_err(|error| {
        if error.kind() == std::io::ErrorKind::NotFound {
            let cause = format!("the output folder {named} does not exist");
            Failure::new(cause, format_args!("make it with `mkdir -p {named}`"))
        } else {
            let cause = format!("cannot write to the output folder {named}: {error}");
            Failure::new(cause, "choose another place with --output")
        }
    })?;
    let Some(name) = typed.and_then(Path::file_name) else { return Ok(Some(pattern)) };
    let file = folder.join(name);
    if file.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        let cause =
            format!("{} is a link, a folder or a device, not a plain file", OsText::from(&file));
        return Err(Failure::new(cause, "remove it, or choose another place with --output"));
    }
    if file.exists() && rustix::fs::access(&file, Access::WRITE_OK).is_err() {
        let cause = format!("you may not write to {}", OsText::from(&file));
        return Err(Failure::new(cause, "choose another place with --output"));
    }
    OutputPattern::parse(&file).map_err(Failure::plain)
}
