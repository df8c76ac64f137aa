//! Datatypes: where an item's bytes lie in memory, and what they mean.
//!
//! A datatype is a tree that mirrors its constructors, so a vector of a million blocks is as small
//! as one of two. Its depth is bounded, and every size and bound in it fits 32 bits.

mod array;
mod basic;
mod buffer;
mod construct;
mod inquiry;
mod layout;
mod plain;
mod signature;

use std::ops::Deref;
use std::sync::Arc;

pub(crate) use self::basic::{Element, Number};
pub(crate) use self::buffer::{Buffer, ScratchPool};
pub(crate) use self::layout::Layout;
pub(crate) use self::signature::Stamp;
use crate::abi::{self, Kind};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::link::Import;

pub(crate) const IMPORTS: &[&[Import]] = &[construct::IMPORTS, array::IMPORTS, inquiry::IMPORTS];

/// Predefined ones have no count of references, which every rank would be writing.
#[derive(Clone)]
pub(crate) enum Datatype {
    Predefined(&'static Layout),
    Derived(Arc<Layout>),
}

/// A derived datatype in a rank's table.
pub(crate) struct Declared {
    datatype: Datatype,
    committed: bool,
}

impl Deref for Datatype {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        match self {
            Self::Predefined(layout) => layout,
            Self::Derived(layout) => layout,
        }
    }
}

impl Datatype {
    #[inline]
    pub fn predefined(handle: i32) -> Option<Self> {
        basic::layout(Kind::Datatype.predefined(handle)?).map(Self::Predefined)
    }

    /// One of the constants of [`abi`].
    pub fn named(handle: i32) -> Self {
        Self::predefined(handle).expect("the handle is a constant")
    }
}

impl Call<'_> {
    /// A datatype that is ready for communication.
    #[inline]
    pub fn datatype(&mut self, handle: i32) -> Result<Datatype> {
        if let Some(datatype) = Datatype::predefined(handle) {
            return Ok(datatype);
        }
        let declared = self.state().datatypes.get(handle)?;
        if !declared.committed {
            return Err(Error::new(abi::ERR_TYPE, "the datatype has not been committed")
                .advise("Call MPI_Type_commit on a datatype before it is used."));
        }
        Ok(declared.datatype.clone())
    }

    /// A handle of its own for a datatype that is ready for communication.
    pub fn committed_handle_of(&mut self, datatype: Datatype) -> Result<i32> {
        match datatype.handle {
            Some(handle) => Ok(handle),
            None => self.state().datatypes.insert(Declared { datatype, committed: true }),
        }
    }

    /// A datatype, committed or not.
    pub fn any_datatype(&mut self, handle: i32) -> Result<Datatype> {
        match Datatype::predefined(handle) {
            Some(datatype) => Ok(datatype),
            None => Ok(self.state().datatypes.get(handle)?.datatype.clone()),
        }
    }
}
