//! `source`, and the `[build]` section.

use std::ffi::OsString;

use wasq_toml::{Read, Table, Value};
use wasq_toolchain::{Language, Request};

use super::folder::{Folder, inner_name};
use super::words;
use crate::{Build, Checker, Recipe, clean_source};

const COMMON_KEYS: [&str; 4] = ["kind", "files", "time", "memory"];
const OWN_KEYS: [&str; 6] = ["flags", "rustc", "target", "program", "command", "run"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Wasm,
    C,
    Cxx,
    Rust,
    Make,
    Native,
}

impl Kind {
    const NAMES: [(&str, Self); 6] = [
        ("c", Self::C),
        ("c++", Self::Cxx),
        ("rust", Self::Rust),
        ("make", Self::Make),
        ("wasm", Self::Wasm),
        ("native", Self::Native),
    ];

    fn of_file(name: &str) -> Option<Self> {
        match name.rsplit_once('.').map_or(name, |(_, extension)| extension) {
            "c" => Some(Self::C),
            cxx if Recipe::C_EXTENSIONS.contains(&cxx) => Some(Self::Cxx),
            "rs" => Some(Self::Rust),
            "wasm" => Some(Self::Wasm),
            "Makefile" | "makefile" => Some(Self::Make),
            _ => None,
        }
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::C | Self::Cxx => &["flags"],
            Self::Rust => &["flags", "rustc"],
            Self::Make => &["target", "program"],
            Self::Wasm => &[],
            Self::Native => &["command", "run"],
        }
    }

    /// Its recipe, if it needs nothing said.
    fn plain_recipe(self) -> Option<Recipe> {
        match self {
            Self::C => Some(Recipe::C { flags: vec!["-O2".into()] }),
            Self::Cxx => Some(Recipe::Cxx { flags: vec!["-O2".into()] }),
            Self::Rust => Some(Recipe::Rust { flags: vec!["-O".into()], rustc: None }),
            Self::Wasm => Some(Recipe::Wasm),
            Self::Make | Self::Native => None,
        }
    }
}

pub(super) fn read(top: Table, folder: &Folder) -> Read<Build> {
    let section = top.get("build", |it| it.table(&[&COMMON_KEYS[..], &OWN_KEYS].concat()))?;
    let value = |key| section.and_then(|section| section.value(key));
    let sources = top.need("source", |it| it.some(source))?;
    let files = value("files").map(|it| folder.files(it)).transpose()?.unwrap_or_default();
    if let Some(both) = sources.iter().find(|&name| files.contains_key(name)) {
        let cause =
            format!("{both} is in the build's `files` too, which would replace the student's");
        return Err(top.mistake_at("source", cause));
    }
    let found: Vec<Kind> =
        sources.iter().chain(files.keys()).filter_map(|it| Kind::of_file(it)).collect();
    let named = value("kind").map(|it| it.choice(&Kind::NAMES)).transpose()?;
    let told = value("run").map(|_| Kind::Native).or(found.iter().copied().max());
    let kind = named.or(told).ok_or_else(|| {
        let cause = "no file is .c, .cpp, .rs, .wasm or a Makefile; for another language, add \
                     [build] with a command such as run = [\"python3\", \"sum.py\"]";
        top.mistake_at("source", cause)
    })?;
    let has_its_file = match kind {
        Kind::Native => true,
        Kind::Wasm => sources.len() == 1,
        Kind::Cxx => found.contains(&Kind::Cxx) || found.contains(&Kind::C),
        _ => found.contains(&kind),
    };
    let name = Kind::NAMES.iter().find(|it| it.1 == kind).map_or("", |it| it.0);
    if !has_its_file {
        let cause = format!("these are not the files that a build of kind \"{name}\" takes");
        return Err(top.mistake_at("source", cause));
    }
    if let Some(stray) = OWN_KEYS.into_iter().filter(|it| !kind.keys().contains(it)).find_map(value)
    {
        return Err(stray.mistake(format_args!("it means nothing to a build of kind \"{name}\"")));
    }
    let recipe = match section {
        Some(section) => recipe(kind, section)?,
        None => kind.plain_recipe().ok_or_else(|| {
            top.mistake_at("source", "add [build] with the file that it makes: program = \"NAME\"")
        })?,
    };
    Ok(Build {
        files: files.iter().map(|(name, data)| (name.clone(), clean_source(name, data))).collect(),
        time: value("time").map_or(Ok(Build::DEFAULT_TIME), Value::time)?,
        memory_bytes: value("memory").map_or(Ok(Build::DEFAULT_MEMORY_BYTES), Value::size)?,
        sources,
        recipe,
    })
}

fn source(value: Value) -> Read<String> {
    let name = inner_name(value, value.str()?)?;
    if name.contains(['*', '?']) {
        return Err(value.mistake("name each file; for any number of them, build with a Makefile"));
    }
    Ok(name)
}

fn recipe(kind: Kind, section: Table) -> Read<Recipe> {
    let Some(mut recipe) = kind.plain_recipe() else {
        return Ok(if kind == Kind::Make {
            let program = section.need("program", |it| inner_name(it, it.str()?))?;
            Recipe::Make { target: section.get("target", Value::text)?, program }
        } else {
            let command =
                |value| words(value).and_then(|words| value.some(|_| Ok(())).and(Ok(words)));
            let run = section.need("run", command)?;
            Recipe::Native { command: section.or_default("command", command)?, run }
        });
    };
    match &mut recipe {
        Recipe::C { flags } | Recipe::Cxx { flags } => {
            *flags = section.get("flags", c_flags)?.unwrap_or(flags.clone());
        }
        Recipe::Rust { flags, rustc } => {
            *flags = section.get("flags", words)?.unwrap_or(flags.clone());
            *rustc = section.get("rustc", Value::text)?;
        }
        _ => {}
    }
    Ok(recipe)
}

fn c_flags(value: Value) -> Read<Vec<String>> {
    let flags = words(value)?;
    if let Some(flag) = flags.iter().find(|it| ["-o", "-c", "-S", "-E"].contains(&it.as_str())) {
        return Err(
            value.mistake(format_args!("leave out {flag}: wasq links and names the program"))
        );
    }
    if let Some(flag) = flags.iter().find(|it| it.starts_with('-') && it.contains(" -")) {
        return Err(value.mistake(format_args!("{flag:?} is several flags; give each its quotes")));
    }
    let arguments: Vec<OsString> = flags.iter().map(Into::into).collect();
    Request::parse(Language::C, &arguments).map_err(|cause| value.mistake(cause))?;
    Ok(flags)
}

pub(super) fn checker(value: Value, folder: &Folder) -> Read<Checker> {
    let name = inner_name(value, value.str()?.rsplit('/').next().unwrap_or_default())?;
    let data = folder.data(value)?;
    if let Some(recipe) = Kind::of_file(&name).and_then(Kind::plain_recipe) {
        return Ok(Checker { data: clean_source(&name, &data), name, recipe });
    }
    let data = data.as_typed();
    if !data.starts_with(b"#!") {
        return Err(
            value.mistake("expected a .c, .cpp, .rs or .wasm file, or a script with a #! line")
        );
    }
    if ["input", "output", "expected"].contains(&&*name) {
        return Err(value.mistake("the checker is given a file of that name; rename it"));
    }
    let recipe = Recipe::Native { command: Vec::new(), run: vec![format!("./{name}")] };
    Ok(Checker { name, data, recipe })
}
