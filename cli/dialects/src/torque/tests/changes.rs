use std::sync::Arc;
use std::time::Duration;

use wasq_core::{Amendment, Control, Job, Memory, Shape};
use wasq_task::Dialect;

use super::{torque, waiting, words};
use crate::common::Notices;
use crate::torque::Asked;
use crate::torque::change::Qalter;

fn qalter(line: &str, job: &Job) -> Result<Vec<Control>, String> {
    let notices = &mut Notices::default();
    let qalter = Qalter::parse(words(&format!("{line} 1")), notices);
    let qalter = qalter.map_err(|(Asked::Text(text) | Asked::Wrongly(text))| text)?;
    qalter.controls(job, &[], &torque(), notices).map_err(|error| error.detail)
}

#[test]
fn qalter_changes_only_what_it_names() {
    let job = waiting(1, "-l nodes=2:ppn=4,walltime=60,nice=3").job;
    let walltime = Amendment { walltime: Some(Duration::from_secs(90)), ..Amendment::default() };
    assert_eq!(
        qalter("-l walltime=90 -h u", &job).unwrap(),
        [Control::Amend(Box::new(walltime)), Control::Hold]
    );

    let [Control::Amend(memory)] = &qalter("-l pmem=1gb", &job).unwrap()[..] else {
        panic!("one change")
    };
    let group = &memory.resources.as_ref().unwrap().alternatives[0].groups[0];
    assert_eq!(
        (group.shape, group.memory),
        (Shape::nodes_with(2, 4), Some(Memory::PerCore(1 << 30)))
    );
    assert_eq!((memory.walltime, memory.nice), (None, None));
    assert_eq!(memory.labels["resource_list"], "nice=3,nodes=2:ppn=4,pmem=1gb");
}

#[test]
fn qalter_refuses_what_the_job_would_not_get() {
    let job = waiting(1, "-l select=2:ncpus=4:mpiprocs=4").job;
    assert!(qalter("-l select=3:ncpus=8:mpiprocs=4", &job).is_ok());
    for (line, cause) in [
        ("-l select=2:ncpus=4:mpiprocs=2", "fixed at submission"),
        ("-o other.log", "fixed at submission"),
        ("-W umask=077", "fixed at submission"),
        ("", "no change is named"),
    ] {
        assert!(qalter(line, &job).unwrap_err().contains(cause), "{line}");
    }
    let mut other = waiting(1, "").job;
    Arc::make_mut(&mut other).dialect = Dialect::Slurm;
    assert!(qalter("-l mem=1gb", &other).unwrap_err().contains("name its nodes as well"));
}
