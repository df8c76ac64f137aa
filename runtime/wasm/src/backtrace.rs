//! Shows where a guest was when it stopped.
//!
//! The guest chose every name and path here, so each is cut short and made printable.

use std::fmt::{self, Write};

use wasmtime::{Engine, FrameInfo, Store, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use wasq_task::printable;

use crate::prepare::MOVED_NAME;

/// wasmtime reads the debug info again for each frame, so the deepest are left out.
pub(crate) const MAX_FRAMES: usize = 64;
const MAX_LINES: usize = 40;
const MAX_NAME_BYTES: usize = 200;
/// The most functions in a recursion that is folded.
const MAX_CYCLE: usize = 8;
const GUEST_CRATE: &str = "wasq_guest::";

#[derive(PartialEq)]
struct Call {
    function: String,
    place: Option<String>,
    /// It is in Rust's or C's standard library.
    library: bool,
}

/// An error that comes with an empty backtrace, or wasmtime would spend milliseconds in the debug
/// info to make one.
pub(crate) fn untraced(engine: &Engine, error: impl Into<wasmtime::Error>) -> wasmtime::Error {
    error.into().context(WasmBacktrace::capture(Store::new(engine, ())))
}

/// The error that carries an exit out of the guest.
pub(crate) fn exit(engine: &Engine, code: i32) -> wasmtime::Error {
    untraced(engine, I32Exit(code))
}

/// The innermost source line that is the program's own.
pub(crate) fn own_place(trace: &WasmBacktrace) -> Option<String> {
    let calls = trace.frames().iter().flat_map(calls_in);
    let mut own = calls.filter(|call| !call.library && !call.function.contains(GUEST_CRATE));
    own.find_map(|call| call.place)
}

pub(crate) fn describe(error: &wasmtime::Error) -> Option<String> {
    let frames = error.downcast_ref::<WasmBacktrace>()?.frames();
    let calls: Vec<Call> = frames.iter().flat_map(calls_in).collect();
    if calls.is_empty() {
        return None;
    }

    // Rust marks where its panic machinery ends and its start-up code begins.
    let marker = |name| calls.iter().position(|call| call.function.contains(name));
    let first = marker("__rust_end_short_backtrace").map_or(0, |index| index + 1);
    let end = marker("__rust_begin_short_backtrace").filter(|&end| end > first);
    let own = calls.get(first..end.unwrap_or(calls.len())).filter(|own| !own.is_empty());

    let mut lines = fold(&without_library_insides(own.unwrap_or(&calls)));
    if lines.len() > MAX_LINES || (frames.len() == MAX_FRAMES && end.is_none()) {
        lines.truncate(MAX_LINES);
        lines.push("     ... outer calls are left out".into());
    }
    Some(lines.join("\n"))
}

/// Keeps a library call only where the program itself made it.
fn without_library_insides(calls: &[Call]) -> Vec<&Call> {
    // C's libraries come without source lines.
    let has_lines = calls.iter().any(|call| call.place.is_some() && !call.library);
    let is_own = |index: usize| {
        calls.get(index).is_some_and(|call| !call.library && (call.place.is_some() || !has_lines))
    };
    let any_own = (0..calls.len()).any(is_own);
    let shown = (0..calls.len()).filter(|&index| !any_own || is_own(index) || is_own(index + 1));
    shown.map(|index| &calls[index]).collect()
}

/// A frame holds several calls where functions were inlined.
fn calls_in(frame: &FrameInfo) -> Vec<Call> {
    if frame.func_name() == Some(MOVED_NAME) {
        return Vec::new();
    }
    let own_name =
        || frame.func_name().map_or_else(|| format!("function {}", frame.func_index()), demangle);
    let mut calls: Vec<Call> = (frame.symbols().iter())
        .map(|symbol| Call {
            function: symbol.name().map_or_else(own_name, demangle),
            place: symbol.file().map(|file| place(file, symbol.line())),
            library: symbol.file().and_then(in_library).is_some(),
        })
        .collect();
    if calls.is_empty() {
        calls.push(Call { function: own_name(), place: None, library: false });
    }
    calls
}

/// The path of a standard library's source file, without the toolchain's version before it.
fn in_library(file: &str) -> Option<&str> {
    let versioned =
        file.strip_prefix("/rustc/").or_else(|| Some(file.rsplit_once("wasisdk://")?.1));
    Some(versioned?.split_once('/')?.1)
}

fn place(file: &str, line: Option<u32>) -> String {
    let file = in_library(file).unwrap_or(file.trim_start_matches("./"));
    let end = &file[file.ceil_char_boundary(file.len().saturating_sub(MAX_NAME_BYTES))..];
    printable(end) + &line.map(|line| format!(":{line}")).unwrap_or_default()
}

/// One line for each call, but one round only of a recursion.
fn fold(calls: &[&Call]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut depth = 0;
    while depth < calls.len() {
        let rest = &calls[depth..];
        let (cycle, rounds) = (1..=MAX_CYCLE.min(rest.len()))
            .map(|cycle| {
                (cycle, rest.chunks(cycle).take_while(|round| *round == &rest[..cycle]).count())
            })
            .find(|&(_, rounds)| rounds > 2)
            .unwrap_or((1, 1));
        for (call, number) in rest[..cycle].iter().zip(depth..) {
            let place = call.place.as_ref().map(|place| format!(" at {place}"));
            lines.push(format!("{number:>3}: {}{}", call.function, place.unwrap_or_default()));
        }
        if rounds > 1 {
            let what = if cycle == 1 { "call".into() } else { format!("{cycle} calls") };
            lines.push(format!("     ... the same {what}, {} more times", rounds - 1));
        }
        depth += cycle * rounds;
    }
    lines
}

fn demangle(symbol: &str) -> String {
    if let Some((function, _)) = symbol.split_once(".omp_outlined") {
        return format!("a parallel region of {}", demangle(function));
    }
    // clang's names for `main`.
    if matches!(symbol, "__main_argc_argv" | "__original_main") {
        return "main".into();
    }
    let mut name = Bounded::default();
    let options = cpp_demangle::DemangleOptions::default();
    let written = if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        write!(name, "{rust:#}")
    } else if symbol.starts_with("_Z")
        && let Ok(cpp) = cpp_demangle::Symbol::new(symbol)
    {
        cpp.structured_demangle(&mut name, &options)
    } else {
        name.write_str(symbol)
    };
    printable(&name.0) + if written.is_ok() { "" } else { "..." }
}

/// Stops a demangler early, because a short symbol can expand without bound.
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(MAX_NAME_BYTES - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
