//! The compiler's settings, and the way from wasm to a program that can run.

use std::hash::{Hash, Hasher};
use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;

use wasmtime::{Config, WasmBacktraceDetails};
use wasq_task::ContentHash;

use crate::code::Code;
use crate::module::LinkedModule;
use crate::task::Linked;
use crate::{Program, TrustedCode, backtrace, p2, prepare, threads};

/// The call stack of a guest. It is apart from the guest's memory and outside the memory limit.
pub const STACK_BYTES: usize = 16 << 20;

/// The choices that change compiled code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Count instructions, which a fuel limit needs.
    pub fuel: bool,
    /// Where results must be the same. Any such promise counts instructions too.
    pub exactness: Exactness,
    /// Use only the instructions that every processor of this architecture has.
    pub baseline: bool,
}

/// On which machines a program must compute the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exactness {
    /// No promise.
    #[default]
    None,
    /// On every processor of this architecture.
    Architecture,
    /// On all, which costs a check for NaN after each floating-point operation.
    Everywhere,
}

/// Why there is no engine, no compiled code or no program.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// wasmtime cannot work on this machine.
    #[error("cannot start the wasm engine: {reason}")]
    Start {
        /// What wasmtime said.
        reason: String,
    },
    /// The program is invalid, or past one of the compiler's limits.
    #[error("cannot be compiled: {reason}")]
    Compile {
        /// What wasmtime said.
        reason: String,
    },
    /// The file of compiled code cannot be read.
    #[error("cannot read the compiled code: {0}")]
    Read(#[from] io::Error),
    /// The compiled code is cut short, or comes from other settings.
    #[error("cannot load the compiled code: {reason}")]
    Load {
        /// What wasmtime said.
        reason: String,
    },
    /// The program needs an import that is not provided, or is not a command.
    #[error("cannot be linked: {reason}")]
    Link {
        /// What wasmtime said.
        reason: String,
    },
}

/// Compiles programs and loads compiled ones. Clones share one engine.
#[derive(Clone, Debug)]
pub struct Engine(wasmtime::Engine, Settings);

impl Engine {
    /// An engine for this machine's processor.
    pub fn new(settings: Settings) -> Result<Self, EngineError> {
        Ok(Self(start(&config(settings))?, settings))
    }

    /// Names the compiled form of `module`: it covers wasmtime's version, the settings and the
    /// processor's features.
    pub fn cache_key(&self, module: ContentHash) -> ContentHash {
        let mut key = KeyHasher(blake3::Hasher::new());
        key.write(module.as_bytes());
        key.write(env!("CARGO_PKG_VERSION").as_bytes());
        key.write_u8(prepare::VERSION);
        self.0.precompile_compatibility_hash().hash(&mut key);
        key.0.finalize().into()
    }

    /// Compiles a module or a component, on every processor that this process may use.
    pub fn compile(&self, wasm: &[u8]) -> Result<Vec<u8>, EngineError> {
        if wasmparser::Parser::is_component(wasm) {
            self.0.precompile_component(wasm)
        } else {
            let prepared = prepare::prepare(wasm).map_err(wasmtime::Error::from);
            prepared.and_then(|wasm| self.0.precompile_module(&wasm))
        }
        .map_err(|error| EngineError::Compile { reason: one_line(&error) })
    }

    /// Loads what [`compile`](Self::compile) made with the same settings, and links it once for
    /// all its runs.
    pub fn load(&self, mut compiled: TrustedCode) -> Result<Program, EngineError> {
        let mut code = compiled.load(&self.0)?;
        // wasmtime's security promise leaves shared memory out, so only its users get it.
        if matches!(&code, Code::Module(module) if threads::shared_import(module).is_some()) {
            code = compiled.load(&start(config(self.1).shared_memory(true))?)?;
        }
        let linked = match code {
            Code::Module(module) => LinkedModule::link(&module).map(Arc::new).map(Linked::Module),
            Code::Component(component) => p2::link(&component).map(Linked::Component),
        };
        linked.map(Program::new).map_err(|error| EngineError::Link { reason: one_line(&error) })
    }
}

pub(crate) fn config(settings: Settings) -> Config {
    let mut config = Config::new();
    if settings.baseline {
        // Naming a target keeps wasmtime from asking the processor what it has.
        let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        config.target(&target).expect("it names this machine");
    }
    let is_exact = settings.exactness != Exactness::None;
    config
        .consume_fuel(settings.fuel || is_exact)
        .relaxed_simd_deterministic(is_exact)
        .cranelift_nan_canonicalization(settings.exactness == Exactness::Everywhere)
        .epoch_interruption(true)
        .wasm_simd(true)
        .wasm_exceptions(true)
        .wasm_backtrace_details(WasmBacktraceDetails::Enable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(backtrace::MAX_FRAMES))
        // wasmtime walks frame pointers; registering unwind tables would only slow each load.
        .native_unwind_info(false)
        .max_wasm_stack(STACK_BYTES)
        // A reproducible guest runs on a fiber, which must also hold the frames of its host calls.
        .async_stack_size(2 * STACK_BYTES);
    config
}

pub(crate) fn start(config: &Config) -> Result<wasmtime::Engine, EngineError> {
    wasmtime::Engine::new(config).map_err(|error| EngineError::Start { reason: one_line(&error) })
}

/// An error with its causes. They may quote names that the program chose.
pub(crate) fn one_line(error: &wasmtime::Error) -> String {
    wasq_task::printable(&format!("{error:#}").replace('\n', " "))
}

struct KeyHasher(blake3::Hasher);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let mut first = [0; 8];
        self.0.finalize_xof().fill(&mut first);
        u64::from_le_bytes(first)
    }
}
