//! Pilots. The site is a second instance, reached through its shims of each dialect.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{
    ALICE, Caller, Finished, Target, World, eventually, has_namespaces, is_root, needs, until,
};

const NO_CORES: &str = "[local_node]\ncores = 0\n";
const CLUSTER: &str = "[[nodes]]\nnames = \"c1\"\ncores = 8\nmemory = \"64G\"\n";

/// An instance with no cores of its own, and the cluster at which it can have some.
struct Pair {
    lab: World,
    site: World,
}

impl Pair {
    /// The site starts no job until it is [opened](Self::open).
    fn new() -> Self {
        let (lab, site) = (World::ordinary(), World::ordinary());
        site.write("site.toml", CLUSTER);
        site.line("up --config site.toml").ok();
        site.line("drain c1").ok();
        site.line("shims bin").ok();
        lab.write("site.toml", NO_CORES);
        lab.line("up --config site.toml --listen 127.0.0.1:0").ok();
        lab.add_example("hello.wat");
        // A PBS job starts there.
        lab.folder(&format!("../home-{ALICE}"));
        Self { lab, site }
    }

    fn open(&self) {
        self.site.line("undrain c1").ok();
    }

    fn scratch(&self) -> PathBuf {
        self.lab.root.join("scratch")
    }

    /// `wasq pilot add`, for this site.
    fn add(&self, system: &str, options: &str) -> Finished {
        self.lab.line(&format!(
            "pilot add {system} --commands {} --env WASQ_HOME={} --scratch {} --memory 4G {options}",
            self.site.work.join("bin").display(),
            self.site.state().display(),
            self.scratch().display()
        ))
    }

    /// The site's jobs that have not ended.
    fn site_jobs(&self) -> Vec<Value> {
        items(self.site.line("jobs --json").json())
    }

    fn await_queued(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} pilots are queued"), || {
            let (pilots, jobs) = (pilots(&self.lab), self.site_jobs());
            let is_queued = |pilot: &Value| pilot["state"] == "queued" && pilot["job"].is_string();
            (pilots.len() == count && jobs.len() == count && pilots.iter().all(is_queued))
                .then_some(pilots)
        })
    }

    /// No pilot is left: at the site, among the nodes and tokens, or on any disk.
    fn await_all_gone(&self) {
        self.await_queued(0);
        assert_eq!(items(self.lab.line("nodes --json").json()), [Value::Null; 0]);
        let members = self.lab.line("node list --json").json();
        assert_eq!(
            (&members["nodes"], &members["tokens"]),
            (&Value::Array(vec![]), &Value::Array(vec![]))
        );
        assert_eq!(files(&self.scratch()), [""; 0]);
        assert!(files(&folder(&self.lab)).iter().all(|name| !name.starts_with("pilot-")));
    }
}

fn items(list: Value) -> Vec<Value> {
    serde_json::from_value(list).unwrap()
}

fn pool(lab: &Caller) -> Value {
    lab.line("pilot list --json").json()[0].clone()
}

fn pilots(lab: &Caller) -> Vec<Value> {
    items(pool(lab)["pilots"].clone())
}

fn folder(lab: &Caller) -> PathBuf {
    pool(lab)["folder"].as_str().unwrap().into()
}

fn files(folder: &Path) -> Vec<String> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.map(|file| file.file_name().into_string().unwrap()).collect()
}

fn await_error(lab: &Caller, words: &str) -> Value {
    eventually(&format!("the pool's error holds {words:?}"), || {
        Some(pool(lab)).filter(|pool| pool["error"].as_str().is_some_and(|it| it.contains(words)))
    })
}

