//! Finds at submission what would keep a program from starting.
//!
//! It runs unconfined, so it compiles none of the program's code. Imports are checked against the
//! linkers that run programs, so the two cannot drift apart.

use wasmparser::types::{EntityType, Types, TypesRef};
use wasmparser::{BinaryReaderError, ComponentExternalKind, Parser, Payload, Validator};
use wasmtime::component::Component;
use wasq_task::printable;
use wasq_task::units::Size;

use crate::engine::{self, one_line};
use crate::{EngineError, Settings, module, mpi, p1, p2, threads};

/// The largest module or component.
pub const MAX_PROGRAM_BYTES: usize = 256 << 20;

const MAGIC: &[u8] = b"\0asm";
const HEADER_BYTES: usize = 8;
const MAX_QUOTED_CHARS: usize = 300;

/// Why a program cannot run. Each message can follow the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    /// It does not start as wasm does.
    #[error("not a WebAssembly program")]
    NotWasm,
    /// It is over [`MAX_PROGRAM_BYTES`].
    #[error(
        "{} is over the limit of {} for a wasm program; strip it or move its data into files",
        Size(*bytes as u64),
        Size(MAX_PROGRAM_BYTES as u64)
    )]
    TooLarge {
        /// Its size.
        bytes: usize,
    },
    /// It ends inside its header or a section.
    #[error("truncated after {bytes} bytes; copy or build it again")]
    Truncated {
        /// Its size.
        bytes: usize,
    },
    /// It breaks a rule of WebAssembly, or uses a proposal that is off.
    #[error("invalid WebAssembly at byte {offset}: {reason}")]
    Invalid {
        /// Where in the binary.
        offset: usize,
        /// The rule.
        reason: String,
    },
    /// It has a shared memory in some other way than threaded programs do.
    #[error(
        "has a shared memory, which must be a module's only memory, imported and 32-bit; build it \
         for wasm32-wasip1-threads"
    )]
    SharedMemory,
    /// A module that starts threads and has nothing for them to run.
    #[error("starts threads but exports no function `wasi_thread_start` of type (i32 i32) -> ()")]
    NoThreadEntry,
    /// It calls an MPI function that is not built.
    #[error("calls {name}, which wasq's MPI does not have")]
    MissingMpi {
        /// The function.
        name: String,
    },
    /// A module with nothing to start.
    #[error("exports no function `_start` of type () -> (); build a program, not a library")]
    NoStart,
    /// A module that calls WASI with no memory to pass data in.
    #[error("calls WASI or MPI but exports no 32-bit memory named `memory`")]
    NoMemory,
    /// A component with nothing to start.
    #[error("a component that does not export wasi:cli/run@0.2; build a command, not a library")]
    NoRun,
    /// A module's import is not provided.
    #[error("imports `{name}`, which wasq does not provide; build it for wasm32-wasip1")]
    MissingImport {
        /// The module and name.
        name: String,
    },
    /// A module's import is provided with another type.
    #[error("imports `{name}` with the wrong type; it is a function {expected}")]
    ImportType {
        /// The module and name.
        name: String,
        /// The provided signature.
        expected: String,
    },
    /// A component's import is not provided, or has another type.
    #[error("needs more than WASI 0.2 commands get: {reason}")]
    ComponentImport {
        /// What the linker said, with the import's name.
        reason: String,
    },
    /// Our fault, not the program's.
    #[error(transparent)]
    Engine(#[from] EngineError),
}

impl From<BinaryReaderError> for CheckError {
    fn from(error: BinaryReaderError) -> Self {
        Self::Invalid { offset: error.offset(), reason: quoted(error.message()) }
    }
}

/// Checks a module or a component in binary form.
pub fn check(bytes: &[u8]) -> Result<(), CheckError> {
    if !bytes.starts_with(MAGIC) {
        return Err(CheckError::NotWasm);
    }
    if bytes.len() > MAX_PROGRAM_BYTES {
        return Err(CheckError::TooLarge { bytes: bytes.len() });
    }
    if is_truncated(bytes) {
        return Err(CheckError::Truncated { bytes: bytes.len() });
    }
    let engine = engine::start(engine::config(Settings::default()).parallel_compilation(false))?;
    let types = Validator::new_with_features(engine.get_wasm_features()).validate_all(bytes)?;
    if Parser::is_component(bytes) {
        check_component(&engine, bytes)
    } else {
        check_module(&engine, &types)
    }
}

/// Whether the bytes end inside the header or a section.
fn is_truncated(bytes: &[u8]) -> bool {
    let Some(sections) = bytes.get(HEADER_BYTES..) else { return true };
    let mut reader = wasmparser::BinaryReader::new(sections, HEADER_BYTES);
    while !reader.eof() {
        if reader.read_u8().and_then(|_id| reader.read_reader()).is_err() {
            return true;
        }
    }
    false
}

