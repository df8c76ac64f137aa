//! The host's MPI imports, and the numbers that they take. Each has its C name, less `MPI_` for a
//! constant. A test holds these against the host's own.

pub type Handle = i32;
/// The address of data that the host reads.
pub type In = *const u8;
/// The address of data that the host writes.
pub type Out = *mut u8;

pub const ANY_SOURCE: i32 = -1;
pub const PROC_NULL: i32 = -2;
pub const ANY_TAG: i32 = -1;
pub const UNDEFINED: i32 = -32766;
pub const IN_PLACE: isize = -1;
pub const MAX_PROCESSOR_NAME: usize = 256;

pub const COMM_NULL: Handle = 0;
pub const COMM_WORLD: Handle = 0x0100_0000;

pub const FLOAT: Handle = 0x0300_000d;
pub const DOUBLE: Handle = 0x0300_000e;
pub const INT8_T: Handle = 0x0300_0010;
pub const INT16_T: Handle = 0x0300_0011;
pub const INT32_T: Handle = 0x0300_0012;
pub const INT64_T: Handle = 0x0300_0013;
pub const UINT8_T: Handle = 0x0300_0014;
pub const UINT16_T: Handle = 0x0300_0015;
pub const UINT32_T: Handle = 0x0300_0016;
pub const UINT64_T: Handle = 0x0300_0017;

pub const MAX: Handle = 0x0400_0000;
pub const MIN: Handle = 0x0400_0001;
pub const SUM: Handle = 0x0400_0002;
pub const PROD: Handle = 0x0400_0003;
pub const BAND: Handle = 0x0400_0005;
pub const BOR: Handle = 0x0400_0007;
pub const BXOR: Handle = 0x0400_0009;

#[derive(Default)]
#[repr(C)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    error: i32,
    cancelled: i32,
    pub bytes: u32,
}

/// Off wasm there is no host to link with, but a program must still build, for its unit tests.
macro_rules! imports {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[cfg(target_family = "wasm")]
        #[link(wasm_import_module = "wasq_mpi_v1")]
        unsafe extern "C" {
            $(pub fn $name($(_: $parameter),*) -> i32;)*
        }

        $(
            #[cfg(not(target_family = "wasm"))]
            #[allow(non_snake_case, clippy::too_many_arguments, reason = "as in the MPI standard")]
            pub unsafe fn $name($(_: $parameter),*) -> i32 {
                panic!("MPI exists only under wasq: start this program with `wasq run`")
            }
        )*
    };
}

imports! {
    MPI_Init(*mut i32, Out);
    MPI_Finalize();
    MPI_Abort(Handle, i32);
    MPI_Get_processor_name(Out, *mut i32);

    MPI_Comm_rank(Handle, *mut i32);
    MPI_Comm_size(Handle, *mut i32);
    MPI_Comm_split(Handle, i32, i32, *mut Handle);
    MPI_Comm_dup(Handle, *mut Handle);
    MPI_Comm_free(*mut Handle);

    MPI_Send(In, i32, Handle, i32, i32, Handle);
    MPI_Ssend(In, i32, Handle, i32, i32, Handle);
    MPI_Recv(Out, i32, Handle, i32, i32, Handle, *mut Status);
    MPI_Sendrecv(In, i32, Handle, i32, i32, Out, i32, Handle, i32, i32, Handle, *mut Status);
    MPI_Probe(i32, i32, Handle, *mut Status);
    MPI_Iprobe(i32, i32, Handle, *mut i32, *mut Status);
    MPI_Isend(In, i32, Handle, i32, i32, Handle, *mut Handle);
    MPI_Irecv(Out, i32, Handle, i32, i32, Handle, *mut Handle);
    MPI_Wait(*mut Handle, *mut Status);
    MPI_Request_get_status(Handle, *mut i32, *mut Status);

    MPI_Barrier(Handle);
    MPI_Bcast(Out, i32, Handle, i32, Handle);
    MPI_Gather(In, i32, Handle, Out, i32, Handle, i32, Handle);
    MPI_Gatherv(In, i32, Handle, Out, *const i32, *const i32, Handle, i32, Handle);
    MPI_Scatter(In, i32, Handle, Out, i32, Handle, i32, Handle);
    MPI_Scatterv(In, *const i32, *const i32, Handle, Out, i32, Handle, i32, Handle);
    MPI_Allgather(In, i32, Handle, Out, i32, Handle, Handle);
    MPI_Allgatherv(In, i32, Handle, Out, *const i32, *const i32, Handle, Handle);
    MPI_Alltoall(In, i32, Handle, Out, i32, Handle, Handle);
    MPI_Alltoallv(In, *const i32, *const i32, Handle, Out, *const i32, *const i32, Handle, Handle);
    MPI_Reduce(In, Out, i32, Handle, Handle, i32, Handle);
    MPI_Allreduce(In, Out, i32, Handle, Handle, Handle);
    MPI_Scan(In, Out, i32, Handle, Handle, Handle);
    MPI_Exscan(In, Out, i32, Handle, Handle, Handle);
    MPI_Reduce_scatter_block(In, Out, i32, Handle, Handle, Handle);
}
