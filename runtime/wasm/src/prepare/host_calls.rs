//! Turns the instructions that wasmtime cannot limit on a shared memory into calls to the host.
//!
//! A new import would renumber every function, so the calls go through a new table. A call is
//! longer than the instruction, so a function that has one is moved to the end of the module. In
//! its place stays a stub of the same length, which calls it and has its name in backtraces.

use wasm_encoder::{
    Encode, ExportKind, InstructionSink, NameMap, NameSection, RefType, SectionId, TableType,
    ValType,
};
use wasmparser::{
    BinaryReaderError, CompositeInnerType, FunctionBody, Operator, Parser, Payload, TypeRef,
};

use super::sections::Sections;
use super::{HOST_CALLS, START, export};

/// The name of each moved function, by which backtraces leave it out.
pub(crate) const MOVED_NAME: &str = "wasq.moved";

const FUNCTION_TYPE: u8 = 0x60;
/// Set in each byte of a number but its last.
const MORE_BYTES: u8 = 0x80;

/// An instruction that the host serves. Its number is its place in the table.
#[derive(Clone, Copy)]
pub(crate) enum HostCall {
    Grow,
    Wait32,
    Wait64,
    Notify,
}

impl HostCall {
    pub const ALL: [Self; 4] = [Self::Grow, Self::Wait32, Self::Wait64, Self::Notify];

    /// The instruction's operands, and then its offset if it has one.
    fn parameters(self) -> &'static [ValType] {
        use ValType::{I32, I64};
        match self {
            Self::Grow => &[I32],
            Self::Wait32 => &[I32, I32, I64, I32],
            Self::Wait64 => &[I32, I64, I64, I32],
            Self::Notify => &[I32, I32, I32],
        }
    }

    /// The call for an instruction, and its offset.
    fn replacing(operator: &Operator<'_>) -> Option<(Self, Option<u64>)> {
        match operator {
            Operator::MemoryGrow { .. } => Some((Self::Grow, None)),
            Operator::MemoryAtomicWait32 { memarg } => Some((Self::Wait32, Some(memarg.offset))),
            Operator::MemoryAtomicWait64 { memarg } => Some((Self::Wait64, Some(memarg.offset))),
            Operator::MemoryAtomicNotify { memarg } => Some((Self::Notify, Some(memarg.offset))),
            _ => None,
        }
    }
}

/// What a module has before anything is added.
#[derive(Default)]
struct Layout<'a> {
    /// For each type, how many parameters it has.
    parameters: Vec<usize>,
    imported_functions: usize,
    tables: u32,
    start: Option<u32>,
    /// The type of each function that has a body.
    types: Vec<u32>,
    bodies: Vec<FunctionBody<'a>>,
    /// Where the code section's content starts.
    code_start: usize,
}

/// `wasm` has one memory, which is shared.
pub(super) fn put_into(sections: &mut Sections<'_>, wasm: &[u8]) -> Result<(), BinaryReaderError> {
    let layout = Layout::of(wasm)?;
    let mut types = Vec::new();
    for call in HostCall::ALL {
        types.push(FUNCTION_TYPE);
        call.parameters().encode(&mut types);
        [ValType::I32].encode(&mut types);
    }
    sections.append(SectionId::Type, index(HostCall::ALL.len()), &types)?;

    let mut table = Vec::new();
    let (element_type, size) = (RefType::FUNCREF, HostCall::ALL.len() as u64);
    TableType { element_type, table64: false, minimum: size, maximum: Some(size), shared: false }
        .encode(&mut table);
    sections.append(SectionId::Table, 1, &table)?;
    export(sections, HOST_CALLS, ExportKind::Table, layout.tables)?;
    if let Some(start) = layout.start {
        sections.remove(SectionId::Start);
        export(sections, START, ExportKind::Func, start)?;
    }
    move_functions(sections, &layout, wasm)
}

