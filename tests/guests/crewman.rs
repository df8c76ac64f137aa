//! One of several ranks, with no MPI: it does what its arguments say, and names its node.

use std::io::Write;

fn main() {
    let node = std::env::var("WASQ_NODE").unwrap();
    for argument in std::env::args().skip(1) {
        let (errand, value) = argument.split_once(':').unwrap_or((&argument, ""));
        match errand {
            "lines" => {
                for line in 0..value.parse().unwrap() {
                    // In two writes, which only a reader that waits for the line's end keeps whole.
                    print!("{node} {line} ");
                    std::io::stdout().flush().unwrap();
                    println!("{}", "x".repeat(1000));
                }
            }
            "complain" => eprintln!("{node} complains"),
            "count" => (0..value.parse().unwrap()).for_each(|it: u64| _ = std::hint::black_box(it)),
            "babble" if value == node => loop {
                println!("{node}");
            },
            "fail" if value == node => std::process::exit(3),
            "wait" => std::thread::sleep(std::time::Duration::from_secs(600)),
            _ => {}
        }
    }
}
