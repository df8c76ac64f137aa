//! Cache keys, and compiled code that cannot be used.

use wasq_task::ContentHash;
use wasq_wasm::{Engine, EngineError, Settings, TrustedCode};

use crate::support::{assemble, file_of};

fn engine(fuel: bool) -> Engine {
    Engine::new(Settings { fuel, ..Settings::default() }).unwrap()
}

fn load(engine: &Engine, compiled: &[u8]) -> Option<EngineError> {
    engine.load(TrustedCode::from_cache(file_of(compiled))).err()
}

#[test]
fn the_key_follows_the_module_and_the_settings() {
    let (one, other) = (ContentHash::of(b"one"), ContentHash::of(b"other"));
    assert_eq!(engine(false).cache_key(one), engine(false).cache_key(one));
    assert_ne!(engine(false).cache_key(one), engine(false).cache_key(other));
    assert_ne!(engine(false).cache_key(one), engine(true).cache_key(one));
}

#[test]
fn code_that_is_cut_short_or_from_other_settings_is_refused() {
    let compiled = engine(false).compile(&assemble("(module)")).unwrap();
    assert!(load(&engine(false), &compiled).is_none());
    assert!(matches!(load(&engine(true), &compiled), Some(EngineError::Load { .. })));
    for length in [0, compiled.len() / 2] {
        assert!(matches!(
            load(&engine(false), &compiled[..length]),
            Some(EngineError::Load { .. })
        ));
    }
}

#[test]
fn an_unchecked_program_fails_to_compile_or_to_link() {
    let engine = engine(false);
    assert!(matches!(engine.compile(b"junk"), Err(EngineError::Compile { .. })));
    let compiled = engine.compile(&assemble(r#"(module (import "a" "b" (func)))"#)).unwrap();
    assert!(matches!(load(&engine, &compiled), Some(EngineError::Link { .. })));
}
