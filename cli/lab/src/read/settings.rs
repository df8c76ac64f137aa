//! The keys of a test, which `[defaults]` and a `[[group]]` may give too.

use std::collections::BTreeMap;
use std::time::Duration;

use wasq_task::units::parse_count;
use wasq_toml::{Read, Table, Value};

use super::folder::Folder;
use super::{build, word, words};
use crate::{Checker, Comparison, Data, Files, Scale, Speedup, Tolerance};

#[rustfmt::skip]
pub(super) const KEYS: [&str; 25] = [
    "hidden", "points", "args", "env", "stdin", "stdin_file", "stdout", "stdout_file", "files",
    "expect_files", "binary", "exit_code", "ranks", "threads", "fuel", "time", "memory", "output",
    "compare", "tolerance", "checker", "fuel_ratio", "speedup", "reference_fuel", "reference_seconds",
];
const MAX_RANKS: u32 = 256;
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// What the rest of the lab file has said.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub folder: &'a Folder<'a>,
    pub is_native: bool,
    pub has_reference: bool,
}

/// Text from the lab file itself, which is kept as it is, or the bytes of another file.
pub(super) enum Stream {
    Written(Data),
    File(Data),
}

/// What one table says. Each is checked as it stands, even if no test ends up using it.
pub(super) struct Settings {
    pub hidden: Option<bool>,
    pub points: Option<f64>,
    pub args: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<Stream>,
    pub stdout: Option<Stream>,
    pub files: Files,
    pub expected_files: Option<Files>,
    pub binary: Option<bool>,
    pub exit_code: Option<i32>,
    pub ranks: Option<u32>,
    pub threads: Option<u32>,
    pub fuel: Option<u64>,
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    pub output_bytes: Option<u64>,
    pub compare: Option<Comparison>,
    pub tolerance: Option<Tolerance>,
    pub checker: Option<Checker>,
    pub fuel_ratio: Option<Scale>,
    pub speedup: Option<Speedup>,
    pub reference_fuel: Option<u64>,
    pub reference_seconds: Option<f64>,
}

impl Settings {
    pub fn read(table: Table, context: Context) -> Read<Self> {
        let Context { folder, is_native, .. } = context;
        if let Some(value) = table.any_of(&["fuel", "fuel_ratio", "speedup"]).filter(|_| is_native)
        {
            return Err(
                value.mistake("only a wasm program has fuel; limit a native one with `time`")
            );
        }
        if let Some(value) = table.value("time").filter(|_| !is_native) {
            return Err(value.mistake(
                "a wasm test is limited by `fuel`, which does not depend on the machine's load; \
                 1e9 is about half a second",
            ));
        }
        if let Some(value) = table.value("checker").and(table.any_of(&["compare", "tolerance"])) {
            return Err(value.mistake("the checker decides; leave out one of the two"));
        }
        Ok(Self {
            hidden: table.get("hidden", Value::flag)?,
            points: table.get("points", points)?,
            args: table.get("args", words)?,
            env: table.or_default("env", variables)?,
            stdin: stream(table, ["stdin", "stdin_file"], folder)?,
            stdout: stream(table, ["stdout", "stdout_file"], folder)?,
            files: table.or_default("files", |it| folder.files(it))?,
            expected_files: table.get("expect_files", |it| folder.files(it))?,
            binary: table.get("binary", Value::flag)?,
            exit_code: table.get("exit_code", |it| it.integer(0..=255))?,
            ranks: table.get("ranks", |it| it.integer(1..=MAX_RANKS))?,
            threads: table.get("threads", |it| it.integer(1..=MAX_RANKS))?,
            fuel: table.get("fuel", fuel)?,
            time: table.get("time", Value::time)?,
            memory_bytes: table.get("memory", Value::size)?,
            output_bytes: table.get("output", output_limit)?,
            compare: table.get("compare", comparison)?,
            tolerance: table.get("tolerance", tolerance)?,
            checker: table.get("checker", |it| build::checker(it, folder))?,
            fuel_ratio: table.get("fuel_ratio", fuel_ratio)?,
            speedup: table.get("speedup", speedup)?,
            reference_fuel: table.get("reference_fuel", fuel)?,
            reference_seconds: table.get("reference_seconds", |it| it.number(1e-9..=1e12))?,
        })
    }
}

