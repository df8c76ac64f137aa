//! `MPI_Status`, and the questions that it answers.

use crate::abi::{self, status};
use crate::call::{Call, Scalar};
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};
use crate::transport::Envelope;

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Get_count => plain(get_count),
    MPI_Get_elements => plain(|call: &mut Call<'_>, status: u32, datatype: i32, count: u32| {
        let elements = elements(call, status, datatype)?;
        call.put(count, int(elements))
    }),
    MPI_Get_elements_x => plain(|call: &mut Call<'_>, status: u32, datatype: i32, count: u32| {
        let elements = elements(call, status, datatype)?;
        call.put(count, elements)
    }),
    MPI_Test_cancelled => plain(|call: &mut Call<'_>, status: u32, flag: u32| {
        call.put_flag(flag, call.get::<i32>(field(call, status, status::CANCELLED)?)? != 0)
    }),
    MPI_Status_set_cancelled => plain(|call: &mut Call<'_>, status: u32, flag: i32| {
        call.put_flag(field(call, status, status::CANCELLED)?, flag != 0)
    }),
    MPI_Status_set_elements => plain(|call: &mut Call<'_>, status: u32, datatype: i32, count: i32| {
        set_elements(call, status, datatype, count.into())
    }),
    MPI_Status_set_elements_x => plain(set_elements),
};

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u32,
    pub cancelled: bool,
}

impl Status {
    pub const EMPTY: Self =
        Self { source: abi::ANY_SOURCE, tag: abi::ANY_TAG, bytes: 0, cancelled: false };
    /// Of a receive from `MPI_PROC_NULL`.
    pub const NOBODY: Self = Self { source: abi::PROC_NULL, ..Self::EMPTY };

    #[inline]
    pub fn of(envelope: &Envelope) -> Self {
        Self {
            source: envelope.source.into(),
            tag: envelope.tag,
            bytes: envelope.bytes,
            cancelled: false,
        }
    }
}

impl Call<'_> {
    /// Writes a status, unless it is ignored. Only a call that gives several may set `MPI_ERROR`.
    #[inline]
    pub fn put_status(&self, address: u32, value: Status) -> Result<()> {
        self.put_status_with_error(address, value, None)
    }

    /// Writes the status of a request that is null or inactive.
    pub(super) fn put_empty_status(&self, address: u32) -> Result<()> {
        self.put_status_with_error(address, Status::EMPTY, Some(abi::SUCCESS))
    }

    #[inline]
    pub(super) fn put_status_with_error(
        &self,
        address: u32,
        value: Status,
        error: Option<i32>,
    ) -> Result<()> {
        if address.cast_signed() == abi::STATUS_IGNORE {
            return Ok(());
        }
        let bytes = self.memory.bytes(address.into(), status::SIZE as usize)?;
        let put = |offset: u32, field: i32| field.store(bytes.part(offset as usize, 4));
        put(status::SOURCE, value.source);
        put(status::TAG, value.tag);
        if let Some(error) = error {
            put(status::ERROR, error);
        }
        put(status::CANCELLED, value.cancelled.into());
        put(status::BYTES, value.bytes.cast_signed());
        Ok(())
    }
}

/// The address of a field.
fn field(call: &Call<'_>, status: u32, offset: u32) -> Result<u32> {
    if status.cast_signed() == abi::STATUS_IGNORE {
        return Err(Error::argument("the status is MPI_STATUS_IGNORE"));
    }
    call.memory.bytes(status.into(), status::SIZE as usize).map(|_| status + offset)
}

fn bytes(call: &Call<'_>, status: u32) -> Result<usize> {
    Ok(call.get::<u32>(field(call, status, status::BYTES)?)? as usize)
}

fn get_count(call: &mut Call<'_>, status: u32, datatype: i32, count: u32) -> Result<()> {
    let (bytes, size) = (bytes(call, status)?, call.any_datatype(datatype)?.size);
    let whole = size == 0 || bytes.is_multiple_of(size);
    call.put(count, if whole { int(bytes.checked_div(size).unwrap_or(0)) } else { abi::UNDEFINED })
}

fn elements(call: &mut Call<'_>, status: u32, datatype: i32) -> Result<i64> {
    let elements = call.any_datatype(datatype)?.elements_in(bytes(call, status)?);
    Ok(elements.map_or(abi::UNDEFINED.into(), |elements| elements as i64))
}

fn set_elements(call: &mut Call<'_>, status: u32, datatype: i32, elements: i64) -> Result<()> {
    let datatype = call.any_datatype(datatype)?;
    let bytes = usize::try_from(elements).ok().and_then(|elements| datatype.bytes_in(elements));
    let Some(bytes) = bytes.and_then(|bytes| u32::try_from(bytes).ok()) else {
        return Err(Error::new(
            abi::ERR_COUNT,
            format_args!("no message holds {elements} elements"),
        ));
    };
    call.put(field(call, status, status::BYTES)?, bytes)
}
