//! How a test of any crate says that it was skipped.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

/// Says that the calling test is skipped, because the machine lacks `what`.
///
/// # Panics
///
/// With `WASQ_TEST_NO_SKIP` set, as in CI.
pub fn skip(what: &str) {
    assert!(std::env::var_os("WASQ_TEST_NO_SKIP").is_none(), "this test needs {what}");
    skip_even_in_ci(what);
}

/// The same, for what depends on the kernel and so cannot be installed.
pub fn skip_even_in_ci(what: &str) {
    let thread = std::thread::current();
    let line = format!("skipped {}: it needs {what}\n", thread.name().unwrap_or("a test"));
    // Not `eprintln!`, whose output is hidden for a test that passes.
    let _ = std::io::stderr().write_all(line.as_bytes());
    // cargo counts a skipped test as passed, so `scripts/test.sh` sums them up from this file.
    if let Some(path) = std::env::var_os("WASQ_TEST_SKIPS") {
        let list = OpenOptions::new().append(true).open(path);
        let added = list.and_then(|mut list| list.write_all(format!("{what}\n").as_bytes()));
        added.expect("WASQ_TEST_SKIPS should name a file");
    }
}

/// The census of the directive lines in real job scripts. Without it, the calling test is skipped.
pub fn directive_census() -> Option<String> {
    let Some(folder) = std::env::var_os("WASQ_TEST_DATA") else {
        skip("the census of directives, in WASQ_TEST_DATA");
        return None;
    };
    let path = Path::new(&folder).join("reference/directive-lines.tsv");
    Some(std::fs::read_to_string(path).expect("WASQ_TEST_DATA should hold the census"))
}
