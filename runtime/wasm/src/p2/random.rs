//! Random bytes.

use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};

use super::Context;

const MAX_RANDOM_BYTES: u64 = 1 << 20;

impl random::Host for Context {
    fn get_random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        ensure!(count <= MAX_RANDOM_BYTES, "asked for more than {MAX_RANDOM_BYTES} random bytes");
        let mut bytes = vec![0; count.try_into()?];
        self.host.fill_random(&mut bytes)?;
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.host.fill_random(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

impl insecure::Host for Context {
    fn get_insecure_random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, count)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for Context {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((random::Host::get_random_u64(self)?, random::Host::get_random_u64(self)?))
    }
}
