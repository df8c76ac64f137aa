//! What the driver needs to know of a linked module.

use wasmparser::{FuncType, FunctionBody, KnownCustom, Name, Parser, Payload, TypeRef};

use crate::error::Result;

#[derive(Default)]
pub(super) struct Module<'a> {
    imported_modules: Vec<&'a str>,
    types: Vec<FuncType>,
    /// Each function's type, imports first.
    functions: Vec<u32>,
    /// Functions' indices and names.
    pub names: Vec<(u32, &'a str)>,
    pub bodies: Vec<FunctionBody<'a>>,
}

impl<'a> Module<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(types) => {
                    for signature in types.into_iter_err_on_gc_types() {
                        module.types.push(signature?);
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        module.imported_modules.push(import.module);
                        if let TypeRef::Func(signature) = import.ty {
                            module.functions.push(signature);
                        }
                    }
                }
                Payload::FunctionSection(functions) => {
                    for signature in functions {
                        module.functions.push(signature?);
                    }
                }
                Payload::CodeSectionEntry(body) => module.bodies.push(body),
                Payload::CustomSection(section) => {
                    let KnownCustom::Name(names) = section.as_known() else { continue };
                    for names in names {
                        let Name::Function(names) = names? else { continue };
                        for naming in names {
                            module.names.push(naming.map(|naming| (naming.index, naming.name))?);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(module)
    }

    pub fn imports_from(&self, module: &str) -> bool {
        self.imported_modules.contains(&module)
    }

    pub fn has(&self, function: &str) -> bool {
        self.names.iter().any(|&(_, name)| name == function)
    }

    pub fn signature(&self, function: u32) -> Option<&FuncType> {
        self.types.get(*self.functions.get(function as usize)? as usize)
    }
}
