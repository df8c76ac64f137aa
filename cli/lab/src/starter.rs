//! Working labs to start from. Each asks for the same sum.

use crate::{Files, LAB_FILE};

const LAB: &str = include_str!("../starters/lab.toml");
const C: (&str, &str) = ("sum.c", include_str!("../starters/sum.c"));
const FUEL: &str = "# All points up to twice the reference's fuel, and none from five times.\n\
                    fuel_ratio = { full = 2, zero = 5 }\n";

/// One kind of lab.
pub struct Starter {
    /// What `lab new --kind` calls it.
    pub kind: &'static str,
    /// The reference's files and their text.
    sources: &'static [(&'static str, &'static str)],
    build: &'static str,
    /// The end of the last test.
    last: &'static str,
}

/// Every kind.
pub const STARTERS: [Starter; 7] = [
    Starter { kind: "c", sources: &[C], build: "flags = [\"-O2\", \"-Wall\"]", last: FUEL },
    Starter {
        kind: "c++",
        sources: &[("sum.cpp", include_str!("../starters/sum.cpp"))],
        build: "flags = [\"-O2\", \"-Wall\", \"-std=c++20\"]",
        last: FUEL,
    },
    Starter {
        kind: "rust",
        sources: &[("sum.rs", include_str!("../starters/sum.rs"))],
        build: "flags = [\"-O\"]",
        last: FUEL,
    },
    Starter {
        kind: "make",
        sources: &[("Makefile", "sum: sum.c\n\t$(CC) -O2 -Wall -o $@ $^\n"), C],
        build: "program = \"sum\"",
        last: FUEL,
    },
    Starter {
        kind: "mpi",
        sources: &[("sum.c", include_str!("../starters/sum_mpi.c"))],
        build: "flags = [\"-O2\", \"-Wall\"]",
        last: "ranks = 4\nspeedup = { full = 3, zero = 1 }\n",
    },
    Starter {
        kind: "openmp",
        sources: &[("sum.c", include_str!("../starters/sum_openmp.c"))],
        build: "flags = [\"-O2\", \"-Wall\", \"-fopenmp\"]",
        last: "threads = 4\nspeedup = { full = 3, zero = 1 }\n",
    },
    Starter {
        kind: "python",
        sources: &[("sum.py", include_str!("../starters/sum.py"))],
        build: "run = [\"python3\", \"sum.py\"]",
        last: "time = \"60s\"\n",
    },
];

/// The files of a new lab of this kind.
pub fn starter(kind: &str) -> Option<Files> {
    let starter = STARTERS.iter().find(|starter| starter.kind == kind)?;
    let names: Vec<_> = starter.sources.iter().map(|(name, _)| name).collect();
    let (toolchain, build, last) = (wasq_toolchain::VERSION, starter.build, starter.last);
    let lab = format!(
        "title = \"Sum of digits\"\ntoolchain = {toolchain}\nsource = {names:?}  # what each student \
         hands in\nreference = \"reference\"\n\n[build]\n{build}\n\n{LAB}{last}"
    );
    let reference = starter.sources.iter().map(|&(name, text)| (format!("reference/{name}"), text));
    let files = reference.chain([(LAB_FILE.to_owned(), &*lab)]);
    Some(files.map(|(name, text)| (name, text.as_bytes().into())).collect())
}
