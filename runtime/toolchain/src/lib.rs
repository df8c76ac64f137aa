//! The C and C++ toolchain, and the driver behind `wasq cc`.
//!
//! One pinned package gives clang, wasm-ld and the sources of the C and C++ libraries. The rest is
//! built from it, and from the embedded `guest-sdk/c`, when first needed. A [`Toolchain`] finds or
//! makes those parts; a [`Request`] is one command line.

mod compiler;
mod driver;
mod error;
mod flags;
mod libraries;
mod sdk;
mod store;
mod toolchain;

pub use compiler::PACKAGE;
pub use driver::{Language, Request, native_command, system_command};
pub use error::Error;
pub use libraries::Library;
pub use sdk::unpack_guest_crate;
pub use store::{FOLDER_VARIABLE, SYSTEM_FOLDER, Store};
pub use toolchain::{Observer, Toolchain, VERSION, fingerprint};
