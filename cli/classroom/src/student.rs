//! Who handed something in.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use wasq_task::{ContentHash, printable};

/// A student, or a group that handed in as one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Student {
    /// Unique in the class, the same in every download, and safe as a file name.
    pub key: String,
    /// The name to show. Where two students have one name, each has their id after it.
    pub name: String,
    /// Where the submission came from.
    pub platform: Platform,
    /// The platform marked it as late.
    pub late: bool,
    /// What was unusual about the files, such as a name in another letter case.
    pub notes: Vec<String>,
}

/// Where a submission came from, and how that place knows the student.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Platform {
    /// A plain folder or archive, known only by its name.
    #[default]
    Folder,
    /// Moodle's download of all submissions.
    Moodle {
        /// The number that the grading worksheet has too. For a group it is the group's id.
        participant: u64,
    },
    /// Canvas's download of all submissions.
    Canvas {
        /// The gradebook's `ID`, or the code that stands for it under anonymous grading.
        user: String,
        /// The id of an uploaded file, which Canvas needs to take feedback back.
        file: Option<u64>,
    },
}

impl Student {
    /// A student called `name`, as a folder or an export spells it.
    pub fn new(name: &str, platform: Platform) -> Self {
        let shown = printable(&name.nfc().collect::<String>());
        let key = match platform.id() {
            Some(id) => file_name(&format!("{shown}_{id}")),
            None => file_name(name),
        };
        Self { key, name: shown, platform, late: false, notes: Vec::new() }
    }

    /// What tells this student from another of the same name.
    pub(crate) fn distinction(&self) -> String {
        let id = self.platform.id();
        format!(" ({})", id.unwrap_or_else(|| short_hash(&self.key)))
    }

    /// The name without its [`Self::distinction`].
    pub(crate) fn bare_name(&self) -> &str {
        self.name.strip_suffix(&self.distinction()).unwrap_or(&self.name)
    }
}

impl Platform {
    /// The platform's id for the student.
    pub fn id(&self) -> Option<String> {
        match self {
            Self::Folder => None,
            Self::Moodle { participant } => Some(participant.to_string()),
            Self::Canvas { user, .. } => Some(user.clone()),
        }
    }
}

/// `text` as a file name for any system. A name that had to change gets a hash, to stay distinct.
pub(crate) fn file_name(text: &str) -> String {
    const LONGEST: usize = 120;
    let keeps = |(at, letter): (usize, char)| {
        let inner = is_combining_mark(letter) || " -.,@+()".contains(letter);
        if letter.is_alphanumeric() || (at > 0 && inner) { letter } else { '_' }
    };
    let mut safe: String = text.char_indices().map(keeps).collect();
    safe.truncate(safe.floor_char_boundary(LONGEST));
    if safe == text && !text.is_empty() { safe } else { format!("{safe}~{}", short_hash(text)) }
}

fn short_hash(text: &str) -> String {
    ContentHash::of(text.as_bytes()).to_string()[..10].to_owned()
}