fn move_functions(
    sections: &mut Sections<'_>,
    layout: &Layout<'_>,
    wasm: &[u8],
) -> Result<(), BinaryReaderError> {
    let (mut code, mut moved_code, mut moved_types) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = NameMap::new();
    let mut moved = 0;
    let mut previous_end = None;
    let mut count_bytes = 1;
    for (body, &ty) in layout.bodies.iter().zip(&layout.types) {
        // A body's size may be padded, so its own spelling is kept.
        let size_start = previous_end.replace(body.range().end).unwrap_or_else(|| {
            let count = wasm[layout.code_start..].iter().take_while(|&byte| byte & MORE_BYTES != 0);
            count_bytes += count.count();
            layout.code_start + count_bytes
        });
        let Some(changed) = with_host_calls(body, layout, wasm)? else {
            code.extend_from_slice(&wasm[size_start..body.range().end]);
            continue;
        };
        let new_index = index(layout.imported_functions + layout.bodies.len()) + moved;
        let parameters = layout.parameters.get(ty as usize).copied().unwrap_or_default();
        let stub = stub(index(parameters), new_index, body.range().len());
        put_padded(&mut code, index(stub.len()), body.range().start - size_start);
        code.extend(stub);
        changed.encode(&mut moved_code);
        ty.encode(&mut moved_types);
        names.append(new_index, MOVED_NAME);
        moved += 1;
    }

    let mut content = Vec::new();
    put_padded(&mut content, index(layout.bodies.len()) + moved, count_bytes);
    sections.replace(SectionId::Code, [content, code, moved_code].concat());
    let mut section = NameSection::new();
    section.functions(&names);
    let section = section.as_custom();
    sections.push_custom(&section.name, &section.data);
    sections.append(SectionId::Function, moved, &moved_types)
}

/// `None` if the function has no instruction to replace.
fn with_host_calls(
    body: &FunctionBody<'_>,
    layout: &Layout<'_>,
    wasm: &[u8],
) -> Result<Option<Vec<u8>>, BinaryReaderError> {
    let mut changed = Vec::new();
    let mut copied_to = body.range().start;
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let Some((call, offset)) = HostCall::replacing(&operator) else { continue };
        changed.extend_from_slice(&wasm[copied_to..start]);
        copied_to = operators.original_position();
        let mut sink = InstructionSink::new(&mut changed);
        if let Some(offset) = offset {
            sink.i32_const(u32::try_from(offset).unwrap_or(u32::MAX).cast_signed());
        }
        let ty = index(layout.parameters.len() + call as usize);
        sink.i32_const(call as i32).call_indirect(layout.tables, ty);
    }
    Ok((!changed.is_empty()).then(|| [&changed, &wasm[copied_to..body.range().end]].concat()))
}

/// A body that only calls `target`. It is longer than `length` only in place of a tiny function.
fn stub(parameters: u32, target: u32, length: usize) -> Vec<u8> {
    let mut body = vec![0];
    let mut sink = InstructionSink::new(&mut body);
    for parameter in 0..parameters {
        sink.local_get(parameter);
    }
    sink.call(target);
    // Debug info has no line for a function's first bytes, so the call comes last.
    let mut padding = Vec::new();
    for _ in body.len() + 1..length {
        InstructionSink::new(&mut padding).nop();
    }
    body.splice(1..1, padding);
    InstructionSink::new(&mut body).end();
    body
}

/// Writes a number in at least `length` bytes.
fn put_padded(bytes: &mut Vec<u8>, number: u32, length: usize) {
    let end = bytes.len() + length;
    number.encode(bytes);
    while bytes.len() < end {
        let last = bytes.len() - 1;
        bytes[last] |= MORE_BYTES;
        bytes.push(0);
    }
}

/// A count of things in a module, which is far smaller than 4 GiB.
fn index(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

impl<'a> Layout<'a> {
    fn of(wasm: &'a [u8]) -> Result<Self, BinaryReaderError> {
        let mut layout = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        let counts = group?.into_types().map(|ty| match ty.composite_type.inner {
                            CompositeInnerType::Func(function) => function.params().len(),
                            _ => 0,
                        });
                        layout.parameters.extend(counts);
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Func(_) => layout.imported_functions += 1,
                            TypeRef::Table(_) => layout.tables += 1,
                            _ => {}
                        }
                    }
                }
                Payload::FunctionSection(types) => {
                    layout.types = types.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::TableSection(tables) => layout.tables += tables.count(),
                Payload::StartSection { func, .. } => layout.start = Some(func),
                Payload::CodeSectionStart { range, .. } => layout.code_start = range.start,
                Payload::CodeSectionEntry(body) => layout.bodies.push(body),
                _ => {}
            }
        }
        Ok(layout)
    }
}
