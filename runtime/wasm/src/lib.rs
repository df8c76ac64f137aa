//! Checks, compiles and runs WASI programs under limits.
