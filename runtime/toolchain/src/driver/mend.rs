//! Mends or refuses calls whose type is not their function's.
//!
//! Old C makes such calls: `time(NULL)` without `<time.h>`, or `void main()`. Natively most work.
//! wasm-ld warns, and sends the call to a stub that traps. Where the native result is well defined,
//! an adapter is linked in and the calls are pointed at it. The linker pads each call's index to
//! five bytes, so no code moves and the line tables stay true.

use std::fmt::Write;

use wasmparser::{FuncType, Operator, ValType};

use super::module::Module;
use crate::error::{Error, Result};

const STUB: &str = "signature_mismatch:";
/// The compiler's own stub, for a call in the same file as the function.
const LOCAL_STUB: &str = "_bitcast_invalid";
const WARNING: &str = "wasm-ld: warning: function signature mismatch: ";
const DEFINITION: &str = ">>> defined as ";
const PADDED_INDEX_BYTES: usize = 5;

pub(super) struct Mends {
    mends: Vec<Mend>,
    /// The linker's warnings, with ours in place of those about signatures.
    pub messages: String,
}

struct Mend {
    stub: String,
    function: String,
    called_as: FuncType,
    defined_as: FuncType,
    /// The adapter's instructions.
    body: String,
}

impl Mends {
    pub fn plan(module: &Module, linker_messages: &str) -> Result<Self> {
        let is_other = |line: &&str| !line.starts_with(WARNING) && !line.starts_with(DEFINITION);
        let others = linker_messages.lines().filter(is_other).filter(|line| !line.is_empty());
        let mut messages: String = others.flat_map(|line| [line, "\n"]).collect();
        let mut mends = Vec::new();
        for &(index, name) in &module.names {
            let refuse = |function: &str, call| Error::Mismatch { function: function.into(), call };
            if let Some((function, _)) = name.split_once(LOCAL_STUB) {
                return Err(refuse(function, "with other types than it is defined with".into()));
            }
            let (Some(function), Some(called_as)) =
                (name.strip_prefix(STUB), module.signature(index))
            else {
                continue;
            };
            let is_main = function == "main";
            // The stub has the demangled name, and the warning has the symbol.
            let has_two = called_as.params().len() == 2;
            let function = if is_main && has_two { "__main_argc_argv" } else { function };
            let uses = uses_of(function, linker_messages);
            let is_stub = |signature: &FuncType| {
                (module.names.iter())
                    .any(|&(i, other)| other == name && module.signature(i) == Some(signature))
            };
            let caller = uses.iter().find(|(signature, _)| signature == called_as);
            let definition = uses.iter().find(|(signature, _)| !is_stub(signature));
            let (Some((_, caller)), Some((defined_as, definer))) = (caller, definition) else {
                return Err(refuse(function, "with other types than it is defined with".into()));
            };
            let call = format!(
                "as {} in {caller}, but is {} in {definer}",
                show(called_as),
                show(defined_as)
            );
            let Some(body) = adapt(function, called_as, defined_as) else {
                return Err(refuse(function, call));
            };
            if !is_main {
                let _ = writeln!(
                    messages,
                    "wasq: warning: {function} is called {call}; the call was adapted, but it \
                     needs the right declaration or header"
                );
            }
            let (called_as, defined_as) = (called_as.clone(), defined_as.clone());
            mends.push(Mend {
                stub: name.into(),
                function: function.into(),
                called_as,
                defined_as,
                body,
            });
        }
        mends.sort_by(|a, b| (&a.function, &a.called_as).cmp(&(&b.function, &b.called_as)));
        Ok(Self { mends, messages })
    }

    /// The adapters.
    pub fn assembly(&self) -> String {
        let adapters = self.mends.iter().enumerate().map(|(number, mend)| {
            let (name, Mend { function, body, .. }) = (mend.adapter(number), mend);
            format!(
                ".functype {function} {}\n.text\n.no_dead_strip {name}\n.globl {name}\n\
                 {name}:\n.functype {name} {}\n{body}end_function\n",
                show(&mend.defined_as),
                show(&mend.called_as)
            )
        });
        adapters.collect()
    }