fn pilots_come_for_the_work_and_go_after_it(system: &str, options: &str) {
    needs!(has_namespaces(), "namespaces");
    let pair = Pair::new();
    let Pair { lab, site } = &pair;
    let added = pair.add(system, &format!("--max 2 --idle 2s --walltime 3h {options}"));
    assert_eq!(added.ok(), format!("{system}\n"));
    let array = lab.submit("--array 1-6 --requeue hello.wat");
    let queued = pair.await_queued(2);
    for job in pair.site_jobs() {
        assert_eq!((&job["cores"], &job["limits"]["wall_seconds"]), (&1.into(), &10_800.0.into()));
        assert_eq!(job["project"], "physics");
    }

    lab.crash_controller();
    assert_eq!(pilots(lab), queued);
    pair.open();
    lab.wasq(&["wait", &array]).ok();
    let task = format!("{array}_6");
    assert_eq!(lab.wasq(&["logs", &task]).ok(), "Hello from wasm!\n");
    let node = lab.show(&task)["nodes"][0].clone();
    assert!(queued.iter().any(|pilot| pilot["node"] == node), "{node}");

    pair.await_all_gone();
    let verdicts = items(site.line("jobs --all --json").json());
    assert!(verdicts.iter().any(|job| job["outcome"]["verdict"] == "completed"), "{verdicts:?}");
    assert!(files(&folder(lab)).contains(&"last.log".into()));
}

#[test]
fn slurm_runs_pilots() {
    pilots_come_for_the_work_and_go_after_it("slurm", "-- --account=physics");
}

#[test]
fn oar_runs_pilots_to_which_files_are_shipped() {
    pilots_come_for_the_work_and_go_after_it("oar", "--no-shared-fs -- --project physics");
}

#[test]
fn pbs_runs_pilots() {
    pilots_come_for_the_work_and_go_after_it("pbs", "-- -A physics");
}

#[test]
fn only_work_that_a_pilot_could_do_keeps_one_queued() {
    let pair = Pair::new();
    let lab = &pair.lab;
    pair.add("slurm", "--max 3 --idle 1s --walltime 1h").says("no pilot will take it").ok();
    pair.add("slurm", "").refused("already");
    let too_long = lab.submit("--time 2h hello.wat");
    lab.line("submit --time 1m -c 2 hello.wat").exits(125);
    let held = lab.submit("--hold --time 1m hello.wat");
    let waiting = lab.submit("--time 1m hello.wat");
    pair.await_queued(1);
    assert!(lab.wasq(&["why", &waiting]).ok().contains("pilot"));
    lab.wasq(&["cancel", &waiting]).ok();
    pair.await_all_gone();
    assert_eq!(pool(lab)["submitted"], 1);
    assert!(lab.show(&too_long)["reason"].as_str().unwrap().contains("too long"));

    lab.wasq(&["release", &held]).ok();
    pair.await_queued(1);
    lab.line("pilot pause slurm").ok();
    pair.await_all_gone();
    assert_eq!((&pool(lab)["state"], &pool(lab)["wanted"]), (&"paused".into(), &1.into()));
    lab.line("pilot resume slurm").ok();
    pair.await_queued(1);

    lab.line("down").ok();
    assert_eq!(pair.site_jobs(), [Value::Null; 0]);
    lab.line("up --listen 127.0.0.1:0").ok();
    pair.await_queued(1);
    let folder = folder(lab);
    lab.line("pilot remove slurm").ok();
    assert_eq!((pair.site_jobs(), pool(lab), folder.exists()), (vec![], Value::Null, false));
    lab.line("pilot pause slurm").refused("no pool named");
    lab.line("submit --time 1m hello.wat").exits(125);
}

#[test]
fn a_pilot_keeps_its_token_secret_and_takes_no_job_that_would_outlast_it() {
    needs!(has_namespaces(), "namespaces");
    let pair = Pair::new();
    let Pair { lab, site } = &pair;
    let probe = lab.guest("probe", Target::Module);
    // The site gives less time than the pool has asked for.
    pair.add("slurm", "--max 1 --idle 1h --walltime 10h -- --time=60").ok();
    let long = lab.submit("--time 2h hello.wat");
    let job = pair.await_queued(1)[0]["job"].as_str().unwrap().to_owned();
    let file = folder(lab).join("pilot-1.token");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    let token = fs::read_to_string(file).unwrap();

    pair.open();
    let short = lab.submit(&format!("--time 30m {probe} sleep"));
    until("the short job runs", || lab.show(&short)["state"] == "running");
    assert_eq!(lab.show(&long)["state"], "pending");
    assert_eq!((lab.processes("node join").len(), lab.processes(&token).len()), (1, 0));
    let script = fs::read_to_string(folder(lab).join("pilot-1.sh")).unwrap();
    assert!(!script.contains(&token) && !site.show(&job).to_string().contains(&token));

    lab.line("pilot remove slurm").refused("a job is running on slurm-1");
    lab.line("pilot remove --force slurm").ok();
    assert_eq!(lab.outcome(&short)["verdict"], "node_lost");
    until("the site's job has ended", || pair.site_jobs().is_empty());
    assert_eq!((files(&pair.scratch()), lab.processes("node join")), (vec![], vec![]));
}

