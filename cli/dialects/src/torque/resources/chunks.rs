//! What the sums of `nodes=` and `select=` ask for, and how `place=` lays it out.

use wasq_core::Filter;

use super::grammar::{self, Field};
use crate::torque::quoted;
use crate::torque::units::{parse_memory, parse_number};

/// More than any site has, and few enough that products fit in 64 bits.
pub const MAX_COUNT: u32 = 10_000_000;
/// Each is a line of the node file.
const MAX_RANKS_PER_CHUNK: u32 = 4096;
const GPU_MODES: [&str; 6] =
    ["default", "shared", "exclusive", "exclusive_process", "exclusive_thread", "reseterr"];

/// One part of a sum: some alike chunks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chunks {
    pub count: u32,
    /// A word in place of the count: a host, or else a property.
    pub name: Option<String>,
    pub cores: u32,
    pub gpus: u32,
    pub memory: Option<u64>,
    pub ranks: Option<u32>,
    pub threads: Option<u32>,
    pub filter: Option<Filter>,
    pub warnings: Vec<String>,
}

type Setter = fn(&mut Chunks, &str) -> Result<(), String>;

const CORES: Setter = |chunks, text| parse_count(text).map(|count| chunks.cores = count);
const GPUS: Setter =
    |chunks, text| parse_number(text, 0, MAX_COUNT).map(|count| chunks.gpus = count);
const HOST: Setter = |chunks, text| {
    chunks.require(Filter::equals("host", text));
    Ok(())
};

const NODE_FIELDS: [(&str, Setter); 3] = [("ppn", CORES), ("ncpus", CORES), ("gpus", GPUS)];

const SELECT_FIELDS: [(&str, Setter); 9] = [
    ("ncpus", CORES),
    ("ngpus", GPUS),
    ("mem", |chunks, text| parse_memory(text).map(|bytes| chunks.memory = Some(bytes))),
    ("vmem", |chunks, text| {
        chunks.memory.get_or_insert(parse_memory(text)?);
        chunks.warnings.push(super::virtual_memory_note("vmem", "mem"));
        Ok(())
    }),
    ("mpiprocs", |chunks, text| {
        parse_number(text, 0, MAX_RANKS_PER_CHUNK).map(|count| chunks.ranks = Some(count))
    }),
    ("ompthreads", |chunks, text| parse_count(text).map(|count| chunks.threads = Some(count))),
    ("host", HOST),
    ("vnode", HOST),
    ("ppn", |_, _| Err("ppn belongs to nodes=; in select= it is called ncpus".to_owned())),
];

pub fn parse_count(text: &str) -> Result<u32, String> {
    parse_number(text, 1, MAX_COUNT)
}

impl Chunks {
    pub fn new(count: u32, cores: u32) -> Self {
        Self { count, cores, ..Self::default() }
    }

    pub fn require(&mut self, filter: Filter) {
        self.filter = Some(both(self.filter.take(), filter));
    }
}

pub fn both(first: Option<Filter>, second: Filter) -> Filter {
    match first {
        Some(first) => first.and(second),
        None => second,
    }
}

fn setter(table: &[(&str, Setter)], name: &str) -> Option<Setter> {
    table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, setter)| setter)
}

/// The count that a part starts with, and the fields after it.
fn counted<'a>(part: &'a [Field<'a>]) -> Result<(Option<u32>, &'a [Field<'a>]), String> {
    match part {
        [Field { name, value: None }, rest @ ..]
            if name.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'-' | b'.')) =>
        {
            Ok((Some(parse_count(name)?), rest))
        }
        _ => Ok((None, part)),
    }
}

/// Reads `2:ppn=4:fast+n007:gpus=1`.
pub fn parse_nodes(text: &str) -> Result<Vec<Chunks>, String> {
    let one = |part: &Vec<Field<'_>>| {
        let (count, mut fields) = counted(part)?;
        let mut chunks = Chunks::new(count.unwrap_or(1), 1);
        if let (None, [Field { name, value: None }, rest @ ..]) = (count, fields) {
            (chunks.name, fields) = (Some((*name).to_owned()), rest);
        }
        for &Field { name, value } in fields {
            match (value, setter(&NODE_FIELDS, name)) {
                (Some(value), Some(set)) => set(&mut chunks, value)?,
                (None, Some(_)) => return Err(format!("{name} needs a number, as in {name}=4")),
                (Some(_), None) => {
                    return Err(format!("{} is neither ppn nor gpus", quoted(name)));
                }
                (None, None) if chunks.gpus > 0 && GPU_MODES.contains(&name) => {
                    let warning =
                        format!("the GPU mode {name} has no effect: a job has its GPUs to itself");
                    chunks.warnings.push(warning);
                }
                (None, None) => chunks.require(Filter::has(name)),
            }
        }
        Ok(chunks)
    };
    grammar::sum(text)?.iter().map(one).collect()
}

/// Reads `2:ncpus=4:mem=2gb+1:ngpus=1`. A name that PBS does not define is a property of the node.
pub fn parse_select(text: &str) -> Result<Vec<Chunks>, String> {
    let one = |part: &Vec<Field<'_>>| {
        let (count, fields) = counted(part)?;
        let mut chunks = Chunks::new(count.unwrap_or(1), 1);
        for &Field { name, value } in fields {
            let value = value.ok_or_else(|| format!("{} needs a value", quoted(name)))?;
            match (setter(&SELECT_FIELDS, name), value.to_ascii_lowercase().as_str()) {
                (Some(set), _) => set(&mut chunks, value)?,
                (None, "any") => {}
                (None, "true") => chunks.require(Filter::has(name)),
                (None, "false") => chunks.require(Filter::has(name).negated()),
                (None, _) => chunks.require(Filter::equals(name, value)),
            }
        }
        Ok(chunks)
    };
    grammar::sum(text)?.iter().map(one).collect()
}

/// How chunks lie over nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrangement {
    /// Anywhere.
    #[default]
    Free,
    /// All on one node.
    Pack,
    /// Each on a node of its own.
    Scatter,
}

/// What `place=` says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub arrangement: Arrangement,
    pub exclusive: bool,
    /// A property that all the nodes agree on.
    pub group: Option<String>,
}

/// Reads `scatter:excl:group=switch`.
pub fn parse_place(text: &str) -> Result<Place, String> {
    let mut place = Place::default();
    for Field { name, value } in grammar::sum(text)?.into_iter().flatten() {
        match (name, value) {
            ("free", None) => place.arrangement = Arrangement::Free,
            ("pack", None) => place.arrangement = Arrangement::Pack,
            ("scatter" | "vscatter", None) => place.arrangement = Arrangement::Scatter,
            ("excl" | "exclhost", None) => place.exclusive = true,
            ("shared", None) => place.exclusive = false,
            ("group", Some(property)) => place.group = Some(property.to_lowercase()),
            _ => {
                let known = "free, pack, scatter, vscatter, excl, exclhost, shared and group=NAME";
                return Err(format!("{} is none of {known}", quoted(name)));
            }
        }
    }
    Ok(place)
}
