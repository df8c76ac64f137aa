//! The numbers that a guest and the host agree on. A change here needs a new [`MODULE`].
//!
//! Each constant has its C name without `MPI_`. A handle holds its [`Kind`] in the top byte, so one
//! passed in the wrong place is recognised.

/// The module that a guest imports MPI from.
pub const MODULE: &str = "wasq_mpi_v1";
/// The export that holds the functions which a guest passes as callbacks.
pub const FUNCTION_TABLE: &str = "__indirect_function_table";

/// The layout of `MPI_Status`: five 32-bit fields, at these offsets.
pub mod status {
    /// `MPI_SOURCE`.
    pub const SOURCE: u32 = 0;
    /// `MPI_TAG`.
    pub const TAG: u32 = 4;
    /// `MPI_ERROR`.
    pub const ERROR: u32 = 8;
    /// Private: 1 if the request was cancelled.
    pub const CANCELLED: u32 = 12;
    /// Private: the bytes transferred, unsigned.
    pub const BYTES: u32 = 16;
    /// The size of the whole.
    pub const SIZE: u32 = 20;
}

/// The top byte of a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the C type of that name")]
pub enum Kind {
    Comm = 1,
    Group,
    Datatype,
    Op,
    Request,
    Errhandler,
    Info,
    Win,
    File,
    Message,
    Keyval,
}

