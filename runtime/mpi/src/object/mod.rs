//! What communicators, datatypes, windows and files have in common: an error handler, a name and
//! attributes. Also info objects and error codes.

mod attribute;
mod errhandler;
mod error_code;
mod info;

use std::sync::Arc;

use self::attribute::Attribute;
pub(crate) use self::attribute::Keyval;
pub(crate) use self::errhandler::NO_FILE;
pub(crate) use self::error_code::{ErrorCodes, class_name};
pub(crate) use self::info::Info;
use crate::abi::{self, Kind};
use crate::call::Call;
use crate::error::{Result, count};
use crate::link::{Import, imports};
use crate::table::handle_name;
use crate::topology::Topology;

pub(crate) const IMPORTS: &[&[Import]] =
    &[NAMES, attribute::IMPORTS, errhandler::IMPORTS, error_code::IMPORTS, info::IMPORTS];

const NAMES: &[Import] = imports! {
    MPI_Comm_set_name => plain(set_name(Kind::Comm)),
    MPI_Comm_get_name => plain(get_name(Kind::Comm)),
    MPI_Type_set_name => plain(set_name(Kind::Datatype)),
    MPI_Type_get_name => plain(get_name(Kind::Datatype)),
    MPI_Win_set_name => plain(set_name(Kind::Win)),
    MPI_Win_get_name => plain(get_name(Kind::Win)),
};

#[derive(Default)]
pub(crate) struct Extras {
    handler: i32,
    name: Option<Vec<u8>>,
    /// In the order in which they were set.
    attributes: Vec<Attribute>,
    /// The values under predefined keys.
    pub fixed: Vec<(i32, i32)>,
    pub topology: Option<Arc<Topology>>,
}

impl Call<'_> {
    /// Registers a new communicator, window or file, with its first error handler.
    pub fn adopt(&mut self, handle: i32, handler: i32) -> &mut Extras {
        self.state()
            .extras
            .entry(handle)
            .insert_entry(Extras { handler, ..Extras::default() })
            .into_mut()
    }

    /// Deletes the attributes of an object that is being freed, and forgets it.
    pub fn retire(&mut self, handle: i32) -> Result<()> {
        self.delete_attributes(handle)?;
        self.state().extras.remove(&handle);
        Ok(())
    }

    fn extras(&mut self, kind: Kind, handle: i32) -> Result<&mut Extras> {
        self.check(kind, handle)?;
        Ok(self.state().extras.entry(handle).or_default())
    }
}

fn set_name(kind: Kind) -> impl Fn(&mut Call<'_>, i32, u32) -> Result<()> {
    move |call, handle, name| {
        call.check(kind, handle)?;
        let name = call.get_text(name, count(abi::MAX_OBJECT_NAME - 1)?)?;
        call.extras(kind, handle).map(|extras| extras.name = Some(name))
    }
}

fn get_name(kind: Kind) -> impl Fn(&mut Call<'_>, i32, u32, u32) -> Result<()> {
    move |call, handle, name, length| {
        let given = call.extras(kind, handle)?.name.clone();
        let text = given.unwrap_or_else(|| handle_name(handle).unwrap_or_default().into());
        call.put(length, call.put_text(name, abi::MAX_OBJECT_NAME, &text)?)
    }
}
