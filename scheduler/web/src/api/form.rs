//! A submission as it arrives: a multipart form, and the job that it describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Component, Path, PathBuf};

use axum::body::Bytes;
use axum::extract::Multipart;
use axum::extract::multipart::MultipartError;
use axum::http::StatusCode;
use serde::Deserialize;
use wasq_core::{
    Chunk, Condition, Group, JobId, JobRequest, JobSpec, Memory, OutputPattern, Payload,
    RequestedLimits, Requeue, Resources, Shape,
};
use wasq_task::supervision::Errors;
use wasq_task::units::{parse_size, parse_time};
use wasq_task::{ContentHash, Launch, Program, Ranks, Repeat, printable};

use crate::{Problem, guard};

const MAX_INPUTS: usize = 1000;
const MAX_PATH_BYTES: usize = 255;
/// The file in the working folder that the part `stdin` becomes.
const STDIN_FILE: &str = "wasq.in";
const TRACE_FILE: &str = "wasq-trace.json";
/// What the names of the log files and of the timeline start with.
const OWN_PREFIX: &str = "wasq-";

/// The options of `wasq submit` that make sense far from the user's files, under the same names.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    name: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    ranks: Option<u32>,
    cores: Option<u32>,
    time: Option<String>,
    mem: Option<String>,
    disk: Option<String>,
    fuel: Option<u64>,
    queue: Option<String>,
    project: Option<String>,
    array: Option<String>,
    r#where: Option<String>,
    after_ok: Vec<JobId>,
    hold: bool,
    requeue: bool,
    reproducible: bool,
    seed: Option<u64>,
    separate_errors: bool,
    trace: bool,
}

pub struct Form {
    options: Options,
    program_name: String,
    pub program: Bytes,
    has_stdin: bool,
    /// By their paths in the working folder.
    pub files: BTreeMap<PathBuf, Bytes>,
}

fn bad(cause: impl Display) -> Problem {
    Problem::bad_request(printable(&format!("{:.500}", cause.to_string())))
}

/// A path that stays inside the working folder.
pub fn inner_path(text: &str) -> Result<PathBuf, Problem> {
    let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
    let is_plain = parts.clone().all(|part| matches!(part, Component::Normal(_)));
    Some(parts.collect::<PathBuf>())
        .filter(|path| is_plain && path.file_name().is_some() && !text.contains('\0'))
        .ok_or_else(|| bad(format_args!("'{text:.100}' is not a path inside the job's folder")))
}

