//! A guest with one export for each import, and the least of a runner.

use std::io::ErrorKind;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use wasmtime::{
    Engine, Func, Instance, InstancePre, Linker, Memory, Module, Store, Val, WasmBacktrace,
};
use wasq_mpi::{File, FileError, Host, MpiView, OpenMode, Options, Thread, World, abi};

const MEMORY_LIMIT: u64 = 64 << 20;
pub const MEMORY_BYTES: i32 = 1 << 20;

pub struct Data(Thread);

impl MpiView for Data {
    fn mpi(&mut self) -> Option<&mut Thread> {
        Some(&mut self.0)
    }
}

static LINKED: LazyLock<InstancePre<Data>> = LazyLock::new(|| {
    let engine = Engine::default();
    let (mut imports, mut exports) = (String::new(), String::new());
    for name in wasq_mpi::import_names() {
        let ty = wasq_mpi::import_type(&engine, name).unwrap();
        let params: String = ty.params().map(|param| format!(" {param}")).collect();
        let ty_text = format!("(param{params}) (result {})", ty.results().next().unwrap());
        let passed: String = (0..ty.params().len()).map(|at| format!("local.get {at} ")).collect();
        imports += &format!("(import {:?} {name:?} (func ${name} {ty_text}))", abi::MODULE);
        exports += &format!("(func (export {name:?}) {ty_text} {passed} call ${name})");
    }
    let memory = format!("(memory (export \"memory\") {})", MEMORY_BYTES >> 16);
    let wasm = wat::parse_str(format!("(module {imports} {memory} {exports})")).unwrap();
    let (module, mut linker) = (Module::new(&engine, wasm).unwrap(), Linker::new(&engine));
    wasq_mpi::add_to_linker(&mut linker, &module).unwrap();
    linker.instantiate_pre(&module).unwrap()
});

/// A job with a memory limit and no files.
pub struct Services {
    pub held: AtomicU64,
    started: Instant,
}

impl Host for Services {
    fn reserve(&self, bytes: u64) -> bool {
        let grown = |held: u64| held.checked_add(bytes).filter(|&held| held <= MEMORY_LIMIT);
        self.held.fetch_update(SeqCst, SeqCst, grown).is_ok()
    }

    fn release(&self, bytes: u64) {
        self.held.fetch_sub(bytes, SeqCst);
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn place(&self, _: &WasmBacktrace) -> Option<String> {
        None
    }

    fn open(&self, _: &[u8], _: OpenMode) -> Result<Box<dyn File>, FileError> {
        Err(FileError::Os(ErrorKind::NotFound.into()))
    }

    fn delete(&self, _: &[u8]) -> Result<(), FileError> {
        Err(FileError::Os(ErrorKind::NotFound.into()))
    }
}

pub fn world(ranks: u32, cpus: u32) -> (World, Arc<Services>) {
    let host = Arc::new(Services { held: AtomicU64::new(0), started: Instant::now() });
    let options = Options {
        ranks,
        cpus,
        synchronous_sends: false,
        host_names: vec!["node".into(); ranks as usize],
        memory_bytes: MEMORY_LIMIT,
        null_guard: 0,
        is_traced: false,
    };
    (World::new(options, host.clone()), host)
}

/// A rank that has called `MPI_Init`.
pub struct Puppet {
    store: Store<Data>,
    instance: Instance,
    memory: Memory,
}

impl Puppet {
    pub fn new(world: &World, rank: u32) -> Self {
        let mut store = Store::new(LINKED.module().engine(), Data(world.thread(rank)));
        let instance = LINKED.instantiate(&mut store).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        let mut puppet = Self { store, instance, memory };
        puppet.succeeds("MPI_Init", &[0, 0]);
        puppet
    }

    /// Calls `name` with as many arguments as it takes.
    pub fn call(&mut self, name: &str, mut argument: impl FnMut() -> i64) -> wasmtime::Result<Val> {
        let function: Func = self.instance.get_func(&mut self.store, name).unwrap();
        #[expect(
            clippy::cast_possible_truncation,
            reason = "a narrow parameter takes the low bits"
        )]
        let value = |ty: wasmtime::ValType| {
            if ty.is_i64() { Val::I64(argument()) } else { Val::I32(argument() as i32) }
        };
        let arguments: Vec<Val> = function.ty(&self.store).params().map(value).collect();
        let mut result = [Val::I32(0)];
        function.call(&mut self.store, &arguments, &mut result).map(|()| result[0])
    }

    #[track_caller]
    pub fn succeeds(&mut self, name: &str, arguments: &[i32]) {
        let mut arguments = arguments.iter();
        let result = self.call(name, || (*arguments.next().unwrap()).into());
        assert_eq!(result.unwrap().i32(), Some(abi::SUCCESS), "{name}");
    }

    pub fn write(&mut self, address: i32, values: &[i32]) {
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.memory.write(&mut self.store, address.try_into().unwrap(), &bytes).unwrap();
    }

    pub fn read(&self, address: i32, count: usize) -> Vec<i32> {
        let bytes = &self.memory.data(&self.store)[address.try_into().unwrap()..];
        bytes.as_chunks().0.iter().take(count).map(|&value| i32::from_le_bytes(value)).collect()
    }
}
