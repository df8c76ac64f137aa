//! Threads, a channel and a file that is larger than one copy between guest and host.

use std::sync::mpsc;
use std::{fs, thread};

fn main() {
    let (sender, receiver) = mpsc::channel();
    for number in 1..=4u8 {
        let sender = sender.clone();
        thread::spawn(move || {
            // Rust's C library makes a relative path absolute in one buffer for all threads.
            let name = format!("/part-{number}");
            fs::write(&name, vec![number; 1_000_000]).unwrap();
            sender.send(fs::read(&name).unwrap().into_iter().map(u64::from).sum::<u64>()).unwrap();
        });
    }
    drop(sender);
    println!("{}", receiver.iter().sum::<u64>());
}
