//! Error codes and their texts. A code of ours is its own class.

use crate::abi;
use crate::call::Call;
use crate::error::{Error, Result, count, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Error_class => anytime(|call: &mut Call<'_>, code: i32, class: u32| {
        let found = call.state().error_codes.class(code).ok_or_else(|| unknown(code))?;
        call.put(class, found)
    }),
    MPI_Error_string => anytime(|call: &mut Call<'_>, code: i32, text: u32, length: u32| {
        let found = call.state().error_codes.text(code).ok_or_else(|| unknown(code))?;
        call.put(length, call.put_text(text, abi::MAX_ERROR_STRING, found.as_bytes())?)
    }),
    MPI_Add_error_class => plain(|call: &mut Call<'_>, class: u32| add(call, None, class)),
    MPI_Add_error_code => plain(|call: &mut Call<'_>, class: i32, code: u32| add(call, Some(class), code)),
    MPI_Add_error_string => plain(add_text),
};

const MAX_ADDED: usize = 1024;

/// By class, from `MPI_SUCCESS` on.
#[rustfmt::skip]
const MEANINGS: [&str; abi::ERR_LASTCODE as usize + 1] = [
    "no errors", "invalid buffer pointer", "invalid count argument", "invalid datatype",
    "invalid tag", "invalid communicator", "invalid rank", "invalid request", "invalid root",
    "invalid group", "invalid reduce operation", "invalid topology", "invalid dimensions",
    "invalid argument", "unknown error", "message truncated", "error of no other class",
    "internal error", "error code in status", "pending request", "permission denied",
    "invalid access mode", "invalid assertion", "invalid file name", "invalid base address",
    "conversion failed", "invalid displacement", "data representation defined already",
    "file exists", "file in use", "invalid file", "invalid info key", "no such info key",
    "invalid info value", "invalid info object", "input or output failed", "invalid attribute key",
    "invalid lock type", "unknown service name", "out of memory", "ranks disagree in a collective",
    "no space left", "no such file or directory", "invalid port", "quota exceeded",
    "file is read-only", "conflicting accesses to a window", "window is not synchronized",
    "invalid service name", "invalid size", "cannot spawn processes",
    "unsupported data representation", "unsupported operation", "invalid window",
    "access outside the window", "cannot attach memory", "wrong kind of window",
    "cannot share memory", "last error code",
];

/// The codes that a guest has added, each with its class and text.
#[derive(Default)]
pub(crate) struct ErrorCodes(Vec<(i32, String)>);

/// Such as `MPI_ERR_RANK`.
pub(crate) fn class_name(class: i32) -> &'static str {
    let is_class = |name: &str| name.starts_with("MPI_ERR_") || name == "MPI_SUCCESS";
    let found = abi::CONSTANTS.iter().find(|(name, value)| *value == class && is_class(name));
    found.map_or("the program's own", |constant| constant.0)
}

fn added(code: i32) -> Option<usize> {
    usize::try_from(code.checked_sub(abi::ERR_LASTCODE + 1)?).ok()
}

fn unknown(code: i32) -> Error {
    Error::argument(format_args!("{code} is not an error code"))
}

impl ErrorCodes {
    pub(super) fn last(&self) -> i32 {
        abi::ERR_LASTCODE + int(self.0.len())
    }

    fn class(&self, code: i32) -> Option<i32> {
        added(code).map_or((code >= 0).then_some(code), |index| Some(self.0.get(index)?.0))
    }

    pub(super) fn text(&self, code: i32) -> Option<String> {
        match added(code) {
            Some(index) => Some(self.0.get(index)?.1.clone()),
            None => Some(format!(
                "{}: {}",
                class_name(code),
                MEANINGS.get(usize::try_from(code).ok()?)?
            )),
        }
    }
}

fn add(call: &mut Call<'_>, class: Option<i32>, result: u32) -> Result<()> {
    let codes = &mut call.state().error_codes;
    if codes.0.len() == MAX_ADDED {
        return Err(Error::new(
            abi::ERR_OTHER,
            format_args!("a rank can add only {MAX_ADDED} error codes"),
        ));
    }
    let code = codes.last() + 1;
    let class = class.map_or(Ok(code), |class| codes.class(class).ok_or_else(|| unknown(class)))?;
    codes.0.push((class, String::new()));
    call.put(result, code)
}

fn add_text(call: &mut Call<'_>, code: i32, text: u32) -> Result<()> {
    let text = call.get_text(text, count(abi::MAX_ERROR_STRING - 1)?)?;
    let entry = added(code).and_then(|index| call.state().error_codes.0.get_mut(index));
    let entry = entry.ok_or_else(|| {
        Error::argument(format_args!("the program did not add error code {code}"))
    })?;
    entry.1 = String::from_utf8_lossy(&text).into();
    Ok(())
}
