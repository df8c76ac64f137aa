//! Writes the reports. The same results give the same bytes, and a student's text stays text.

mod diff;
mod feedback;
mod grades;
mod gradescope;
mod junit;
mod overview;
mod page;
mod returns;
#[cfg(test)]
mod tests;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;

pub use self::diff::diff_text;
use crate::Results;

/// The version of `results.json`.
const FORMAT: u32 = 1;

/// A report could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file or folder.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

impl Results {
    /// Writes every report into `folder`, and removes those that an earlier call wrote for students
    /// who are no longer in the class. Nothing else in the folder is touched.
    pub fn write(&self, folder: &Path) -> Result<(), WriteError> {
        let reports = self.reports().map_err(at(folder))?;
        for stale in earlier_reports(folder).iter().filter(|path| !reports.contains_key(*path)) {
            let path = folder.join(stale);
            if fs::remove_file(&path).is_ok() && stale.starts_with("gradescope/") {
                // It stays if the teacher has put something there.
                let _ = fs::remove_dir(path.with_file_name(""));
            }
        }
        for (name, bytes) in &reports {
            let path = folder.join(name);
            if fs::read(&path).is_ok_and(|old| old == *bytes) {
                continue;
            }
            // An interrupted run leaves the old file or the new, never half of one.
            let draft = path.with_extension("partial");
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| fs::write(&draft, bytes))
                .and_then(|()| fs::rename(&draft, &path))
                .map_err(at(&path))?;
        }
        Ok(())
    }

    /// With the sums, which a script should not have to work out.
    fn for_scripts(&self) -> serde_json::Result<serde_json::Value> {
        let mut all = serde_json::to_value(self)?;
        (all["format"], all["max_score"]) = (FORMAT.into(), self.max_score().into());
        for (at, marked) in self.students.iter().enumerate() {
            all["students"][at]["score"] = marked.score().into();
        }
        Ok(all)
    }

    /// Every report, by its path in the output folder.
    fn reports(&self) -> io::Result<BTreeMap<String, Vec<u8>>> {
        let pages: Vec<_> =
            self.students.iter().map(|marked| feedback::page(self, marked)).collect();
        let mut reports = BTreeMap::from([
            ("grades.csv".into(), grades::csv(self)?),
            ("index.html".into(), overview::page(self).into_bytes()),
            ("junit.xml".into(), junit::xml(self).into_bytes()),
            ("results.json".into(), json(&self.for_scripts()?)?),
        ]);
        reports.extend(returns::zips(self, &pages)?);
        for (marked, page) in self.students.iter().zip(pages) {
            let [feedback, gradescope] = paths_of(&marked.student.key);
            reports.insert(feedback, page.into_bytes());
            reports.insert(gradescope, json(&gradescope::report(self, marked))?);
        }
        Ok(reports)
    }
}

/// Where a student's page and Gradescope report go.
fn paths_of(key: &str) -> [String; 2] {
    [format!("feedback/{key}.html"), format!("gradescope/{key}/results.json")]
}

/// The reports that depend on who is in the class, as the last `results.json` has it.
fn earlier_reports(folder: &Path) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct Earlier {
        students: Vec<Row>,
    }
    #[derive(serde::Deserialize)]
    struct Row {
        student: crate::Student,
    }
    let bytes = fs::read(folder.join("results.json")).unwrap_or_default();
    let Ok(Earlier { students }) = serde_json::from_slice(&bytes) else { return Vec::new() };
    let keys = students.iter().map(|row| &row.student.key);
    let plain = keys.filter(|key| !key.contains('/') && !key.starts_with('.'));
    plain.flat_map(|key| paths_of(key)).chain(returns::NAMES.map(String::from)).collect()
}

fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn at(path: &Path) -> impl Fn(io::Error) -> WriteError {
    move |cause| WriteError { path: path.into(), cause }
}