fn points(value: Value) -> Read<f64> {
    let points = value.number(0.0..=1e6)?;
    if crate::share_of(points, 1.0) != points {
        return Err(value.mistake("it may have at most two decimals"));
    }
    Ok(points)
}

fn variables(value: Value) -> Read<BTreeMap<String, String>> {
    let variable = |entry: Value| {
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) || entry.key.starts_with("WASQ_")
        {
            return Err(entry.mistake("a variable cannot have this name"));
        }
        Ok((entry.key.to_owned(), word(entry)?))
    };
    value.entries()?.into_iter().map(variable).collect()
}

fn stream(table: Table, [written, file]: [&str; 2], folder: &Folder) -> Read<Option<Stream>> {
    match (table.value(written), table.value(file)) {
        (Some(_), Some(both)) => Err(both.mistake(format_args!("`{written}` is given too"))),
        (Some(text), None) => Ok(Some(Stream::Written(text.str()?.as_bytes().into()))),
        (None, path) => path.map(|path| folder.data(path).map(Stream::File)).transpose(),
    }
}

fn fuel(value: Value) -> Read<u64> {
    let float = value.raw().as_float().map(|float| float.as_str());
    match float.or(value.raw().as_str()) {
        Some(text) => parse_count(text).map_err(|cause| value.mistake(cause)),
        None => value.integer(1..=i64::MAX.unsigned_abs()),
    }
}

fn output_limit(value: Value) -> Read<u64> {
    let size = value.size().map_err(|mut mistake| {
        mistake.cause += "; this is the limit on output, and `stdout` is what is expected";
        mistake
    })?;
    if size > MAX_OUTPUT_BYTES { Err(value.mistake("it must be at most 256M")) } else { Ok(size) }
}

fn comparison(value: Value) -> Read<Comparison> {
    let choices = ["exact", "whitespace", "any-order"].map(|name| (name, name));
    let chosen = value.some(|item| item.choice(&choices))?;
    if chosen.len() > 1 && chosen.contains(&"exact") {
        return Err(value.mistake("\"exact\" goes with no other"));
    }
    Ok(Comparison {
        ignores_white_space: chosen.contains(&"whitespace"),
        any_order: chosen.contains(&"any-order"),
        tolerance: None,
    })
}

fn tolerance(value: Value) -> Read<Tolerance> {
    let bound = |value: Value| value.number(0.0..=1e15);
    if !value.raw().is_table() {
        return Ok(Tolerance { absolute: bound(value)?, relative: 0.0 });
    }
    let table = value.table(&["absolute", "relative"])?;
    let (absolute, relative) =
        (table.or_default("absolute", bound)?, table.or_default("relative", bound)?);
    Ok(Tolerance { absolute, relative })
}

/// One number earns all or nothing.
fn scale(value: Value, keys: &[&str]) -> Read<Scale> {
    let figure = |value: Value| value.number(0.0..=1e9);
    if !value.raw().is_table() {
        return figure(value).map(|full| Scale { full, zero: full });
    }
    let table = value.table(keys)?;
    let full = table.need("full", figure)?;
    Ok(Scale { full, zero: table.get("zero", figure)?.unwrap_or(full) })
}

fn fuel_ratio(value: Value) -> Read<Scale> {
    let scale = scale(value, &["full", "zero"])?;
    if scale.zero < scale.full {
        return Err(value.mistake("less fuel is better, so `zero` must not be below `full`"));
    }
    Ok(scale)
}

fn speedup(value: Value) -> Read<Speedup> {
    const KEYS: [&str; 3] = ["full", "zero", "against"];
    let scale = scale(value, &KEYS)?;
    if scale.zero > scale.full {
        return Err(value.mistake("more speed-up is better, so `zero` must not be above `full`"));
    }
    let against = value.table(&KEYS).ok().and_then(|table| table.value("against"));
    let choices = [("reference", false), ("own", true)];
    Ok(Speedup { scale, against_own: against.map_or(Ok(false), |it| it.choice(&choices))? })
}
