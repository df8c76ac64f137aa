//! Changes a module before it is compiled, where the runner needs a hold on it.
//!
//! What the runner must know at load becomes an export, because exports survive in compiled code
//! and custom sections do not. Everything is added after what exists and no instruction moves, so
//! the module's indices, names and debug info stay true.

mod host_calls;
mod sections;

use std::borrow::Cow;

use wasm_encoder::{Encode, ExportKind, SectionId};
use wasmparser::{BinaryReaderError, Parser, Payload, TypeRef, ValType};

pub(crate) use self::host_calls::{HostCall, MOVED_NAME};
use self::sections::Sections;

/// Part of the name of compiled code. Raise it with any change to what is made here.
pub(crate) const VERSION: u8 = 1;

/// The custom section by which a module says that it leaves its first page unused.
const NULL_GUARD_SECTION: &str = "wasq.null_guard";

/// The export of the memory of a module with that section.
pub(crate) const GUARDED_MEMORY: &str = "wasq.guarded_memory";
/// The export of its first global, which the linker makes the stack pointer.
pub(crate) const STACK_POINTER: &str = "wasq.stack_pointer";
/// The export of a threaded module's table of [`HostCall`]s.
pub(crate) const HOST_CALLS: &str = "wasq.host_calls";
/// The export of its start function, which cannot run until that table is filled.
pub(crate) const START: &str = "wasq.start";

/// What a first reading finds.
#[derive(Default)]
struct Survey {
    wants_null_guard: bool,
    has_memory: bool,
    imports_shared_memory: bool,
    /// The type of each global.
    globals: Vec<wasmparser::GlobalType>,
}

pub(crate) fn prepare(wasm: &[u8]) -> Result<Cow<'_, [u8]>, BinaryReaderError> {
    let survey = Survey::of(wasm)?;
    let guarded = survey.wants_null_guard && survey.has_memory;
    if !guarded && !survey.imports_shared_memory {
        return Ok(wasm.into());
    }
    let mut sections = Sections::of(wasm)?;
    if guarded {
        export(&mut sections, GUARDED_MEMORY, ExportKind::Memory, 0)?;
        if survey.globals.first().is_some_and(|ty| ty.mutable && ty.content_type == ValType::I32) {
            export(&mut sections, STACK_POINTER, ExportKind::Global, 0)?;
        }
    }
    if survey.imports_shared_memory {
        host_calls::put_into(&mut sections, wasm)?;
    }
    Ok(sections.finish().into())
}

fn export(
    sections: &mut Sections<'_>,
    name: &str,
    kind: ExportKind,
    index: u32,
) -> Result<(), BinaryReaderError> {
    let mut entry = Vec::new();
    name.encode(&mut entry);
    kind.encode(&mut entry);
    index.encode(&mut entry);
    sections.append(SectionId::Export, 1, &entry)
}

impl Survey {
    fn of(wasm: &[u8]) -> Result<Self, BinaryReaderError> {
        let mut survey = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Memory(memory) => {
                                survey.has_memory = true;
                                survey.imports_shared_memory |= memory.shared;
                            }
                            TypeRef::Global(global) => survey.globals.push(global),
                            _ => {}
                        }
                    }
                }
                Payload::MemorySection(memories) => survey.has_memory |= memories.count() > 0,
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        survey.globals.push(global?.ty);
                    }
                }
                Payload::CustomSection(section) => {
                    survey.wants_null_guard |= section.name() == NULL_GUARD_SECTION;
                }
                _ => {}
            }
        }
        Ok(survey)
    }
}
