//! The options that make a wasm job reproducible, or a native one cached.

use std::path::PathBuf;

use clap::Args;
use wasq_task::{Profile, Program, Repeat};

use crate::failure::Failure;
use crate::job_records::receipt_of;

#[derive(Args, Clone, Default)]
pub struct RepeatOptions {
    /// Runs a wasm program the same way every time, and takes a second run from the cache
    #[arg(long)]
    pub reproducible: bool,

    /// Gives a reproducible job its random bytes, and the order of its ranks and threads [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// Takes a second run from the cache. A native program then sees only its --input paths; for a wasm
    /// program this is --reproducible
    #[arg(long, conflicts_with = "no_cache")]
    pub cache: bool,

    /// Neither uses the cache nor adds to it
    #[arg(long)]
    pub no_cache: bool,

    /// Computes the same bits on every processor architecture, which slows floating point
    #[arg(long)]
    portable: bool,

    /// Writes the program, its inputs and its outputs to FILE, for `wasq replay`
    #[arg(long, value_name = "FILE")]
    pub receipt: Option<PathBuf>,

    /// Uses only the instructions that every processor of this architecture has
    #[arg(long, hide = true)]
    baseline_cpu: bool,
}

impl RepeatOptions {
    pub fn is_asked(&self) -> bool {
        self.cache || self.needs_wasm()
    }

    fn needs_wasm(&self) -> bool {
        self.reproducible || self.portable || self.seed.is_some() || self.receipt.is_some()
    }

    /// Whether this is a native program that uses the cache.
    pub fn caches_native(&self, program: Program) -> bool {
        self.cache && !matches!(program, Program::Wasm(_))
    }

    pub fn repeat(
        &self,
        program: Program,
        profile: Profile,
    ) -> Result<Option<Box<Repeat>>, Failure> {
        if !self.is_asked() {
            return Ok(None);
        }
        if !matches!(program, Program::Wasm(_)) && self.needs_wasm() {
            let cause = "only a wasm program can be reproducible: wasq cannot see or order all that \
                         a native program or a script does";
            let hint = "build it with `wasq cc`, name its source file, or use --cache with --input";
            return Err(Failure::new(cause, hint));
        }
        if profile == Profile::Account && (self.cache || self.receipt.is_some()) {
            return Err(Failure::new(
                "only a strict job is recorded",
                "grant its folders with --dir",
            ));
        }
        if self.caches_native(program) {
            return Ok(None);
        }
        if profile == Profile::Account && !self.no_cache {
            say!("wasq: note: only a strict job uses the cache");
        }
        Ok(Some(Box::new(Repeat {
            seed: self.seed.unwrap_or(0),
            portable: self.portable || self.receipt.is_some(),
            baseline: self.baseline_cpu,
            cache: !self.no_cache,
            receipt: self.receipt.as_deref().map(receipt_of).transpose()?,
            ..Repeat::default()
        })))
    }
}
