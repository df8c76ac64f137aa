//! One account takes all that it can of the controller, while another works.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use wasq_core::JobId;
use wasq_protocol::{Answer, Greeting, Refusal, Request, socket};
use wasq_task::{Account, Home, codec};

use super::EMPTY_PROGRAM;
use crate::support::{ALICE, BOB, Caller, Finished, World, is_root, needs, until};

fn connect_as_alice(world: &World) -> Result<UnixStream, Refusal> {
    let path = Home::at(&world.state()).client_socket();
    let alice = Account { uid: ALICE, gid: ALICE };
    let stream = wasq_controller::as_account(alice, || socket::connect(&path)).unwrap();
    let greeting: Greeting = codec::read_frame(&stream).unwrap().unwrap();
    greeting.refusal.map_or(Ok(stream), Err)
}

/// With few descriptors, so that a test can use up an account's share.
fn system() -> (World, Caller, Caller) {
    let world = World::new();
    world.shell("prlimit --nofile=512 wasq up").ok();
    let (alice, bob) = (world.account(ALICE), world.account(BOB));
    for caller in [&alice, &bob] {
        caller.write("a.wat", EMPTY_PROGRAM);
    }
    (world, alice, bob)
}

#[test]
fn an_account_that_holds_all_its_connections_keeps_no_other_out() {
    needs!(is_root(), "root");
    let (world, alice, bob) = system();
    let mut questions = Vec::new();
    (0..2000).for_each(|_| codec::write_frame(&mut questions, &Request::Nodes).unwrap());
    let mut held: Vec<_> = std::iter::from_fn(|| connect_as_alice(&world).ok()).collect();
    // Half ask without reading, and half stall in a large request.
    for (number, stream) in held.iter_mut().enumerate() {
        stream.write_all(if number % 2 == 0 { &questions[..] } else { b"\0\x3f\0\0half" }).unwrap();
    }
    bob.submit("--wait a.wat");
    assert!(held.len() > 64);
    // Those that stall are dropped in time, so their places may have to be taken again.
    until("one more is refused", || {
        held.extend(std::iter::from_fn(|| connect_as_alice(&world).ok()));
        alice.line("jobs").stderr.contains("open connections to the controller is reached")
    });
}

#[test]
fn only_so_many_answers_are_held_for_readers_that_stall() {
    needs!(is_root(), "root");
    let (world, alice, bob) = system();
    // More than a socket holds.
    let arguments = format!("{} ", "x".repeat(100_000)).repeat(10);
    let id = alice.submit(&format!("--hold a.wat {arguments}"));
    let stall = |_| {
        let mut stream = connect_as_alice(&world).unwrap();
        codec::write_frame(&stream, &Request::Show(JobId(id.parse().unwrap()).into())).unwrap();
        stream.read_exact(&mut [0; 4]).unwrap();
        stream
    };
    let mut stalled: Vec<_> = (0..32).map(stall).collect();
    for asking in [alice.spawn(&["show", &id]), alice.spawn(&["jobs"])] {
        let asked = Finished::from(asking.wait_with_output().unwrap());
        asked.exits(125).says("32 of your commands are not reading");
    }
    alice.wasq(&["cancel", &alice.submit("--hold a.wat")]).ok();
    assert_eq!(bob.show(&id)["state"], "held");
    stalled.pop();
    assert_eq!(alice.show(&id)["state"], "held");
}

#[test]
fn a_request_that_is_nested_without_end_is_refused() {
    needs!(is_root(), "root");
    let (world, _, bob) = system();
    // A field that is not known is skipped, and this one is a list in a list, a million deep.
    let body = [&b"\x81\xa6Upload\x81\xa1x"[..], &vec![0x91; 1_000_000]].concat();
    let mut stream = connect_as_alice(&world).unwrap();
    stream.write_all(&u32::try_from(body.len()).unwrap().to_be_bytes()).unwrap();
    stream.write_all(&body).unwrap();
    let answer: Answer = codec::read_frame(&stream).unwrap().unwrap();
    assert!(matches!(&answer, Err(Refusal::BadRequest { cause }) if cause.contains("depth")));
    bob.submit("--wait a.wat");
}
