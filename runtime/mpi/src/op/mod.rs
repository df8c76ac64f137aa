//! Reduction operations, predefined and the guest's own.

mod kernel;

pub(crate) use self::kernel::Kernel;
use crate::abi::{self, Kind};
use crate::call::Call;
use crate::datatype::{Buffer, Layout};
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};
use crate::table::handle_name;

pub(crate) const IMPORTS: &[Import] = imports! {
    MPI_Op_create => plain(create),
    MPI_Op_free => plain(|call: &mut Call<'_>, op: u32| {
        call.free(op, |call, op| call.state().ops.remove(op).map(drop))
    }),
    MPI_Op_commutative => plain(commutative),
    MPI_Reduce_local => plain(reduce_local),
};

/// The code of every operation that a guest made.
const USER_CODE: u8 = u8::MAX;
/// Before a callback's operands come its count and its datatype. This keeps them aligned.
const ALIGNMENT: i64 = 16;

#[derive(Clone, Copy)]
pub(crate) struct UserOp {
    function: u32,
    commutes: bool,
}

/// An operation on items of one datatype.
#[derive(Clone, Copy)]
pub(crate) enum Op {
    Predefined { code: u8, kernel: Kernel },
    User { op: UserOp, datatype: i32 },
}

impl Op {
    /// `None` unless `handle` is a predefined reduction that suits `datatype`.
    #[inline(always)]
    pub fn find_predefined(handle: i32, datatype: &Layout) -> Option<Self> {
        let index = Kind::Op.predefined(handle).filter(|_| handle < abi::REPLACE)?;
        Some(Self::Predefined { code: index + 1, kernel: kernel::find(handle, datatype)? })
    }

    /// What ranks compare, to see that they reduce alike. It is never zero.
    pub fn code(self) -> u8 {
        match self {
            Self::Predefined { code, .. } => code,
            Self::User { .. } => USER_CODE,
        }
    }

    pub fn name_of(code: u8) -> &'static str {
        handle_name(Kind::Op.first_handle() + i32::from(code) - 1).unwrap_or("its own operation")
    }

    pub fn commutes(self) -> bool {
        !matches!(self, Self::User { op: UserOp { commutes: false, .. }, .. })
    }
}

/// How a predefined operation, `MPI_REPLACE` and `MPI_NO_OP` included, combines packed items.
#[inline]
pub(crate) fn kernel(op: i32, datatype: &Layout) -> Result<Kernel> {
    if !(abi::MAX..=abi::NO_OP).contains(&op) {
        return Err(Kind::Op.invalid(op));
    }
    kernel::find(op, datatype).ok_or_else(|| {
        let name = handle_name(op).unwrap_or_default();
        Error::new(abi::ERR_OP, format_args!("{name} is not defined for {datatype}")).advise(
            match op {
                abi::MAXLOC | abi::MINLOC => {
                    "It needs a pair type, such as MPI_2INT or MPI_DOUBLE_INT."
                }
                _ => "Use a datatype that it suits, or make an operation with MPI_Op_create.",
            },
        )
    })
}

impl Call<'_> {
    /// The operation `handle` on the datatype whose handle is `datatype`.
    #[inline]
    pub fn op(&mut self, handle: i32, datatype: i32) -> Result<Op> {
        match Kind::Op.predefined(handle) {
            Some(index) if handle < abi::REPLACE => {
                let datatype = self.datatype(datatype)?;
                Ok(Op::Predefined { code: index + 1, kernel: kernel(handle, &datatype)? })
            }
            _ => Ok(Op::User { op: *self.state().ops.get(handle)?, datatype }),
        }
    }

    /// Sets `into`, which may be either operand, to `left op right`. All three are alike.
    pub fn reduce(&mut self, op: Op, left: &Buffer, right: &Buffer, into: &Buffer) -> Result<()> {
        let memory = self.memory;
        match op {
            _ if into.bytes() == 0 => Ok(()),
            Op::User { op, datatype } => {
                self.reduce_in_guest(op.function, datatype, left, right, into)
            }
            Op::Predefined { kernel, .. }
                if [left, right, into].iter().all(|one| one.is_contiguous()) =>
            {
                kernel(
                    left.packed(memory)?.source(),
                    right.packed(memory)?.source(),
                    into.packed(memory)?,
                );
                Ok(())
            }
            Op::Predefined { .. } => {
                let (left, result) = (self.contiguous(left)?, self.snapshot(right)?);
                self.reduce(op, &left, &result, &result)?;
                self.copy(&result, into)
            }
        }
    }

    fn reduce_in_guest(
        &mut self,
        function: u32,
        datatype: i32,
        left: &Buffer,
        right: &Buffer,
        into: &Buffer,
    ) -> Result<()> {
        // A C function copies whole items, so it gets room for their padding too.
        let (layout, (start, bytes)) = (&*into.datatype, into.span());
        let before = (layout.true_lower - layout.lower).max(0);
        let first = start.saturating_sub(before) & -ALIGNMENT;
        let slack = 2 * ALIGNMENT + before + (layout.upper - layout.true_upper).max(0);
        let room = i64::try_from(bytes).unwrap_or(i64::MAX).saturating_add(slack) & -ALIGNMENT;
        let total =
            room.saturating_mul(2).saturating_add(ALIGNMENT).try_into().unwrap_or(usize::MAX);
        self.with_guest_bytes(total, |call, header| {
            let place =
                |index: i64| (i64::from(header) + ALIGNMENT + index * room).saturating_sub(first);
            let operand =
                |index| Buffer::new(call.memory, place(index), into.count, into.datatype.clone());
            let (input, inout) = (operand(0)?, operand(1)?);
            call.copy(left, &input)?;
            call.copy(right, &inout)?;
            call.put_all(header, &[int(into.count), datatype])?;
            #[expect(clippy::cast_possible_truncation, reason = "a guest's pointers wrap")]
            let pointers =
                [place(0), place(1), header.into(), i64::from(header) + 4].map(|at| at as i32);
            call.call_back(function, &pointers)?;
            call.copy(&inout, into)
        })
    }
}

fn create(call: &mut Call<'_>, function: u32, commutes: i32, op: u32) -> Result<()> {
    if function == 0 {
        return Err(Error::argument("the function is NULL"));
    }
    let handle = call.state().ops.insert(UserOp { function, commutes: commutes != 0 })?;
    call.put(op, handle)
}

fn commutative(call: &mut Call<'_>, op: i32, flag: u32) -> Result<()> {
    let commutes = match op {
        abi::MAX..=abi::NO_OP => op < abi::REPLACE,
        _ => call.state().ops.get(op)?.commutes,
    };
    call.put_flag(flag, commutes)
}

fn reduce_local(
    call: &mut Call<'_>,
    input: u32,
    inout: u32,
    items: i32,
    datatype: i32,
    op: i32,
) -> Result<()> {
    let (input, inout) =
        (call.buffer(input, items, datatype)?, call.buffer(inout, items, datatype)?);
    let op = call.op(op, datatype)?;
    call.reduce(op, &input, &inout, &inout)
}
