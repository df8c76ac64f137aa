//! Grades many students at once.

use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wasq_classroom::{Class, Marked, Results, excerpt};
use wasq_lab::{Judge, Lab, Test};

use super::{Assessment, Grader, files_of};
use crate::failure::Failure;

/// Each has a connection to the controller, and one submission in memory.
const MOST_STUDENTS_AT_ONCE: usize = 256;

impl Grader {
    /// In the order of the class. One thread follows each student from the build to the last test,
    /// and there are more of them than cores, so that a core never waits for its next job.
    pub fn mark_all(&self, lab: &Lab, class: Class) -> Result<Vec<Marked>, Failure> {
        let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len} students, {eta} left");
        let bar = ProgressBar::new(class.len() as u64)
            .with_style(style.expect("the template is fixed").progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        bar.tick();
        let threads =
            (2 * self.queue.cores() as usize + 1).min(class.len()).min(MOST_STUDENTS_AT_ONCE);
        let (waiting, first_failure) =
            (Mutex::new(class.into_iter().enumerate()), Mutex::new(None));
        let next = || wasq_task::lock(&waiting).next();
        let work = || {
            let mut done = Vec::new();
            while let Some((number, submission)) = next() {
                match self.assess(lab, files_of(&submission)) {
                    Ok(Assessment { status, build_log, attempts }) => {
                        let student = submission.student;
                        done.push((number, Marked { student, status, build_log, attempts }));
                        bar.inc(1);
                    }
                    Err(failure) => {
                        wasq_task::lock(&first_failure).get_or_insert(failure);
                        self.queue.cancel_all();
                        break;
                    }
                }
            }
            done
        };
        let mut marked: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let ends = threads.into_iter().map(|thread| thread.join());
            ends.flat_map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        if let Some(failure) = first_failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            return Err(failure);
        }
        marked.sort_by_key(|(number, _)| *number);
        Ok(marked.into_iter().map(|(_, marked)| marked).collect())
    }
}

pub fn results(lab: &Lab, students: Vec<Marked>, notes: Vec<String>) -> Results {
    let is_native = lab.build.is_native();
    let describe = |test: &Test| {
        let comparison = if let Judge::Compare(it) = &test.judge { Some(it) } else { None };
        wasq_classroom::Test {
            name: test.name.clone(),
            group: test.group.clone().map(|group| group.name),
            hidden: test.hidden,
            points: test.points,
            depends_on_load: is_native,
            arguments: test.run.args.clone(),
            ranks: test.run.limits.ranks,
            stdin: excerpt(&test.run.stdin),
            // What a checker is given may be its own secret, and not an output at all.
            expected: comparison.and(test.stdout.as_deref()).map(excerpt),
            comparison: comparison.map_or("by the teacher's checker".into(), |it| it.describe()),
        }
    };
    Results {
        lab: lab.title.clone(),
        toolchain: (!is_native).then(|| wasq_toolchain::VERSION.to_string()),
        tests: lab.tests.iter().map(describe).collect(),
        students,
        notes,
    }
}