fn check_module(engine: &wasmtime::Engine, types: &Types) -> Result<(), CheckError> {
    let types = types.as_ref();
    let imports = || types.core_imports().into_iter().flatten();
    let is_threads_memory = |entity: EntityType| matches!(entity, EntityType::Memory(memory) if memory.shared && !memory.memory64);
    let is_threaded =
        types.memory_count() == 1 && imports().any(|import| is_threads_memory(import.2));
    if !is_threaded && (0..types.memory_count()).any(|index| types.memory_at(index).shared) {
        return Err(CheckError::SharedMemory);
    }
    let export = |wanted| {
        types.core_exports()?.find_map(|(name, entity)| (name == wanted).then_some(entity))
    };
    let exports = |name, expected| {
        export(name).and_then(|entity| signature(types, entity)).as_deref() == Some(expected)
    };
    if !exports("_start", "() -> ()") {
        return Err(CheckError::NoStart);
    }

    let linker =
        module::linker(engine).map_err(|error| EngineError::Start { reason: one_line(&error) })?;
    let provided = p1::types_in(&linker, wasmtime::Store::new(engine, Default::default()));
    let mut needs_memory = false;
    for (module, field, entity) in imports().filter(|import| !is_threads_memory(import.2)) {
        let name = || quoted(&format!("{module}.{field}"));
        let function = if module == mpi::MODULE {
            let missing = || CheckError::MissingMpi { name: quoted(field) };
            wasq_mpi::import_type(engine, field).ok_or_else(missing)?
        } else {
            let function = provided.get(&(module.into(), field.into())).cloned();
            function.ok_or_else(|| CheckError::MissingImport { name: name() })?
        };
        let expected = spell(function.params(), function.results());
        if signature(types, entity).as_ref() != Some(&expected) {
            return Err(CheckError::ImportType { name: name(), expected });
        }
        if field == threads::SPAWN && !exports(threads::ENTRY, "(i32 i32) -> ()") {
            return Err(CheckError::NoThreadEntry);
        }
        needs_memory |= module == mpi::MODULE || !is_threaded && field != p1::EXIT;
    }
    match export(p1::MEMORY) {
        Some(EntityType::Memory(memory)) if !memory.memory64 => Ok(()),
        _ if needs_memory => Err(CheckError::NoMemory),
        _ => Ok(()),
    }
}

fn signature(types: TypesRef<'_>, entity: EntityType) -> Option<String> {
    let EntityType::Func(id) = entity else { return None };
    let function = types[id].unwrap_func();
    Some(spell(function.params().iter(), function.results().iter()))
}

fn spell<T: ToString>(params: impl Iterator<Item = T>, results: impl Iterator<Item = T>) -> String {
    fn list<T: ToString>(types: impl Iterator<Item = T>) -> String {
        types.map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
    }
    format!("({}) -> ({})", list(params), list(results))
}

fn check_component(engine: &wasmtime::Engine, bytes: &[u8]) -> Result<(), CheckError> {
    let mut depth = 0;
    let mut exports_run = false;
    let mut before_code = true;
    let mut imports_end = HEADER_BYTES;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::ModuleSection { .. } | Payload::ComponentSection { .. } => {
                depth += 1;
                before_code = false;
            }
            Payload::End(_) => depth -= 1,
            Payload::MemorySection(all) if all.clone().into_iter().flatten().any(|m| m.shared) => {
                return Err(CheckError::SharedMemory);
            }
            Payload::ComponentImportSection(imports) if before_code => {
                imports_end = imports.range().end;
            }
            Payload::ComponentExportSection(exports) if depth == 0 => {
                exports_run |= exports.into_iter().flatten().any(|export| {
                    export.kind == ComponentExternalKind::Instance
                        && export.name.name.starts_with("wasi:cli/run@0.2.")
                });
            }
            _ => {}
        }
    }
    if !exports_run {
        return Err(CheckError::NoRun);
    }

    // The linker can only judge a component. Toolchains put the imports before any code, and that
    // part alone is a component with nothing to compile. An import after it fails at load.
    Component::from_binary(engine, &bytes[..imports_end])
        .and_then(|imports| p2::linker(engine)?.instantiate_pre(&imports))
        .map(drop)
        .map_err(|error| CheckError::ComponentImport { reason: quoted(&format!("{error:#}")) })
}

/// Text that holds names which the program chose, as part of one short line.
fn quoted(text: &str) -> String {
    printable(&text.chars().take(MAX_QUOTED_CHARS).collect::<String>().replace('\n', " "))
}
