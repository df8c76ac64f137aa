//! The part of a lab that students may have.
//!
//! It is written afresh from the visible tests, so no comment, default or stray file of the teacher's
//! can come with it.

use toml::{Table, Value, toml};
use wasq_task::units::Time;

use crate::{Data, Files, Judge, LAB_FILE, Lab, Recipe, Test};

/// Longer input and output get files of their own.
const MAX_WRITTEN_BYTES: usize = 2000;

impl Lab {
    /// Leaves out the hidden tests.
    pub fn without_hidden_tests(mut self) -> Self {
        self.tests.retain(|test| !test.hidden);
        self
    }

    /// A lab file and its data, with no hidden test and no reference. The reference's figures must
    /// have been filled in.
    pub fn handout(&self) -> Files {
        let mut handout = Handout::default();
        let (title, source) = (self.title.clone(), self.build.sources.clone());
        let toolchain = wasq_toolchain::VERSION;
        let mut top = toml! { title = title toolchain = toolchain source = source };
        top.insert("build".into(), handout.build(self).into());
        let (mut tests, mut groups) = (Vec::new(), Vec::new());
        for test in self.tests.iter().filter(|test| !test.hidden) {
            tests.push(handout.test(test, tests.len() + 1, self.build.is_native()));
            let group = test.group.clone().map(|group| {
                let (name, all_or_nothing) = (group.name, group.all_or_nothing);
                toml! { name = name all_or_nothing = all_or_nothing }
            });
            groups.extend(group.filter(|group| !groups.contains(group)));
        }
        put(&mut top, "group", Some(groups).filter(|groups| !groups.is_empty()));
        top.insert("test".into(), tests.into());
        handout.files.insert(LAB_FILE.into(), top.to_string().as_bytes().into());
        handout.files
    }
}

#[derive(Default)]
struct Handout {
    files: Files,
}

impl Handout {
    fn add(&mut self, path: String, data: &Data) -> String {
        self.files.insert(path.clone(), data.clone());
        path
    }

    fn add_all(&mut self, folder: &str, files: &Files) -> Option<Table> {
        let mut add = |name, data| Value::from(self.add(format!("{folder}/{name}"), data));
        let table: Table =
            files.iter().map(|(name, data)| (name.clone(), add(name, data))).collect();
        Some(table).filter(|table| !table.is_empty())
    }

    fn build(&mut self, lab: &Lab) -> Table {
        let mut table = match lab.build.recipe.clone() {
            Recipe::C { flags } => toml! { kind = "c" flags = flags },
            Recipe::Cxx { flags } => toml! { kind = "c++" flags = flags },
            Recipe::Wasm => toml! { kind = "wasm" },
            Recipe::Rust { flags, rustc } => {
                with(toml! { kind = "rust" flags = flags }, "rustc", rustc)
            }
            Recipe::Make { target, program } => {
                with(toml! { kind = "make" program = program }, "target", target)
            }
            Recipe::Native { command, run } => {
                let command = Some(command).filter(|command| !command.is_empty());
                with(toml! { kind = "native" run = run }, "command", command)
            }
        };
        put(&mut table, "files", self.add_all("given", &lab.build.files));
        put(&mut table, "time", Some(Time(lab.build.time).to_string()));
        put(&mut table, "memory", Some(size(lab.build.memory_bytes)));
        table
    }

    fn test(&mut self, test: &Test, number: usize, is_native: bool) -> Table {
        let (run, limits) = (&test.run, test.run.limits);
        let (name, points, exit_code) = (test.name.clone(), test.points, test.exit_code);
        let (memory, output) = (size(limits.memory_bytes), size(limits.output_bytes));
        let mut table = toml! {
            name = name points = points exit_code = exit_code memory = memory output = output
        };
        let folder = format!("tests/{number}");
        for (key, data) in [("stdin", Some(&run.stdin)), ("stdout", test.stdout.as_ref())] {
            let Some(data) = data else { continue };
            match str::from_utf8(data).ok().filter(|text| text.len() <= MAX_WRITTEN_BYTES) {
                Some(text) => put(&mut table, key, Some(text)),
                None => {
                    let path = self.add(format!("{folder}/{key}"), data);
                    put(&mut table, &format!("{key}_file"), Some(path));
                }
            }
        }
        let files = run.files.values().chain(test.expected_files.values());
        let is_binary =
            files.chain(&test.stdout).chain([&run.stdin]).any(|it| it.as_typed() != *it);
        let table = &mut table;
        put(table, "binary", is_binary.then_some(true));
        put(table, "group", test.group.clone().map(|group| group.name));
        put(table, "args", Some(run.args.clone()).filter(|args| !args.is_empty()));
        put(table, "env", Some(run.env.clone()).filter(|env| !env.is_empty()));
        put(table, "files", self.add_all(&format!("{folder}/files"), &run.files));
        put(
            table,
            "expect_files",
            self.add_all(&format!("{folder}/expected"), &test.expected_files),
        );
        put(table, "ranks", Some(limits.ranks).filter(|&ranks| ranks > 1));
        put(table, "threads", Some(limits.threads).filter(|&threads| threads > 1));
        put(table, "fuel", (!is_native).then_some(limits.fuel.cast_signed()));
        put(table, "time", is_native.then(|| Time(limits.time).to_string()));
        self.add_judge(table, test, &folder);
        add_scales(table, test);
        std::mem::take(table)
    }

    fn add_judge(&mut self, table: &mut Table, test: &Test, folder: &str) {
        let comparison = match &test.judge {
            Judge::Compare(comparison) => comparison,
            Judge::Checker(checker) => {
                let path = self.add(format!("{folder}/checker/{}", checker.name), &checker.data);
                return put(table, "checker", Some(path));
            }
        };
        let spaces = comparison.ignores_white_space.then_some("whitespace");
        let order = comparison.any_order.then_some("any-order");
        let compare: Vec<_> = spaces.into_iter().chain(order).collect();
        put(table, "compare", Some(compare).filter(|compare| !compare.is_empty()));
        let bounds = comparison.tolerance.map(|it| (it.absolute, it.relative));
        let tolerance = |(absolute, relative)| toml! { absolute = absolute relative = relative };
        put(table, "tolerance", bounds.map(tolerance));
    }
}

fn add_scales(table: &mut Table, test: &Test) {
    let scale = |crate::Scale { full, zero }| toml! { full = full zero = zero };
    put(table, "fuel_ratio", test.fuel_ratio.map(scale));
    let speedup =
        |it: crate::Speedup| with(scale(it.scale), "against", it.against_own.then_some("own"));
    put(table, "speedup", test.speedup.map(speedup));
    put(table, "reference_fuel", test.reference_fuel.map(u64::cast_signed));
    put(table, "reference_seconds", test.reference_seconds);
}

fn put(table: &mut Table, key: &str, value: Option<impl Into<Value>>) {
    table.extend(value.map(|value| (key.to_owned(), value.into())));
}

fn with(mut table: Table, key: &str, value: Option<impl Into<Value>>) -> Table {
    put(&mut table, key, value);
    table
}

fn size(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) { format!("{}M", bytes >> 20) } else { format!("{bytes}B") }
}