fn field<T, E: Display>(
    name: &str,
    text: Option<&str>,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Problem> {
    text.map(parse).transpose().map_err(|cause| bad(format_args!("`{name}`: {cause}")))
}

impl Form {
    pub async fn read(mut parts: Multipart, most_bytes: u64) -> Result<Self, Problem> {
        let broken = |error: MultipartError| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => guard::too_large(most_bytes),
            _ => bad(format_args!("the form is malformed: {}", error.body_text())),
        };
        let (mut options, mut program, mut files) = (Options::default(), None, BTreeMap::new());
        let mut seen = BTreeSet::new();
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            let file_name = part.file_name().map(str::to_owned);
            let bytes = part.bytes().await.map_err(broken)?;
            if name != "input" && !seen.insert(name.clone()) {
                return Err(bad(format_args!("the form has two parts named `{name}`")));
            }
            match &*name {
                "job" => {
                    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
                    options = serde_json::from_slice(text)
                        .map_err(|cause| bad(format_args!("the part `job`: {cause}")))?;
                }
                "program" => program = Some((file_name, bytes)),
                "stdin" => add_file(&mut files, STDIN_FILE, bytes)?,
                "input" => {
                    let path = file_name.ok_or_else(|| bad("an `input` needs a file name"))?;
                    add_file(&mut files, &path, bytes)?;
                }
                _ => {
                    let known = "the parts are `program`, `job`, `stdin` and `input`";
                    return Err(bad(format_args!(
                        "the form has a part named `{name:.40}`; {known}"
                    )));
                }
            }
        }
        let (typed, program) = program.ok_or_else(|| bad("the form has no part `program`"))?;
        let name = typed.as_deref().and_then(|typed| Path::new(typed).file_name()?.to_str());
        let program_name = name.unwrap_or("job.wasm").to_owned();
        Ok(Self { options, program_name, program, has_stdin: seen.contains("stdin"), files })
    }

    /// A `strict` job that has `folder` and nothing else.
    pub fn spec(&self, module: ContentHash, folder: &Path) -> Result<JobSpec, Problem> {
        let options = &self.options;
        let (count, cores_each) = (options.ranks.unwrap_or(1), options.cores.unwrap_or(1));
        let ranks = Ranks { count, cores_each, ..Ranks::default() };
        let request = self.request(ranks)?;
        if options.trace && request.array.is_some() {
            return Err(bad("a timeline is of one run, and this is an array"));
        }
        let is_reproducible = options.reproducible || options.seed.is_some();
        // A run is kept under its folder's path, and no later job will have this one.
        let repeat = Repeat { seed: options.seed.unwrap_or(0), cache: false, ..Repeat::default() };
        let launch = Launch {
            command: [&self.program_name]
                .into_iter()
                .chain(&options.args)
                .map(Into::into)
                .collect(),
            env: options.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            ranks,
            umask: 0o077,
            trace: options.trace.then(|| folder.join(TRACE_FILE).into()),
            repeat: is_reproducible.then(|| Box::new(repeat)),
            inputs: Vec::from_iter((!self.files.is_empty()).then(|| folder.into())),
            ..Launch::new(Program::Wasm(module), folder.join(&self.program_name), folder)
        };
        let here = PathBuf::from(OutputPattern::literal(folder.as_os_str()));
        let file = |name: &str| OutputPattern::parse(&here.join(name)).map_err(Problem::internal);
        let stem = if request.array.is_some() { "wasq-%A_%a" } else { "wasq-%j" };
        let errors = file(&format!("{stem}.err"))?.filter(|_| options.separate_errors);
        let payload = Payload {
            input: file(STDIN_FILE)?.filter(|_| self.has_stdin),
            output: file(&format!("{stem}.out"))?,
            errors: errors.map_or(Errors::WithOutput, Errors::To),
            ..Payload::new(launch)
        };
        Ok(JobSpec { request, payload })
    }

    fn request(&self, ranks: Ranks) -> Result<JobRequest, Problem> {
        let options = &self.options;
        let (each, spread) = (Chunk::Cores(ranks.cores_each), Default::default());
        let group = Group {
            memory: field("mem", options.mem.as_deref(), parse_size)?.map(Memory::Total),
            ..Shape::Chunks { count: ranks.count, each, spread }.into()
        };
        let filter = field("where", options.r#where.as_deref(), str::parse)?;
        let mut request = JobRequest {
            name: options.name.as_ref().unwrap_or(&self.program_name).clone(),
            queues: options.queue.iter().cloned().collect(),
            project: options.project.clone(),
            resources: Resources { filter, ..group.into() },
            limits: RequestedLimits {
                walltime: field("time", options.time.as_deref(), parse_time)?,
                fuel: options.fuel,
                disk_bytes: field("disk", options.disk.as_deref(), parse_size)?,
                processes: None,
            },
            array: field("array", options.array.as_deref(), str::parse)?,
            requeue: if options.requeue { Requeue::SameId } else { Requeue::Never },
            held: options.hold,
            ..JobRequest::default()
        };
        let conditions = options.after_ok.iter().map(|&id| Condition::Ok(id.into()));
        request.dependencies.conditions = conditions.collect();
        Ok(request)
    }
}

fn add_file(files: &mut BTreeMap<PathBuf, Bytes>, name: &str, bytes: Bytes) -> Result<(), Problem> {
    if files.len() >= MAX_INPUTS || name.len() > MAX_PATH_BYTES {
        let limits = format!("{MAX_INPUTS} files, each with a path of {MAX_PATH_BYTES} bytes");
        return Err(bad(format_args!("a job may come with at most {limits}")));
    }
    let path = inner_path(name)?;
    if path.to_string_lossy().starts_with(OWN_PREFIX) {
        return Err(bad(format_args!(
            "the input '{name}' starts with {OWN_PREFIX}, as the logs do"
        )));
    }
    // Paths sort by their parts, so what lies under this one would come right after it.
    let holds_file =
        files.range(path.clone()..).next().is_some_and(|(it, _)| it.starts_with(&path));
    if holds_file || path.ancestors().any(|folder| files.contains_key(folder)) {
        return Err(bad(format_args!("the input '{name}' clashes with another")));
    }
    files.insert(path, bytes);
    Ok(())
}
