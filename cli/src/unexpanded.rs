//! Output paths that were written for a shell to expand, and that none has.

use std::path::Path;

use wasq_task::OsText;

use crate::failure::Failure;

/// Refuses a file that needs a new folder such as `~` or `$HOME`. Nobody would look there for the
/// output, and `rm -r ~` is how people would try to remove it.
pub fn refuse(file: &Path) -> Result<(), Failure> {
    let missing = file.ancestors().skip(1).take_while(|folder| !folder.exists());
    let mut names = missing.filter_map(Path::file_name);
    let Some(name) = names.find(|name| matches!(name.as_encoded_bytes(), [b'~' | b'$', ..])) else {
        return Ok(());
    };
    Err(Failure::new(
        format!("the output would go to a new folder named '{}'", OsText::from(name)),
        "no shell expands anything in a directive or in quotes; write the path in full",
    ))
}
