//! An ordinary Rust program. wasq builds it for wasm and runs it in the sandbox.
//!
//!     wasq run examples/hello.rs Ada

fn main() {
    let name = std::env::args().nth(1).unwrap_or_else(|| "world".into());
    println!("Hello, {name}!");
}
