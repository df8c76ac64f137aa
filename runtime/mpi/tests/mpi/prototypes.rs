//! What `mpi.h` says of each import's parameters.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

pub struct Prototype {
    pub name: &'static str,
    /// The number of the header that declares it, and so of its subject.
    pub header: usize,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    /// Without `const` and `*`.
    pub ty: String,
    pub name: String,
    pub is_pointer: bool,
}

pub const HEADERS: [&str; 8] = [
    "collectives",
    "communicators",
    "datatypes",
    "environment",
    "files",
    "messages",
    "topologies",
    "windows",
];

/// In the order of [`wasq_mpi::import_names`].
pub static PROTOTYPES: LazyLock<Vec<Prototype>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../guest-sdk/c/include/wasq");
    let headers = HEADERS.map(|name| fs::read_to_string(folder.join(format!("mpi_{name}.h"))));
    let headers = headers.map(Result::unwrap);
    let find = |name| {
        let starts = [format!("({name}, ("), format!(" {name}(")];
        headers.iter().enumerate().find_map(|(header, text)| {
            let (_, rest) = starts.iter().find_map(|start| text.split_once(start))?;
            let list = rest.split_once(')')?.0.split(',').filter(|&text| text != "void");
            Some(Prototype { name, header, parameters: list.map(Parameter::read).collect() })
        })
    };
    wasq_mpi::import_names().map(|name| find(name).expect(name)).collect()
});

impl Prototype {
    pub fn named(name: &str) -> &'static Self {
        PROTOTYPES.iter().find(|prototype| prototype.name == name).expect(name)
    }

    pub fn has(&self, parameter: &str) -> bool {
        self.parameters.iter().any(|it| it.name == parameter && !it.is_pointer)
    }
}

impl Parameter {
    fn read(text: &str) -> Self {
        let words = text.split([' ', '\n', '*', '[']);
        let mut words = words.filter(|&word| !word.is_empty() && word != "const").map(String::from);
        let (ty, name) = (words.next().unwrap(), words.next().unwrap());
        Self { ty, name, is_pointer: text.contains(['*', '[']) }
    }
}
