//! `[[test]]`, with what it takes from its `[[group]]` and from `[defaults]`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use wasq_task::units::Size;
use wasq_toml::{Read, Table, Value, unknown};

use super::settings::{Context, KEYS, Settings, Stream};
use crate::{Comparison, Data, Files, Group, Judge, Limits, Run, Test};

const MAX_TESTS: usize = 1000;
const MAX_THREADS: u32 = 1024;
const DEFAULT_FUEL: u64 = 2_000_000_000;
const DEFAULT_TIME: Duration = Duration::from_secs(10);
const DEFAULT_MEMORY_BYTES: u64 = 256 << 20;
/// Each further rank or thread has a stack of 8 MiB, and needs some room beside it.
const MEMORY_BYTES_A_THREAD: u64 = 16 << 20;
const DEFAULT_OUTPUT_BYTES: u64 = 1 << 20;

/// The tables that describe tests, with no unknown key in them.
pub(super) struct Sections<'a> {
    top: Table<'a>,
    defaults: Option<Table<'a>>,
    groups: Vec<Table<'a>>,
    tests: Vec<Table<'a>>,
}

impl<'a> Sections<'a> {
    pub fn of(top: Table<'a>) -> Read<Self> {
        let tables = |key, own: [&str; 2]| {
            top.or_default(key, |it| it.tables(&[&own[..], &KEYS].concat(), MAX_TESTS))
        };
        Ok(Self {
            defaults: top.get("defaults", |it| it.table(&KEYS))?,
            groups: tables("group", ["name", "all_or_nothing"])?,
            tests: tables("test", ["name", "group"])?,
            top,
        })
    }

    pub fn read(self, context: Context) -> Read<Vec<Test>> {
        let defaults = self.defaults.map(|table| Settings::read(table, context)).transpose()?;
        let mut groups = BTreeMap::new();
        for &table in &self.groups {
            let name = table.need("name", Value::text)?;
            let all_or_nothing = table.or_default("all_or_nothing", Value::flag)?;
            let group = Group { name: name.clone(), all_or_nothing };
            if groups.insert(name, (group, Settings::read(table, context)?, table)).is_some() {
                return Err(table.mistake_at("name", "another group has this name"));
            }
        }
        let (mut tests, mut names) = (Vec::new(), BTreeSet::new());
        for table in self.tests {
            let name = table.need("name", Value::text)?;
            if !names.insert(name.clone()) {
                return Err(table.mistake_at("name", "another test has this name"));
            }
            let group = table.get("group", |value| {
                let name = value.str()?;
                groups.get(name).ok_or_else(|| match groups.is_empty() {
                    true => value.mistake(format_args!("add a [[group]] with name = {name:?}")),
                    false => value.mistake(unknown("group", name, groups.keys().map(|it| &**it))),
                })
            })?;
            let own = Settings::read(table, context)?;
            let layers = [Some(&own), group.map(|it| &it.1), defaults.as_ref()];
            let layers = Layers(layers.into_iter().flatten().collect());
            let test = layers.test(name, group.map(|it| it.0.clone()));
            check(&test, &layers, table, context)?;
            tests.push(test);
        }
        let is_used = |group: &Group| tests.iter().any(|test| test.group.as_ref() == Some(group));
        if let Some((group, _, table)) = groups.values().find(|it| !is_used(&it.0)) {
            let cause = format!("no test is in it; give each of them group = {:?}", group.name);
            return Err(table.mistake(cause));
        }
        if tests.is_empty() {
            return Err(self.top.mistake("the lab has no [[test]]"));
        }
        Ok(tests)
    }
}

/// A test's own settings, then its group's, then the lab's.
struct Layers<'a>(Vec<&'a Settings>);