macro_rules! constants {
    ($(#[doc = $doc:literal] { $($name:ident $(as $spelled:literal)? = $value:expr,)+ })+) => {
        $($(#[doc = $doc] pub const $name: i32 = $value;)+)+

        /// Every constant under its C name, against which a binding can be checked.
        pub const CONSTANTS: &[(&str, i32)] = &[$($((c_name!($name $($spelled)?), $name),)+)+];
    };
}

macro_rules! c_name {
    ($name:ident) => {
        concat!("MPI_", stringify!($name))
    };
    ($name:ident $spelled:literal) => {
        $spelled
    };
}

constants! {
    /// The version of the standard.
    {
        VERSION = 3, SUBVERSION = 1,
    }
    /// A rank, tag or count with a special meaning.
    {
        ANY_SOURCE = -1, PROC_NULL = -2, ROOT = -4, ANY_TAG = -1, UNDEFINED = -32766,
    }
    /// An address with a special meaning.
    {
        BOTTOM = 0, IN_PLACE = -1, STATUS_IGNORE = 0, STATUSES_IGNORE = 0, UNWEIGHTED = -2,
        WEIGHTS_EMPTY = -3,
    }
    /// A size in bytes. That of a text counts its final NUL.
    {
        MAX_PROCESSOR_NAME = 256, MAX_ERROR_STRING = 256, MAX_LIBRARY_VERSION_STRING = 256,
        MAX_OBJECT_NAME = 64, MAX_INFO_KEY = 256, MAX_INFO_VAL = 1024, MAX_DATAREP_STRING = 128,
        BSEND_OVERHEAD = 128,
    }
    /// The null handle, which is zero for every kind.
    {
        COMM_NULL = 0, GROUP_NULL = 0, DATATYPE_NULL = 0, OP_NULL = 0, REQUEST_NULL = 0,
        ERRHANDLER_NULL = 0, INFO_NULL = 0, WIN_NULL = 0, FILE_NULL = 0, MESSAGE_NULL = 0,
    }
    /// A predefined communicator.
    {
        COMM_WORLD = 0x0100_0000, COMM_SELF = 0x0100_0001,
    }
    /// A predefined group.
    {
        GROUP_EMPTY = 0x0200_0000,
    }
    /// A predefined datatype.
    {
        CHAR = 0x0300_0000, SIGNED_CHAR = 0x0300_0001, UNSIGNED_CHAR = 0x0300_0002,
        BYTE = 0x0300_0003, WCHAR = 0x0300_0004, SHORT = 0x0300_0005, UNSIGNED_SHORT = 0x0300_0006,
        INT = 0x0300_0007, UNSIGNED = 0x0300_0008, LONG = 0x0300_0009, UNSIGNED_LONG = 0x0300_000a,
        LONG_LONG = 0x0300_000b, UNSIGNED_LONG_LONG = 0x0300_000c, FLOAT = 0x0300_000d,
        DOUBLE = 0x0300_000e, LONG_DOUBLE = 0x0300_000f, INT8_T = 0x0300_0010,
        INT16_T = 0x0300_0011, INT32_T = 0x0300_0012, INT64_T = 0x0300_0013, UINT8_T = 0x0300_0014,
        UINT16_T = 0x0300_0015, UINT32_T = 0x0300_0016, UINT64_T = 0x0300_0017,
        C_BOOL = 0x0300_0018, C_FLOAT_COMPLEX = 0x0300_0019, C_DOUBLE_COMPLEX = 0x0300_001a,
        C_LONG_DOUBLE_COMPLEX = 0x0300_001b, AINT = 0x0300_001c, OFFSET = 0x0300_001d,
        COUNT = 0x0300_001e, PACKED = 0x0300_001f, FLOAT_INT = 0x0300_0020,
        DOUBLE_INT = 0x0300_0021, LONG_INT = 0x0300_0022, SHORT_INT = 0x0300_0023,
        TWO_INT as "MPI_2INT" = 0x0300_0024, LONG_DOUBLE_INT = 0x0300_0025, LB = 0x0300_0026,
        UB = 0x0300_0027,
    }
    /// Another name of a predefined datatype, from C++ or Fortran where not from C.
    {
        LONG_LONG_INT = LONG_LONG, C_COMPLEX = C_FLOAT_COMPLEX, CXX_BOOL = C_BOOL,
        CXX_FLOAT_COMPLEX = C_FLOAT_COMPLEX, CXX_DOUBLE_COMPLEX = C_DOUBLE_COMPLEX,
        CXX_LONG_DOUBLE_COMPLEX = C_LONG_DOUBLE_COMPLEX, CHARACTER = CHAR, INTEGER = INT,
        REAL = FLOAT, REAL4 = FLOAT, REAL8 = DOUBLE, DOUBLE_PRECISION = DOUBLE,
        COMPLEX = C_FLOAT_COMPLEX, DOUBLE_COMPLEX = C_DOUBLE_COMPLEX,
    }
    /// A predefined operation.
    {
        MAX = 0x0400_0000, MIN = 0x0400_0001, SUM = 0x0400_0002, PROD = 0x0400_0003,
        LAND = 0x0400_0004, BAND = 0x0400_0005, LOR = 0x0400_0006, BOR = 0x0400_0007,
        LXOR = 0x0400_0008, BXOR = 0x0400_0009, MAXLOC = 0x0400_000a, MINLOC = 0x0400_000b,
        REPLACE = 0x0400_000c, NO_OP = 0x0400_000d,
    }
    /// A predefined error handler.
    {
        ERRORS_ARE_FATAL = 0x0600_0000, ERRORS_RETURN = 0x0600_0001, ERRORS_ABORT = 0x0600_0002,
    }
    /// A predefined info object.
    {
        INFO_ENV = 0x0700_0000,
    }
    /// The message that a probe of `MPI_PROC_NULL` finds.
    {
        MESSAGE_NO_PROC = 0x0a00_0000,
    }
    /// No attribute key.
    {
        KEYVAL_INVALID = 0,
    }
    /// A predefined attribute key.
    {
        TAG_UB = 0x0b00_0000, HOST = 0x0b00_0001, IO = 0x0b00_0002, WTIME_IS_GLOBAL = 0x0b00_0003,
        APPNUM = 0x0b00_0004, UNIVERSE_SIZE = 0x0b00_0005, LASTUSEDCODE = 0x0b00_0006,
        WIN_BASE = 0x0b00_0007, WIN_SIZE = 0x0b00_0008, WIN_DISP_UNIT = 0x0b00_0009,
        WIN_CREATE_FLAVOR = 0x0b00_000a, WIN_MODEL = 0x0b00_000b,
    }
    /// A level of support for threads.
    {
        THREAD_SINGLE = 0, THREAD_FUNNELED = 1, THREAD_SERIALIZED = 2, THREAD_MULTIPLE = 3,
    }
    /// The result of comparing groups or communicators.
    {
        IDENT = 0, CONGRUENT = 1, SIMILAR = 2, UNEQUAL = 3,
    }
    /// A way to split a communicator.
    {
        COMM_TYPE_SHARED = 0,
    }
    /// The order of an array's dimensions.
    {
        ORDER_C = 0, ORDER_FORTRAN = 1,
    }
    /// How an array's dimension is distributed.
    {
        DISTRIBUTE_BLOCK = 0, DISTRIBUTE_CYCLIC = 1, DISTRIBUTE_NONE = 2, DISTRIBUTE_DFLT_DARG = -1,
    }
    /// A class of datatype.
    {
        TYPECLASS_INTEGER = 1, TYPECLASS_REAL = 2, TYPECLASS_COMPLEX = 3,
    }
    /// The constructor that made a datatype.
    {
        COMBINER_NAMED = 0, COMBINER_DUP = 1, COMBINER_CONTIGUOUS = 2, COMBINER_VECTOR = 3,
        COMBINER_HVECTOR = 4, COMBINER_INDEXED = 5, COMBINER_HINDEXED = 6,
        COMBINER_INDEXED_BLOCK = 7, COMBINER_HINDEXED_BLOCK = 8, COMBINER_STRUCT = 9,
        COMBINER_SUBARRAY = 10, COMBINER_DARRAY = 11, COMBINER_RESIZED = 12,
    }
    /// A kind of topology.
    {
        CART = 1, GRAPH = 2, DIST_GRAPH = 3,
    }
    /// A kind of lock on a window.
    {
        LOCK_EXCLUSIVE = 1, LOCK_SHARED = 2,
    }
    /// An assertion about a window's epoch.
    {
        MODE_NOCHECK = 1, MODE_NOPRECEDE = 2, MODE_NOPUT = 4, MODE_NOSTORE = 8, MODE_NOSUCCEED = 16,
    }
    /// How a window was made.
    {
        WIN_FLAVOR_CREATE = 1, WIN_FLAVOR_ALLOCATE = 2, WIN_FLAVOR_DYNAMIC = 3,
        WIN_FLAVOR_SHARED = 4,
    }
    /// A window's memory model.
    {
        WIN_UNIFIED = 0, WIN_SEPARATE = 1,
    }
    /// A way to open a file.
    {
        MODE_CREATE = 1, MODE_RDONLY = 2, MODE_WRONLY = 4, MODE_RDWR = 8, MODE_DELETE_ON_CLOSE = 16,
        MODE_UNIQUE_OPEN = 32, MODE_EXCL = 64, MODE_APPEND = 128, MODE_SEQUENTIAL = 256,
    }
    /// Where a seek starts.
    {
        SEEK_SET = 600, SEEK_CUR = 602, SEEK_END = 604,
    }
    /// The displacement of a view that starts at the shared file pointer.
    {
        DISPLACEMENT_CURRENT = -54278278,
    }
    /// An error class.
    {
        SUCCESS = 0, ERR_BUFFER = 1, ERR_COUNT = 2, ERR_TYPE = 3, ERR_TAG = 4, ERR_COMM = 5,
        ERR_RANK = 6, ERR_REQUEST = 7, ERR_ROOT = 8, ERR_GROUP = 9, ERR_OP = 10, ERR_TOPOLOGY = 11,
        ERR_DIMS = 12, ERR_ARG = 13, ERR_UNKNOWN = 14, ERR_TRUNCATE = 15, ERR_OTHER = 16,
        ERR_INTERN = 17, ERR_IN_STATUS = 18, ERR_PENDING = 19, ERR_ACCESS = 20, ERR_AMODE = 21,
        ERR_ASSERT = 22, ERR_BAD_FILE = 23, ERR_BASE = 24, ERR_CONVERSION = 25, ERR_DISP = 26,
        ERR_DUP_DATAREP = 27, ERR_FILE_EXISTS = 28, ERR_FILE_IN_USE = 29, ERR_FILE = 30,
        ERR_INFO_KEY = 31, ERR_INFO_NOKEY = 32, ERR_INFO_VALUE = 33, ERR_INFO = 34, ERR_IO = 35,
        ERR_KEYVAL = 36, ERR_LOCKTYPE = 37, ERR_NAME = 38, ERR_NO_MEM = 39, ERR_NOT_SAME = 40,
        ERR_NO_SPACE = 41, ERR_NO_SUCH_FILE = 42, ERR_PORT = 43, ERR_QUOTA = 44, ERR_READ_ONLY = 45,
        ERR_RMA_CONFLICT = 46, ERR_RMA_SYNC = 47, ERR_SERVICE = 48, ERR_SIZE = 49, ERR_SPAWN = 50,
        ERR_UNSUPPORTED_DATAREP = 51, ERR_UNSUPPORTED_OPERATION = 52, ERR_WIN = 53,
        ERR_RMA_RANGE = 54, ERR_RMA_ATTACH = 55, ERR_RMA_FLAVOR = 56, ERR_RMA_SHARED = 57,
        ERR_LASTCODE = 58,
    }
}
