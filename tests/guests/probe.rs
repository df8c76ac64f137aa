//! A guest for tests, which builds for wasm32-wasip1, wasm32-wasip2 and natively:
//!
//!     rustc --edition 2024 -g --target wasm32-wasip1 probe.rs
//!
//! Its arguments are a mode and that mode's values; `--then` starts another. An I/O error is printed
//! to stderr as `probe: MODE: KIND`, and ends the program with code 1.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::hint::black_box;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::{Duration, Instant, SystemTime};

fn main() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    for step in arguments.split(|argument| argument == "--then") {
        let (mode, values) = step.split_first().expect("a mode");
        if let Err(error) = run(&mode.to_string_lossy(), values) {
            eprintln!("probe: {}: {:?}", mode.display(), error.kind());
            std::process::exit(1);
        }
    }
}

fn run(mode: &str, values: &[OsString]) -> io::Result<()> {
    let text = |index: usize| values[index].to_str().expect("UTF-8");
    let number = |index: usize| text(index).parse::<u64>().expect("a number");
    let mut stdout = io::stdout();
    match (mode, values) {
        ("spin", []) => spin(),
        ("sleep", []) => std::thread::sleep(Duration::from_secs(3600)),
        ("sleep", [_milliseconds]) => {
            let start = Instant::now();
            std::thread::sleep(Duration::from_millis(number(0)));
            println!("slept {}", start.elapsed().as_millis());
        }
        ("hog", []) => hog(4096),
        ("hog", [_mebibytes]) => hog(number(0)),
        ("hold", [_mebibytes, path]) => {
            let _held = black_box(vec![1u8; usize::try_from(number(0) << 20).expect("a size")]);
            fs::write(path, "")?;
            std::thread::sleep(Duration::from_secs(3600));
        }
        ("try-hog", [_mebibytes]) => {
            let bytes = usize::try_from(number(0) << 20).expect("a size");
            println!("{}", black_box(Vec::<u8>::new()).try_reserve(bytes).is_ok());
        }
        ("recurse", []) => println!("{}", recurse(u64::MAX)),
        ("recurse", [_depth]) => println!("{}", recurse(number(0))),
        ("panic", []) => panic!("the probe was told to"),
        ("abort", []) => std::process::abort(),
        ("exit", [_code]) => std::process::exit(text(0).parse().expect("a code")),

        ("echo", words) => {
            let words: Vec<_> = words.iter().map(|word| word.as_encoded_bytes()).collect();
            stdout.write_all(&[&words.join(&b' ')[..], b"\n"].concat())?;
        }
        ("warn", [_word]) => eprintln!("{}", text(0)),
        ("print-forever", []) => loop {
            stdout.write_all(&[&[b'y'; 1023][..], b"\n"].concat())?;
        },
        ("cat", []) => drop(io::copy(&mut io::stdin(), &mut stdout)?),
        ("env", []) => {
            for (name, value) in std::env::vars_os() {
                let line = [name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\n"];
                stdout.write_all(&line.concat())?;
            }
        }
        ("tty", []) => println!("{} {}", io::stdin().is_terminal(), stdout.is_terminal()),
        ("now", []) => println!("{}", SystemTime::UNIX_EPOCH.elapsed().expect("a date").as_secs()),
        ("connect", [_address]) => drop(TcpStream::connect(text(0))?),
        ("bind-udp", [_address]) => drop(UdpSocket::bind(text(0))?),

        ("read", [path]) => stdout.write_all(&fs::read(path)?)?,
        ("read-at", [path, _offset]) => {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(number(1)))?;
            io::copy(&mut file.take(4), &mut stdout)?;
        }
        ("write", [path]) => fs::write(path, "probe\n")?,
        ("write", [path, content]) => fs::write(path, content.as_encoded_bytes())?,
        ("append", [path, content]) => {
            OpenOptions::new().append(true).open(path)?.write_all(content.as_encoded_bytes())?;
        }
        ("write-at", [path, _offset]) => {
            let mut file = File::create(path)?;
            file.seek(SeekFrom::Start(number(1)))?;
            file.write_all(b"x")?;
        }
        ("set-size", [path, _size]) => File::create(path)?.set_len(number(1))?,
        ("set-time", [path, _seconds]) => {
            File::open(path)?
                .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number(1)))?;
        }
        ("fill", []) => fill("fill.bin".as_ref())?,
        ("fill", [path]) => fill(path)?,
        ("make-files", [_count]) => {
            (0..number(0)).try_for_each(|n| File::create(format!("file-{n}")).map(drop))?;
        }
        ("make-folders", [_count]) => {
            (0..number(0)).try_for_each(|n| fs::create_dir(format!("folder-{n}")))?;
        }
        ("size", [path]) => println!("{}", fs::metadata(path)?.len()),
        ("list", [path]) => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            names.iter().for_each(|name| println!("{}", name.display()));
        }
        ("mkdir", [path]) => fs::create_dir(path)?,
        ("mkdir-all", [path]) => fs::create_dir_all(path)?,
        ("remove", [path]) => fs::remove_file(path)?,
        ("remove-all", [path]) => fs::remove_dir_all(path)?,
        ("rename", [from, to]) => fs::rename(from, to)?,
        ("link", [from, to]) => fs::hard_link(from, to)?,
        #[expect(deprecated, reason = "the only stable way to make a link on every target")]
        ("symlink", [target, path]) => fs::soft_link(target, path)?,
        ("readlink", [path]) => println!("{}", fs::read_link(path)?.display()),
        _ => panic!("no such mode: {mode} {values:?}"),
    }
    stdout.flush()
}

#[inline(never)]
fn spin() {
    while black_box(true) {}
}

/// Takes memory a mebibyte at a time, and touches it.
#[inline(never)]
fn hog(mebibytes: u64) {
    black_box((0..mebibytes).map(|_| black_box(vec![1u8; 1 << 20])).collect::<Vec<_>>());
}

#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if black_box(depth) == 0 { 0 } else { black_box(recurse(depth - 1)) + 1 }
}

/// Stops at 1 GiB, so that a broken limit fails a test and not the machine.
fn fill(path: &std::ffi::OsStr) -> io::Result<()> {
    let mut file = File::create(path)?;
    let block = vec![b'f'; 1 << 16];
    (0..1 << 14).try_for_each(|_| file.write_all(&block))
}
