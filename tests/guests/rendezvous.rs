//! Makes `started` in the folder that it is given and waits for `go` there. Then it writes its array
//! index to `result` in the working folder.

use std::path::PathBuf;
use std::{env, fs, io, thread, time};

fn main() -> io::Result<()> {
    let meeting = PathBuf::from(env::args_os().nth(1).expect("a folder"));
    fs::write(meeting.join("started"), "")?;
    while !meeting.join("go").exists() {
        thread::sleep(time::Duration::from_millis(20));
    }
    fs::write("result", env::var("WASQ_ARRAY_INDEX").unwrap_or_default())
}