#[test]
fn a_failure_is_shown_with_its_cause_and_slows_the_pool() {
    needs!(has_namespaces(), "namespaces");
    let pair = Pair::new();
    let lab = &pair.lab;
    pair.open();
    pair.add("slurm", "-- --partition=nowhere").ok();
    lab.submit("hello.wat");
    let failing = await_error(lab, "sbatch failed: sbatch: error:");
    assert_eq!((&failing["state"], &failing["submitted"]), (&"failing".into(), &0.into()));
    assert!(lab.line("pilot list").ok().contains("partition"));
    lab.line("pilot remove slurm").ok();

    pair.add("pbs", "--program /no/such/wasq").ok();
    await_error(lab, "/no/such/wasq: ");
    assert!(fs::read_to_string(folder(lab).join("failed.log")).unwrap().contains("/no/such/wasq"));
    lab.line("pilot pause pbs").ok();
    pair.await_all_gone();
}

#[test]
fn a_pool_never_submits_to_its_own_instance() {
    let lab = World::ordinary();
    lab.line("shims shims").ok();
    let sites = lab.folder("sites");
    for name in ["sbatch", "squeue", "scancel"] {
        let command = lab.write(&format!("sites/{name}"), "#!/bin/sh\nexit 1\n");
        fs::set_permissions(command, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let add = |path: &str, options: &str| {
        lab.shell(&format!("PATH={path} ../wasq pilot add slurm {options}"))
    };
    add("/nowhere", "").refused("there is no sbatch on the PATH");
    add("$PWD/shims", "").refused("the only sbatch on the PATH is wasq's own");
    add("/nowhere", "--commands shims --env WASQ_HOME").refused("would queue the pilots here");
    add("$PWD/sites", "").refused("listens on no address");

    lab.line("down").ok();
    lab.line("up --listen 127.0.0.1:0").ok();
    add("$PWD/shims:$PWD/sites", "").ok();
    assert_eq!(pool(&lab)["command"], sites.join("sbatch").to_str().unwrap());
}

#[test]
fn a_system_instance_calls_the_site_as_the_administrator_who_made_the_pool() {
    needs!(is_root(), "root");
    let nobody = nix::unistd::User::from_name("nobody").unwrap().unwrap();
    let group = nix::unistd::Group::from_gid(nobody.gid).unwrap().unwrap();
    let world = World::new();
    world.write("site.toml", format!("admin_group = \"{}\"\n{NO_CORES}", group.name));
    world.line("up --config site.toml --listen 127.0.0.1:0").ok();
    let (uid, alice) = (nobody.uid.as_raw(), world.account(ALICE));
    let administrator = world.account(uid);
    for name in ["oarsub", "oarstat", "oardel"] {
        let command =
            administrator.write(name, "#!/bin/sh -p\necho $(grep Uid /proc/$$/status); exit 1\n");
        fs::set_permissions(command, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let add = format!(
        "pilot add oar --env SECRET=x --commands {} --folder",
        administrator.work.display()
    );
    alice.line(&format!("{add} .")).refused("only an administrator");
    administrator.line(&format!("{add} {}", world.work.display())).refused("Permission denied");
    administrator.line(&format!("{add} .")).ok();
    alice.line("pilot pause oar").refused("only an administrator");

    alice.add_example("hello.wat");
    alice.submit("hello.wat");
    await_error(&alice, &format!("oarsub failed: Uid: {uid} {uid} {uid} {uid}"));
}
