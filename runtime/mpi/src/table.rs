//! The objects of one kind that a rank holds, by handle.
//!
//! A handle is 8 bits of kind, 4 of generation and 20 of index. The generation changes when a slot
//! is freed, so a stale copy of a handle is nearly always recognised.

use std::sync::Arc;

use crate::Host;
use crate::abi::{self, Kind};
use crate::charge::Charge;
use crate::error::{Error, Result, int};

const INDEX_BITS: u32 = 20;
const GENERATIONS: i32 = 0xf << INDEX_BITS;
/// Lower indices are for predefined handles.
const FIRST_INDEX: usize = 0x100;
const MAX_OBJECTS: usize = (1 << INDEX_BITS) - FIRST_INDEX;
/// Covers what is small and hangs on an object: its name, or its entry in a queue.
const EXTRA_BYTES: usize = 256;

pub(crate) struct Table<T> {
    kind: Kind,
    /// Each slot's present or next handle.
    slots: Vec<(i32, Option<T>)>,
    free: Vec<usize>,
    charge: Charge,
}

impl<T> Table<T> {
    pub fn new(kind: Kind, host: &Arc<dyn Host>) -> Self {
        Self { kind, slots: Vec::new(), free: Vec::new(), charge: Charge::none(host) }
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> Result<i32> {
        let index = self.free.pop().map_or_else(|| self.grow(), Ok)?;
        let (handle, slot) = &mut self.slots[index];
        *slot = Some(value);
        Ok(*handle)
    }

    #[cold]
    fn grow(&mut self) -> Result<usize> {
        let index = self.slots.len();
        if index == MAX_OBJECTS {
            let name = self.kind.c_type();
            let text = format_args!("a rank can hold only {MAX_OBJECTS} of {name} at once");
            return Err(Error::new(abi::ERR_OTHER, text).advise(
                "Free each object, and wait for each request, once it has done its work.",
            ));
        }
        self.charge.follow((index + 1) * (size_of::<T>() + EXTRA_BYTES))?;
        self.slots.push((self.kind.first_handle() | int(index + FIRST_INDEX), None));
        Ok(index)
    }

    #[inline]
    pub fn get(&self, handle: i32) -> Result<&T> {
        match self.slots.get(slot_of(handle)) {
            Some((current, Some(value))) if *current == handle => Ok(value),
            _ => Err(self.kind.invalid(handle)),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, handle: i32) -> Result<&mut T> {
        match self.slots.get_mut(slot_of(handle)) {
            Some((current, Some(value))) if *current == handle => Ok(value),
            _ => Err(self.kind.invalid(handle)),
        }
    }

    #[inline]
    pub fn remove(&mut self, handle: i32) -> Result<T> {
        if let Some((current, slot)) = self.slots.get_mut(slot_of(handle))
            && *current == handle
            && let Some(value) = slot.take()
        {
            *current = handle & !GENERATIONS | (handle + (1 << INDEX_BITS)) & GENERATIONS;
            self.free.push(slot_of(handle));
            return Ok(value);
        }
        Err(self.kind.invalid(handle))
    }

    pub fn iter(&self) -> impl Iterator<Item = (i32, &T)> {
        self.slots.iter().filter_map(|(handle, slot)| Some((*handle, slot.as_ref()?)))
    }
}

#[inline]
fn slot_of(handle: i32) -> usize {
    (handle.cast_unsigned() as usize % (1 << INDEX_BITS)).wrapping_sub(FIRST_INDEX)
}

/// Each kind's C type, null handle and error class.
const KINDS: [(Kind, &str, &str, i32); 11] = [
    (Kind::Comm, "MPI_Comm", "MPI_COMM_NULL", abi::ERR_COMM),
    (Kind::Group, "MPI_Group", "MPI_GROUP_NULL", abi::ERR_GROUP),
    (Kind::Datatype, "MPI_Datatype", "MPI_DATATYPE_NULL", abi::ERR_TYPE),
    (Kind::Op, "MPI_Op", "MPI_OP_NULL", abi::ERR_OP),
    (Kind::Request, "MPI_Request", "MPI_REQUEST_NULL", abi::ERR_REQUEST),
    (Kind::Errhandler, "MPI_Errhandler", "MPI_ERRHANDLER_NULL", abi::ERR_ARG),
    (Kind::Info, "MPI_Info", "MPI_INFO_NULL", abi::ERR_INFO),
    (Kind::Win, "MPI_Win", "MPI_WIN_NULL", abi::ERR_WIN),
    (Kind::File, "MPI_File", "MPI_FILE_NULL", abi::ERR_FILE),
    (Kind::Message, "MPI_Message", "MPI_MESSAGE_NULL", abi::ERR_ARG),
    (Kind::Keyval, "attribute key", "MPI_KEYVAL_INVALID", abi::ERR_KEYVAL),
];

impl Kind {
    pub(crate) const fn first_handle(self) -> i32 {
        (self as i32) << 24
    }

    pub(crate) fn of(handle: i32) -> Option<Self> {
        KINDS.iter().map(|entry| entry.0).find(|&kind| kind as i32 == handle >> 24)
    }

    /// The position of a predefined handle among those of this kind.
    #[inline]
    pub(crate) fn predefined(self, handle: i32) -> Option<u8> {
        u8::try_from(handle.wrapping_sub(self.first_handle())).ok()
    }

    pub(crate) fn c_type(self) -> &'static str {
        KINDS[self as usize - 1].1
    }

    /// Says why `handle` is not a live object of this kind.
    #[cold]
    pub(crate) fn invalid(self, handle: i32) -> Error {
        let (_, name, null, class) = KINDS[self as usize - 1];
        match (Self::of(handle), handle_name(handle)) {
            _ if handle == 0 => Error::new(class, format_args!("the {name} is {null}")),
            (Some(kind), Some(given)) if kind == self => {
                Error::new(class, format_args!("{given} is predefined, and cannot be used here"))
            }
            (Some(kind), None) if kind == self => {
                Error::new(class, format_args!("the {name} has been freed already"))
            }
            (Some(kind), given) => {
                let given = given.map_or_else(|| format!("an {}", kind.c_type()), String::from);
                Error::new(class, format_args!("{given} is given where an {name} belongs"))
                    .advise("Check the order of the arguments.")
            }
            (None, _) => Error::new(class, format_args!("{handle} is not an {name}"))
                .advise("Check the order of the arguments, and that the variable has been set."),
        }
    }
}

/// The C name of a predefined handle.
pub(crate) fn handle_name(handle: i32) -> Option<&'static str> {
    Kind::of(handle)?;
    abi::CONSTANTS.iter().find(|constant| constant.1 == handle).map(|constant| constant.0)
}
