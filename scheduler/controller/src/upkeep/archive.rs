//! The archive: gzip files with a line of JSON for each job, and for each task of an array.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use wasq_core::{Job, Timestamp};
use wasq_protocol::{ArrayRows, JobView, Part, Query, Refusal, json};
use wasq_task::{Account, Home};

use super::in_background;
use crate::engine::{EngineHandle, Listing};
use crate::peer::Caller;

const ARCHIVIST: Caller = Caller { account: Account { uid: 0, gid: 0 }, is_administrator: true };
const DRAFT: &str = "draft";

/// Returns once `jobs` are on disk in a new file. The latest of them comes first.
pub async fn add(
    home: &Home,
    engine: &EngineHandle,
    jobs: &[&Job],
    most_bytes: u64,
) -> Result<(), Refusal> {
    let folder = home.archive();
    let draft = folder.join(DRAFT);
    let mut file = in_background(move || begin(&draft)).await?;
    for arrays in [ArrayRows::Whole, ArrayRows::Grouped] {
        let is_whole = arrays == ArrayRows::Whole;
        let listed = jobs.iter().filter(|job| is_whole || job.array.is_some());
        let selectors: Vec<_> = listed.map(|job| job.id.into()).collect();
        let (mut has_more, ended_since) = (!selectors.is_empty(), Some(Timestamp(0)));
        let query = Query { selectors, ended_since, arrays, private: is_whole, ..Query::default() };
        let mut listing = Listing::new(ARCHIVIST, query);
        while has_more {
            let rows;
            ((rows, has_more), listing) =
                engine.ask(move |views| Ok((listing.page(views)?, listing))).await?;
            file = in_background(move || write(&mut file, &rows).map(|()| file)).await?;
        }
    }
    let [first, last] = [jobs.len() - 1, 0].map(|place| jobs[place].id.0);
    in_background(move || {
        file.finish()?.sync_all()?;
        fs::rename(folder.join(DRAFT), unused_name(&folder, first, last))?;
        File::open(&folder)?.sync_all()?;
        trim(&folder, most_bytes)
    })
    .await
}

fn begin(draft: &Path) -> io::Result<GzEncoder<File>> {
    if let Some(folder) = draft.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    Ok(GzEncoder::new(File::create(draft)?, Compression::default()))
}

fn write(file: &mut impl Write, rows: &[JobView]) -> io::Result<()> {
    let mut lines = Vec::new();
    for row in rows {
        match row.part {
            Part::Whole => serde_json::to_writer(&mut lines, &json::Detail::new(row))?,
            Part::Task(_) => serde_json::to_writer(&mut lines, &json::Job::new(row))?,
            // These never started, and the array's own line counts them.
            Part::Tasks(_) => continue,
        }
        lines.push(b'\n');
    }
    file.write_all(&lines)
}

/// A crash may have left a file of the same jobs, or of more.
fn unused_name(folder: &Path, first: u64, last: u64) -> PathBuf {
    let mut name = format!("{first:012}-{last:012}");
    loop {
        let path = folder.join(format!("{name}.jsonl.gz"));
        if !path.exists() {
            return path;
        }
        name.push('+');
    }
}

/// Deletes the files with the lowest ids, until the others fit.
fn trim(folder: &Path, most_bytes: u64) -> io::Result<()> {
    let mut files = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.file_name().as_encoded_bytes().ends_with(b".jsonl.gz"));
    files.sort_by_key(|file| std::cmp::Reverse(file.file_name()));
    let mut bytes = 0;
    for file in files {
        bytes += file.metadata()?.len();
        if bytes > most_bytes {
            fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