    /// Points the calls at the adapters, in a module that was linked with them.
    pub fn apply(&self, bytes: &mut [u8]) -> Result<()> {
        if self.mends.is_empty() {
            return Ok(());
        }
        let module = Module::read(bytes)?;
        let find = |name: &str, signature| {
            let mut named = module.names.iter().filter(|&&(_, other)| other == name);
            named.find(|&&(i, _)| module.signature(i) == Some(signature)).map(|&(index, _)| index)
        };
        let mut redirections = Vec::new();
        for (number, mend) in self.mends.iter().enumerate() {
            let stub = find(&mend.stub, &mend.called_as);
            let found = stub.zip(find(&mend.adapter(number), &mend.called_as));
            redirections.push((found.ok_or_else(|| mend.failed())?, mend));
        }
        let mut patches = Vec::new();
        for body in &module.bodies {
            let mut operators = body.get_operators_reader()?;
            while !operators.eof() {
                let (operator, start) = operators.read_with_offset()?;
                let (Operator::Call { function_index } | Operator::ReturnCall { function_index }) =
                    operator
                else {
                    continue;
                };
                let redirection =
                    redirections.iter().find(|((stub, _), _)| *stub == function_index);
                let Some(&((_, adapter), mend)) = redirection else { continue };
                let index = start + 1..operators.original_position();
                if index.len() != PADDED_INDEX_BYTES {
                    return Err(mend.failed());
                }
                patches.push((index, adapter));
            }
        }
        for (index, adapter) in patches {
            bytes[index].copy_from_slice(&padded(adapter));
        }
        Ok(())
    }
}

impl Mend {
    fn adapter(&self, number: usize) -> String {
        format!("{}.adapted.{number}", self.function)
    }

    fn failed(&self) -> Error {
        let call = format!("as {}, but is {}", show(&self.called_as), show(&self.defined_as));
        Error::Mismatch { function: self.function.clone(), call }
    }
}

/// Extra arguments are dropped and integers change width, as they do in registers.
fn adapt(function: &str, called_as: &FuncType, defined_as: &FuncType) -> Option<String> {
    let convert = |from, to| match (from, to) {
        _ if from == to => Some(""),
        (ValType::I32, ValType::I64) => Some("i64.extend_i32_s\n"),
        (ValType::I64, ValType::I32) => Some("i32.wrap_i64\n"),
        _ => None,
    };
    let mut body = String::new();
    for (index, &wanted) in defined_as.params().iter().enumerate() {
        let conversion = convert(*called_as.params().get(index)?, wanted)?;
        body += &format!("local.get {index}\n{conversion}");
    }
    let ending = match (defined_as.results(), called_as.results()) {
        ([], []) => "",
        ([_], []) => "drop\n",
        ([], [ValType::I32]) => "i32.const 0\n",
        (&[given], &[wanted]) => convert(given, wanted)?,
        _ => return None,
    };
    Some(format!("{body}call {function}\n{ending}"))
}

/// Each signature that the linker saw for a function, and the file where it saw it.
fn uses_of<'a>(function: &str, messages: &'a str) -> Vec<(FuncType, &'a str)> {
    let warnings = messages.split(WARNING).filter(|text| text.lines().next() == Some(function));
    let lines = warnings.flat_map(str::lines).filter_map(|line| line.strip_prefix(DEFINITION));
    lines
        .filter_map(|line| {
            let (signature, file) = line.split_once(" in ")?;
            let (parameters, results) = signature.split_once(" -> ")?;
            let file = file.rsplit('/').next()?;
            Some((FuncType::new(parse_types(parameters), parse_types(results)), file))
        })
        .collect()
}

fn parse_types(list: &str) -> Vec<ValType> {
    let known = [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];
    let words = list.split(['(', ')', ',', ' ']);
    words.filter_map(|word| known.into_iter().find(|kind| kind.to_string() == word)).collect()
}

/// As the assembler writes it.
fn show(signature: &FuncType) -> String {
    let list = |types: &[ValType]| types.iter().map(ToString::to_string).collect::<Vec<_>>();
    format!(
        "({}) -> ({})",
        list(signature.params()).join(", "),
        list(signature.results()).join(", ")
    )
}

fn padded(index: u32) -> [u8; PADDED_INDEX_BYTES] {
    std::array::from_fn(|place| {
        let more = if place + 1 < PADDED_INDEX_BYTES { 0x80 } else { 0 };
        (index >> (7 * place) & 0x7f) as u8 | more
    })
}