impl<'a> Layers<'a> {
    fn first<T>(&self, pick: impl Fn(&'a Settings) -> Option<T>) -> Option<T> {
        self.0.iter().copied().find_map(pick)
    }

    /// Variables and files add up, and the nearer of two with one name wins.
    fn all<T: Clone>(
        &self,
        pick: impl Fn(&Settings) -> &BTreeMap<String, T>,
    ) -> BTreeMap<String, T> {
        self.0.iter().rev().flat_map(|layer| pick(layer).clone()).collect()
    }

    fn test(&self, name: String, group: Option<Group>) -> Test {
        let is_binary = self.first(|it| it.binary).unwrap_or(false);
        let clean = |data: &Data| if is_binary { data.clone() } else { data.as_typed() };
        let clean_all =
            |files: &Files| files.iter().map(|(name, data)| (name.clone(), clean(data))).collect();
        let bytes = |stream: &Stream| match stream {
            Stream::Written(data) => data.clone(),
            Stream::File(data) => clean(data),
        };
        let stdout = self.first(|it| it.stdout.as_ref()).map(bytes);
        let expected_files: Files =
            self.first(|it| it.expected_files.as_ref()).map(clean_all).unwrap_or_default();
        let run = Run {
            args: self.first(|it| it.args.clone()).unwrap_or_default(),
            env: self.all(|it| &it.env),
            stdin: self.first(|it| it.stdin.as_ref()).map(bytes).unwrap_or_default(),
            files: clean_all(&self.all(|it| &it.files)),
            collected: expected_files.keys().cloned().collect(),
            limits: self.limits(expected_bytes(stdout.as_ref(), &expected_files)),
        };
        Test {
            hidden: self.first(|it| it.hidden).unwrap_or(false),
            points: self.first(|it| it.points).unwrap_or(1.0),
            exit_code: self.first(|it| it.exit_code).unwrap_or(0),
            judge: self.judge(),
            fuel_ratio: self.first(|it| it.fuel_ratio),
            speedup: self.first(|it| it.speedup),
            reference_fuel: self.first(|it| it.reference_fuel),
            reference_seconds: self.first(|it| it.reference_seconds),
            name,
            group,
            run,
            stdout,
            expected_files,
        }
    }

    fn limits(&self, expected_bytes: u64) -> Limits {
        let ranks = self.first(|it| it.ranks).unwrap_or(1);
        let threads = self.first(|it| it.threads).unwrap_or(1);
        let memory = DEFAULT_MEMORY_BYTES + MEMORY_BYTES_A_THREAD * u64::from(ranks * threads - 1);
        // Rounded, so that mending an expected output seldom changes the run.
        let output =
            (2 * expected_bytes).next_power_of_two().clamp(DEFAULT_OUTPUT_BYTES, 256 << 20);
        Limits {
            fuel: self.first(|it| it.fuel).unwrap_or(DEFAULT_FUEL),
            time: self.first(|it| it.time).unwrap_or(DEFAULT_TIME),
            memory_bytes: self.first(|it| it.memory_bytes).unwrap_or(memory),
            output_bytes: self.first(|it| it.output_bytes).unwrap_or(output),
            ranks,
            threads,
        }
    }

    fn judge(&self) -> Judge {
        let compares = |it: &Settings| it.compare.is_some() || it.tolerance.is_some();
        let nearest = self.first(|it| (it.checker.is_some() || compares(it)).then_some(it));
        if let Some(checker) = nearest.and_then(|it| it.checker.clone()) {
            return Judge::Checker(checker);
        }
        // `compare = "exact"` undoes a tolerance from further out.
        let is_exact = |it: &Settings| it.compare == Some(Comparison::default());
        let tolerance =
            self.first(|it| (it.tolerance.is_some() || is_exact(it)).then_some(it.tolerance));
        let compare = self.first(|it| it.compare).unwrap_or_default();
        Judge::Compare(Comparison { tolerance: tolerance.flatten(), ..compare })
    }
}

fn expected_bytes(stdout: Option<&Data>, files: &Files) -> u64 {
    stdout.into_iter().chain(files.values()).map(|data| data.len() as u64).sum()
}

/// The mistakes that show only once the layers are put together.
fn check(test: &Test, layers: &Layers, table: Table, context: Context) -> Read<()> {
    let limits = test.run.limits;
    let expects_something = test.stdout.is_some()
        || !test.expected_files.is_empty()
        || layers.first(|it| it.exit_code).is_some()
        || matches!(test.judge, Judge::Checker(_));
    let lacks_reference =
        "it is measured against the reference; add reference = \"FOLDER\" at the top";
    let needs_seconds = test.speedup.is_some_and(|it| !it.against_own);
    let (key, cause) = if !expects_something {
        (
            "",
            "it expects nothing; add stdout, stdout_file, expect_files, checker or exit_code"
                .into(),
        )
    } else if expected_bytes(test.stdout.as_ref(), &test.expected_files) > limits.output_bytes {
        ("output", format!("more is expected than its limit of {}", Size(limits.output_bytes)))
    } else if limits.ranks * limits.threads > MAX_THREADS {
        ("threads", format!("all its ranks together may have at most {MAX_THREADS} threads"))
    } else if test.speedup.is_some() && limits.ranks * limits.threads == 1 {
        ("speedup", "a speed-up needs more than one of `ranks` or `threads`".into())
    } else if test.fuel_ratio.is_some() && test.reference_fuel.is_none() && !context.has_reference {
        ("fuel_ratio", lacks_reference.into())
    } else if needs_seconds && test.reference_seconds.is_none() && !context.has_reference {
        ("speedup", lacks_reference.into())
    } else {
        return Ok(());
    };
    Err(table.mistake_at(key, cause))
}
