use std::io::Write;
use std::time::Duration;

use clap::Args;
use wasq_core::{JobId, Selector};
use wasq_protocol::{Client, ClientError, Refusal, Stream};

use crate::failure::{Exit, Failure};
use crate::instance::Instance;

const FOLLOW_EVERY: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Options {
    /// Keeps printing until the job has ended
    #[arg(long, short)]
    follow: bool,

    /// Prints its stderr, where that has a file of its own
    #[arg(long, alias = "error", short)]
    errors: bool,

    /// A job, a task as ID_INDEX, or an array, whose tasks are printed in turn
    #[arg(value_name = "ID")]
    job: Selector,
}

struct Reader {
    instance: Instance,
    client: Client,
    follow: bool,
    stream: Stream,
}

pub fn run(options: &Options) -> Exit {
    let instance = Instance::locate()?;
    let stream = if options.errors { Stream::Errors } else { Stream::Output };
    let mut reader =
        Reader { client: instance.connect()?, instance, follow: options.follow, stream };
    // An offset past any file's end asks only whether there is a single file.
    match reader.client.read_log(options.job, stream, i64::MAX.unsigned_abs() / 2) {
        Err(ClientError::Refused(Refusal::TaskNeeded { id, .. })) => reader.print_array(id),
        _ => reader.print(options.job).map(|()| 0),
    }
}

impl Reader {
    fn print(&mut self, job: Selector) -> Result<(), Failure> {
        let mut offset = 0;
        loop {
            let chunk = self
                .instance
                .persist(&mut self.client, |client| client.read_log(job, self.stream, offset))?;
            offset += chunk.bytes.len() as u64;
            let mut stdout = std::io::stdout();
            stdout.write_all(&chunk.bytes).and_then(|()| stdout.flush())?;
            if chunk.bytes.is_empty() {
                if chunk.ended || !self.follow {
                    return Ok(());
                }
                std::thread::sleep(FOLLOW_EVERY);
            }
        }
    }

    /// A task whose file is gone is reported, and does not keep the others from being printed.
    fn print_array(&mut self, id: JobId) -> Exit {
        // Only the names are kept, because an array may have millions of tasks.
        let tasks = self.instance.persist(&mut self.client, |client| {
            let mut tasks = Vec::new();
            client.for_each(&super::jobs::tasks_of(id), |task| {
                let may_start = self.follow && task.status.outcome.is_none();
                if task.status.started_at.is_some() || may_start {
                    tasks.push(task.selector());
                }
            })?;
            Ok(tasks)
        })?;
        let mut code = 0;
        for task in tasks {
            match self.print(task) {
                Err(Failure::ReaderLeft) => return Err(Failure::ReaderLeft),
                Err(failure) => code = failure.show(),
                Ok(()) => {}
            }
        }
        Ok(code)
    }
}
