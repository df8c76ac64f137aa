//! MPI as host functions, for ranks that are threads of one process.

pub mod abi;
