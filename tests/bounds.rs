//! Input past its limit, an account that takes all it can, and folders that must not grow for ever.

mod flooding;
mod growth;
mod inputs;
mod modules;
mod storage;

use crate::support::World;

/// An instance with this site file and these further options of `wasq up`.
fn started(site: &str, options: &str) -> World {
    let world = World::new();
    world.write("site.toml", site);
    world.line(&format!("up --config site.toml {options}")).ok();
    world
}

fn assembled(text: &str) -> Vec<u8> {
    wasq_wasm::from_text("test.wat".as_ref(), text.as_bytes()).unwrap()
}

const EMPTY_PROGRAM: &str = "(module (func (export \"_start\")))";
