//! Does what its arguments say to files, and prints all that it learns, errors included.

use std::fs::{self, OpenOptions};
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::{Duration, Instant, UNIX_EPOCH};

fn errand(words: &[&str]) -> io::Result<String> {
    let done = |()| "done".to_owned();
    Ok(match *words {
        ["read", path] => fs::read_to_string(path)?,
        ["head", path] => io::read_to_string(fs::File::open(path)?.take(2))?,
        ["size", path] => fs::symlink_metadata(path)?.len().to_string(),
        ["time", path] => format!("{:?}", fs::metadata(path)?.modified()?),
        ["target", path] => fs::read_link(path)?.display().to_string(),
        ["list", path] => {
            let names = fs::read_dir(path)?.map(|entry| Ok(format!("{:?}", entry?.file_name())));
            names.collect::<io::Result<Vec<_>>>()?.join(" ")
        }
        ["copy", from, to] => fs::write(to, fs::read(from)?).map(done)?,
        ["append", path] => {
            OpenOptions::new().append(true).create(true).open(path)?.write_all(b"+").map(done)?
        }
        ["patch", path] => {
            let mut file = OpenOptions::new().read(true).write(true).open(path)?;
            file.seek(SeekFrom::Start(1))?;
            file.write_all(b"#")?;
            file.set_len(6)?;
            file.rewind()?;
            format!("{:?}", io::read_to_string(file)?)
        }
        ["rename", from, to] => fs::rename(from, to).map(done)?,
        ["remove", path] => fs::remove_file(path).map(done)?,
        ["mkdir", path] => fs::create_dir(path).map(done)?,
        ["rmdir", path] => fs::remove_dir(path).map(done)?,
        ["stdin"] => io::read_to_string(io::stdin())?,
        ["byte"] => io::stdin().read(&mut [0]).map(|count| count.to_string())?,
        ["index"] => {
            std::env::var("WASQ_ARRAY_INDEX").map_or(Ok(String::new()), fs::read_to_string)?
        }
        ["random"] => std::hash::RandomState::new().hash_one(0).to_string(),
        ["clock"] => format!("{:?}", UNIX_EPOCH.elapsed()),
        ["sleep", seconds] => {
            let start = Instant::now();
            std::thread::sleep(Duration::from_secs(seconds.parse().map_err(io::Error::other)?));
            start.elapsed().as_secs().to_string()
        }
        ["spin"] => loop {
            std::hint::black_box(());
        },
        _ => return Err(io::ErrorKind::InvalidInput.into()),
    })
}

fn main() {
    for argument in std::env::args().skip(1) {
        let words: Vec<&str> = argument.split(':').collect();
        let told = errand(&words).unwrap_or_else(|error| format!("{:?}", error.kind()));
        println!("{argument} {told}");
    }
}
