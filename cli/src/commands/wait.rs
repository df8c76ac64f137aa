use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wasq_core::Selector;
use wasq_protocol::{Client, JobView};
use wasq_task::Verdict;

use crate::failure::{Exit, REFUSED, exit_code};
use crate::instance::Instance;
use crate::text::task_counts;

#[derive(Args)]
pub struct Options {
    /// Jobs, arrays, or tasks as ID_INDEX
    #[arg(value_name = "ID", required = true)]
    jobs: Vec<Selector>,
}

pub fn run(options: &Options) -> Exit {
    let instance = Instance::locate()?;
    let mut client = instance.connect()?;
    // A wrong id is reported now, not once the jobs before it have ended.
    for &job in &options.jobs[1..] {
        client.show(job)?;
    }
    for_all(&instance, client, &options.jobs)
}

/// Waits for each of `jobs`, and gives the exit code of the first that ended badly.
pub fn for_all(instance: &Instance, mut client: Client, jobs: &[Selector]) -> Exit {
    let mut first_bad = None;
    for &job in jobs {
        let mut bar = None;
        let view = instance
            .persist(&mut client, |client| client.wait(job, |view| draw(&mut bar, view)))?;
        if bar.is_some() {
            draw(&mut bar, &view);
        }
        drop(bar);
        let Some(outcome) = view.status.outcome else { return Ok(REFUSED) };
        if outcome.verdict != Verdict::Completed {
            say!("wasq: job {job}: {}: {}", outcome.verdict, outcome.message);
            first_bad.get_or_insert(exit_code(&outcome));
        }
    }
    Ok(first_bad.unwrap_or(0))
}

/// Shows an array's progress. The bar draws itself only on a terminal.
fn draw(bar: &mut Option<ProgressBar>, view: &JobView) {
    let Some(tasks) = &view.status.tasks else { return };
    let bar = bar.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("job {prefix} [{bar:24}] {pos}/{len} {wide_msg}");
        ProgressBar::new(tasks.total.into())
            .with_style(style.expect("the template is fixed").progress_chars("=> "))
            .with_prefix(view.id().to_string())
            .with_finish(ProgressFinish::Abandon)
    });
    bar.set_position(tasks.ended.into());
    bar.set_message(task_counts(tasks));
}
