//! OAR's commands on the real binary. The sites' guides are walked through in the files of `oar/`.

mod campaign;
mod course;
mod jobs;
mod lab;
mod saved_files;

use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{
    Finished, Terminal, World, example, has_c_toolchain, has_command, has_namespaces, needs,
    project, until,
};

/// What a job runs to stay until the test lets it go.
const WAIT_FOR_GO: &str = "until [ -e go ]; do sleep .05; done";

/// A user at the front end of a practice site, with the commands on the PATH and an empty home.
struct FrontEnd(World);

impl Deref for FrontEnd {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl FrontEnd {
    fn of(site: &str) -> Self {
        let front = Self::without_site();
        front.wasq(&["up", "--practice", site]).ok();
        front
    }

    fn without_site() -> Self {
        let world = World::new();
        world.wasq(&["shims", world.root.to_str().unwrap()]).ok();
        world.folder("../home");
        Self(world)
    }

    fn typed(&self, line: &str) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", line]).env("HOME", self.root.join("home"));
        // As under cron, which is the harder case.
        command.env_remove("SHELL");
        command
    }

    fn sh(&self, line: &str) -> Finished {
        self.typed(line).output().unwrap().into()
    }

    fn terminal(&self, line: &str) -> Terminal {
        Terminal::start(&mut self.typed(&format!("exec {line}")))
    }

    /// Submits, and returns the id of each job.
    #[track_caller]
    fn oarsub_all(&self, arguments: &str) -> Vec<String> {
        ids(&self.sh(&format!("oarsub {arguments}")).ok())
    }

    #[track_caller]
    fn oarsub(&self, arguments: &str) -> String {
        let [id] = self.oarsub_all(arguments).try_into().unwrap();
        id
    }

    /// Submits a job with no name, waits for it to succeed, and returns its stdout.
    #[track_caller]
    fn output_of(&self, arguments: &str) -> String {
        let id = self.oarsub(arguments);
        self.completes(&id);
        self.read(&format!("OAR.{id}.stdout"))
    }

    /// An array's first id waits for all of it.
    #[track_caller]
    fn completes(&self, id: &str) {
        let waited = self.wasq(&["wait", id]);
        assert_eq!(waited.code, Some(0), "{waited:#?} {:#?}", self.sh("tail ./*.std*"));
    }

    fn state_of(&self, id: &str) -> String {
        let line = self.wasq(&["oarstat", "-s", "-j", id]).ok();
        line.strip_prefix(&format!("{id}: ")).expect(&line).trim_end().to_owned()
    }

    fn await_state(&self, id: &str, state: &str) {
        until(&format!("job {id} is {state}"), || self.state_of(id) == state);
    }

    /// One field of `oarstat -f`.
    #[track_caller]
    fn field(&self, id: &str, name: &str) -> String {
        let (full, start) = (self.wasq(&["oarstat", "-fj", id]).ok(), format!("    {name} = "));
        full.lines().find_map(|line| line.strip_prefix(&start)).expect(&full).to_owned()
    }

    fn script(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.write(name, text);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn add_script(&self, name: &str) {
        self.script(name, std::fs::read(example("oar").join(name)).unwrap());
    }

    /// Builds an example with `compiler`, which may have flags.
    #[track_caller]
    fn build(&self, compiler: &str, source: &str, program: &str) {
        self.shell(&format!(
            "rm -f {program}; {compiler} '{}' -o {program}",
            example(source).display()
        ))
        .ok();
    }
}

fn ids(stdout: &str) -> Vec<String> {
    stdout.lines().filter_map(|line| line.strip_prefix("OAR_JOB_ID=")).map(str::to_owned).collect()
}

fn has_compilers() -> bool {
    has_namespaces() && has_c_toolchain() && has_command("gcc")
}

#[test]
fn a_job_shows_and_is_removed_in_every_dialect() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    let id = front.oarsub("-n from_oar -l nodes=2 'sleep 1000'");
    front.await_state(&id, "Running");
    assert_eq!(front.sh("squeue -h -o '%i %j %T %D'").ok(), format!("{id} from_oar RUNNING 2\n"));
    front.sh(&format!("qdel {id}")).ok();
    front.await_state(&id, "Error");

    let slurm = front.sh("sbatch --parsable -H -J from_slurm -a 0-1 -n 3 --wrap true").ok();
    let first: u64 = slurm.trim().parse().unwrap();
    front.sh("echo true | qsub -h -N from_torque -l nodes=2:ppn=4").ok();
    let listing = front.sh("oarstat").ok();
    let shown: Vec<_> = listing.lines().filter_map(|line| line.split_once(" R=")).collect();
    let [slurm, torque] = ["3,W=2:0:0,J=B,N=from_slurm", "8,W=2:0:0,J=B,N=from_torque"];
    assert_eq!(shown.iter().map(|line| line.1).collect::<Vec<_>>(), [slurm, slurm, torque]);
    let wanted = front.field(&(first + 2).to_string(), "wanted_resources");
    assert!(wanted.contains("/network_address=2/resource_id=4,"), "{wanted}");
    front.sh(&format!("oardel {first} {}", first + 2)).ok();
    assert_eq!(front.sh("squeue -h -r -o %i").ok(), format!("{first}_1\n"));
}

#[test]
fn dask_finishes_a_computation() {
    let python = std::env::var("WASQ_TEST_PYTHON").unwrap_or_default();
    needs!(has_namespaces() && !python.is_empty(), "WASQ_TEST_PYTHON with dask-jobqueue");
    let front = FrontEnd::of("oar-lab");
    let script = project().join("tests/clients/dask_sum.py");
    let result = front.sh(&format!("'{python}' '{}' OARCluster default", script.display())).ok();
    assert_eq!(result, "sum 328350\njobs 1 2\n");
    until("its workers have gone", || front.sh("oarstat").ok().is_empty());
}
