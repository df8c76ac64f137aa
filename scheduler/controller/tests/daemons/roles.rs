//! The processes that the tests start.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use wasq_controller::{Mode, SiteChoice};
use wasq_protocol::Client;
use wasq_task::supervision::{Job, Order, Task, Word};
use wasq_task::{Home, OsText, Outcome, codec};

/// Plays the role that the arguments name, if they name one.
pub fn play() -> bool {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let program = std::env::current_exe().unwrap();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--as-controller", home, mode] => {
            let config = wasq_controller::Config {
                home: Home::at(home.as_ref()),
                mode: if mode == "system" { Mode::System } else { Mode::Personal },
                site: Some(SiteChoice::File(Path::new(home).with_file_name("site.toml").into())),
                listen: wasq_controller::Listen::AsBefore,
                web: None,
                serve_web: |_, _| Err(std::io::ErrorKind::Unsupported.into()),
                agent_program: if mode == "without-agent" { "/no/agent".into() } else { program },
                agent_args: vec!["--as-agent".into(), home.into()],
            };
            if let Err(error) = wasq_controller::run(config, || println!("ready")) {
                println!("{error}");
            }
        }
        ["--as-agent", home] => wasq_agent::run(wasq_agent::Config {
            home: Home::at(home.as_ref()),
            supervisor_program: program,
            supervisor_args: vec!["--as-supervisor".into()],
            memory_bytes: 8 << 30,
            after_crash: || {},
            abilities: wasq_agent::Abilities::default(),
            remote: None,
        })
        .unwrap(),
        ["--as-supervisor"] => supervise(),
        ["--as-strict-job", home] => {
            setrlimit(Resource::Locks, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
            println!("{}", Client::connect(&Home::at(home.as_ref())).unwrap_err());
        }
        ["--as-stranger", home] => {
            nix::unistd::setuid(54321.into()).unwrap();
            let result = Client::connect(&Home::at(home.as_ref())).and_then(Client::shutdown);
            println!("{}", result.unwrap_err());
        }
        _ => return false,
    }
    true
}

fn supervise() {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    let (sender, orders) = mpsc::channel();
    let reader = socket.try_clone().unwrap();
    std::thread::spawn(move || {
        while let Ok(Some(order)) = codec::read_frame(&reader) {
            sender.send(order).unwrap();
        }
    });
    let Ok(Order::Adopt(job)) = orders.recv() else { return };
    for order in &orders {
        if let Order::Run(task) = order
            && let Some(outcome) = run(&job, &task, &orders)
        {
            let _ = codec::write_frame(&socket, &Word::Ended(outcome));
        }
    }
}

/// The job's argument is `block` or `crash`, for every task, or followed by `@` and one index.
fn run(job: &Job, task: &Task, orders: &Receiver<Order>) -> Option<Outcome> {
    let variable = |name: &str| task.env.get(&name.into()).map(OsText::to_string);
    let (id, folder) = (variable("WASQ_JOB_ID").unwrap(), job.launch.work_dir.as_path());
    if let Some(path) = &task.output {
        let mut options = File::options();
        options.create(true).write(true).append(task.append).truncate(!task.append);
        let arguments: String = task.arguments.iter().map(|word| format!(" {word}")).collect();
        let line = format!("{id} on {}{arguments}\n", variable("WASQ_NODE").unwrap());
        options.open(path.as_path()).unwrap().write_all(line.as_bytes()).unwrap();
    }
    append(&folder.join("starts"), &format!("{id} {}\n", std::process::id()));

    let argument = job.launch.command[0].to_string();
    let suffix = format!("@{}", variable("WASQ_ARRAY_INDEX").unwrap_or_default());
    match argument.strip_suffix(&suffix).unwrap_or(&argument) {
        "crash" => std::process::exit(70),
        "block" => {
            while !folder.join("go").exists() {
                match orders.recv_timeout(Duration::from_millis(5)) {
                    Ok(Order::Stop { verdict, message }) => {
                        return Some(Outcome::new(verdict, message));
                    }
                    Ok(other) => append(&folder.join("orders"), &format!("{other:?}\n")),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return None,
                }
            }
        }
        _ => {}
    }
    Some(Outcome::exited(0))
}

fn append(path: &Path, line: &str) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(line.as_bytes()).unwrap();
}
