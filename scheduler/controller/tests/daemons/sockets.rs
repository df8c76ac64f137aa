//! Who is let in, and what a bad client can do.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use wasq_protocol::{Answer, Greeting, Refusal, Reply, Request, socket};
use wasq_task::{Home, codec};

use crate::instance::{Instance, start_role};

crate::tests![
    a_second_controller_is_told_of_the_first,
    an_agent_that_cannot_start_is_a_start_up_error,
    a_process_marked_as_strict_is_refused,
    bad_and_stalled_clients_stop_nobody,
    each_mode_opens_only_what_it_must,
];

fn printed_by(role: &str, home: &Home, more: &[&str]) -> String {
    let (mut child, line) = start_role(role, home, more);
    child.wait().unwrap();
    line
}

fn a_second_controller_is_told_of_the_first() {
    let instance = Instance::start();
    let error = printed_by("--as-controller", &instance.home, &["personal"]);
    assert!(error.ends_with(&format!("as process {}", instance.controller.id())), "{error}");
    assert_eq!(instance.client().info().unwrap().controller_pid, instance.controller.id());
}

fn an_agent_that_cannot_start_is_a_start_up_error() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(&folder.path().join("state"));
    std::fs::write(folder.path().join("site.toml"), "").unwrap();
    let error = printed_by("--as-controller", &home, &["without-agent"]);
    assert!(error.starts_with("the node agent did not start: /no/agent: No such file"), "{error}");
    assert!(!home.client_socket().exists());
}

fn a_process_marked_as_strict_is_refused() {
    let instance = Instance::start();
    let error = printed_by("--as-strict-job", &instance.home, &[]);
    assert_eq!(error, Refusal::InsideStrictJob.to_string());
}

fn bad_and_stalled_clients_stop_nobody() {
    let instance = Instance::start();
    let send = |bytes: &[u8]| {
        let mut stream = socket::connect(&instance.home.client_socket()).unwrap();
        codec::read_frame::<Greeting>(&stream).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    let answer = |stream: &UnixStream| codec::read_frame::<Answer>(stream).unwrap().unwrap();
    let _stalled: Vec<_> = (0..8).map(|_| send(b"\0\x10\0\0half")).collect();
    assert!(matches!(answer(&send(b"\xff\xff\xff\xff")), Err(Refusal::BadRequest { .. })));

    let stream = send(b"\0\0\0\x03bad");
    assert!(matches!(answer(&stream), Err(Refusal::BadRequest { .. })));
    let mut no_command = instance.spec("exit", None);
    no_command.payload.launch.command.clear();
    codec::write_frame(&stream, &Request::Submit(Box::new(no_command))).unwrap();
    assert!(matches!(answer(&stream), Err(Refusal::Spec(_))));
    codec::write_frame(&stream, &Request::Info).unwrap();
    assert!(matches!(answer(&stream), Ok(Reply::Info(_))));
}

fn each_mode_opens_only_what_it_must() {
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let personal = Instance::start();
    assert_eq!([mode(&personal.home.state), mode(&personal.home.client_socket())], [0o700, 0o600]);
    if !rustix::process::geteuid().is_root() {
        return wasq_testing::skip("root, for a system instance and a second account");
    }
    assert!(printed_by("--as-stranger", &personal.home, &[]).contains("Permission denied"));

    let system = Instance::start_in_mode("system");
    let inside = [&system.home.state, &system.home.run].map(|top| top.read_dir().unwrap());
    for path in inside.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let open = [system.home.run.clone(), system.home.client_socket()].contains(&path);
        assert_eq!(mode(&path) & 0o077 != 0, open, "{}", path.display());
    }
    let error = printed_by("--as-stranger", &system.home, &[]);
    assert_eq!(error, "only an administrator may stop this instance");
}
