//! A module as a list of sections, which can be added to.

use std::borrow::Cow;

use wasm_encoder::{Encode, Module, RawSection, SectionId};
use wasmparser::{BinaryReader, BinaryReaderError, Parser};

/// The order in which sections must come, which is not that of their ids.
const ORDER: [SectionId; 13] = {
    use SectionId::*;
    [
        Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount,
        Code, Data,
    ]
};

pub(super) struct Sections<'a>(Vec<(u8, Cow<'a, [u8]>)>);

impl<'a> Sections<'a> {
    pub fn of(wasm: &'a [u8]) -> Result<Self, BinaryReaderError> {
        let mut sections = Vec::new();
        for payload in Parser::new(0).parse_all(wasm) {
            if let Some((id, range)) = payload?.as_section() {
                sections.push((id, wasm.get(range).unwrap_or_default().into()));
            }
        }
        Ok(Self(sections))
    }

    /// Adds `count` entries to a section that is a list, making it if it is missing.
    pub fn append(
        &mut self,
        id: SectionId,
        count: u32,
        entries: &[u8],
    ) -> Result<(), BinaryReaderError> {
        let content = self.content(id);
        let mut reader = BinaryReader::new(content, 0);
        let mut longer = Vec::new();
        reader.read_var_u32()?.saturating_add(count).encode(&mut longer);
        longer.extend_from_slice(&content[reader.current_position()..]);
        longer.extend_from_slice(entries);
        *content = longer.into();
        Ok(())
    }

    pub fn replace(&mut self, id: SectionId, content: Vec<u8>) {
        *self.content(id) = content.into();
    }

    pub fn remove(&mut self, id: SectionId) {
        self.0.retain(|(other, _)| *other != id as u8);
    }

    pub fn push_custom(&mut self, name: &str, data: &[u8]) {
        let mut content = Vec::new();
        name.encode(&mut content);
        content.extend_from_slice(data);
        self.0.push((SectionId::Custom as u8, content.into()));
    }

    pub fn finish(self) -> Vec<u8> {
        let mut module = Module::new();
        for (id, data) in &self.0 {
            module.section(&RawSection { id: *id, data });
        }
        module.finish()
    }

    fn content(&mut self, id: SectionId) -> &mut Cow<'a, [u8]> {
        let place = |id: u8| ORDER.iter().position(|&known| known as u8 == id);
        let index = self.0.iter().position(|(other, _)| place(*other) >= place(id as u8));
        let index = index.unwrap_or(self.0.len());
        if self.0.get(index).is_none_or(|(other, _)| *other != id as u8) {
            self.0.insert(index, (id as u8, Cow::Borrowed(&[0])));
        }
        &mut self.0[index].1
    }
}
