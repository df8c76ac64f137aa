//! What Moodle, Canvas, browsers and editors do to the name of a file.

use unicode_normalization::UnicodeNormalization;

use crate::{Platform, Student};

/// What the name of a file or folder in a platform's download says.
pub struct Exported<'a> {
    pub student: Student,
    /// The name that the student gave the file. Empty for a student's folder.
    pub file: &'a str,
    pub upload: Option<u64>,
}

pub fn exported(name: &str, is_folder: bool) -> Option<Exported<'_>> {
    moodle(name).or_else(|| if is_folder { None } else { canvas(name) })
}

/// `Full Name_123_assignsubmission_file`, with a last `_` before Moodle 4.1, or with `_sum.c` when
/// the download has no folders.
fn moodle(name: &str) -> Option<Exported<'_>> {
    let (who, plugin) = name.split_once("_assignsubmission_")?;
    let numbered = who.rsplit_once('_').and_then(|(name, id)| Some((name, number(id)?)));
    let student = match numbered {
        Some((name, participant)) => Student::new(name, Platform::Moodle { participant }),
        // The default group has no number.
        None => Student::new(who, Platform::Folder),
    };
    let file = plugin.split_once('_').map_or("", |(_, file)| file);
    Some(Exported { student, file, upload: None })
}

/// `lastfirst[_LATE]_12_34_sum.c`, or `..._12_text.html` for typed text and `..._12_link.html` for
/// an address. Under anonymous grading, `[LATE_]anon_CODE_34_sum.c`.
fn canvas(name: &str) -> Option<Exported<'_>> {
    name.match_indices('_').find_map(|(at, _)| {
        let (who, (user, rest)) = (&name[..at], name[at + 1..].split_once('_')?);
        let on_time = who.strip_suffix("_LATE").or(who.strip_suffix("_late"));
        let on_time = on_time.or(who.strip_prefix("LATE_"));
        let who = on_time.unwrap_or(who);
        let anonymous = who == "anon" && user.chars().all(|letter| letter.is_ascii_alphanumeric());
        if !anonymous {
            number(user)?;
        }
        let (upload, file) = match rest {
            "text.html" | "link.html" => (None, rest),
            _ => rest.split_once('_').and_then(|(id, file)| Some((Some(number(id)?), file)))?,
        };
        let student = Student::new(who, Platform::Canvas { user: user.into(), file: upload });
        Some(Exported { student: Student { late: on_time.is_some(), ..student }, file, upload })
    })
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// One spelling for names that differ in letter case or in how their accents are composed.
pub fn folded(name: &str) -> String {
    name.nfc().flat_map(char::to_lowercase).collect()
}

/// `name` without the mark of a second copy: Canvas's `sum-1.c` or `sum-UUID.c`, or a browser's
/// `sum (1).c`.
pub fn without_copy_mark(name: &str) -> Option<String> {
    let (stem, ending) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let bracketed = || {
        let (original, count) = stem.strip_suffix(')')?.rsplit_once('(')?;
        number(count).map(|_| original.trim_end())
    };
    let with_uuid = || {
        let (original, uuid) = stem.split_at_checked(stem.len().checked_sub(37)?)?;
        let is_uuid = uuid.split('-').map(str::len).eq([0, 8, 4, 4, 4, 12])
            && uuid.chars().all(|letter| letter == '-' || letter.is_ascii_hexdigit());
        is_uuid.then_some(original)
    };
    let counted = || stem.rsplit_once('-').and_then(|(stem, count)| number(count).map(|_| stem));
    let original = bracketed().or_else(with_uuid).or_else(counted)?;
    (!original.is_empty()).then(|| format!("{original}{ending}"))
}

/// How far the file name `name` is from `wanted`: 0 for the same, and nothing for another name.
pub fn distance(name: &str, wanted: &str) -> Option<u8> {
    if name == wanted {
        return Some(0);
    }
    let (name, wanted) = (folded(name), folded(wanted));
    if name == wanted {
        return Some(1);
    }
    // Notepad adds `.txt` to what it saves.
    let plain = name.strip_suffix(".txt").map(String::from);
    let copies = [Some(name), plain]
        .into_iter()
        .flatten()
        .flat_map(|name| std::iter::successors(Some(name), |name| without_copy_mark(name)).take(4));
    copies.into_iter().any(|name| name == wanted).then_some(2)
}
