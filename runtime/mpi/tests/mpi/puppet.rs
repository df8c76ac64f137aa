//! A guest with one export for each import, and callbacks that call MPI in turn.

use std::sync::LazyLock;

use wasmtime::{Engine, Func, Instance, InstancePre, Linker, Memory, Module, Store, Val};
use wasq_mpi::{MpiView, Thread, World, abi};

pub const MEMORY_BYTES: i32 = 1 << 20;
/// The allocator hands out the last quarter of the memory, again and again.
const HEAP: i32 = MEMORY_BYTES / 4 * 3;
/// The place in the table of the call that the next callback makes, and then its arguments.
const PENDING: i32 = 64;
/// The table holds the callbacks, and from here on a function that makes each call.
const FIRST_CALL: i32 = 5;

/// A function pointer.
#[derive(Clone, Copy)]
pub enum Callback {
    Succeeds = 1,
    Fails,
    /// As a copy of an attribute, it says that it has copied.
    Copies,
    /// It makes the call that [`Puppet::call_in_callback`] has named, once.
    CallsMpi,
}

impl Callback {
    pub const USUAL: [Self; 5] =
        [Self::Succeeds, Self::Fails, Self::Copies, Self::CallsMpi, Self::CallsMpi];
}

pub struct Data(Thread);

impl MpiView for Data {
    fn mpi(&mut self) -> Option<&mut Thread> {
        Some(&mut self.0)
    }
}

static LINKED: LazyLock<InstancePre<Data>> = LazyLock::new(|| {
    let engine = Engine::default();
    let [mut imports, mut exports, mut table] = [const { String::new() }; 3];
    for name in wasq_mpi::import_names() {
        let ty = wasq_mpi::import_type(&engine, name).unwrap();
        let params: String = ty.params().map(|param| format!(" {param}")).collect();
        let ty_text = format!("(param{params}) (result {})", ty.results().next().unwrap());
        let passed: String = (0..ty.params().len()).map(|at| format!("local.get {at} ")).collect();
        imports += &format!("(import {:?} {name:?} (func ${name} {ty_text}))", abi::MODULE);
        exports += &format!("(func (export {name:?}) {ty_text} {passed} call ${name})");
        let load = |(param, at)| format!("({param}.load (i32.const {}))", PENDING + 8 * at);
        let loaded: String = ty.params().zip(1..).map(load).collect();
        exports += &format!("(func $pending_{name} (drop (call ${name} {loaded})))");
        table += &format!(" $pending_{name}");
    }
    let wasm = wat::parse_str(format!(
        r#"(module {imports} {exports}
            (memory (export "memory") {pages})
            (table (export "{name}") funcref (elem $traps $succeeds $fails $copies $calls {table}))
            (func $traps unreachable)
            (func $succeeds)
            (func $fails (result i32) (i32.const {error}))
            (func $copies (param i32 i32 i32 i32 i32) (param $flag i32)
                (i32.store (local.get $flag) (i32.const 1)))
            (func $calls (local $call i32)
                (local.set $call (i32.load (i32.const {PENDING})))
                (i32.store (i32.const {PENDING}) (i32.const 0))
                (if (local.get $call) (then (call_indirect (local.get $call)))))
            (global $used (mut i32) (i32.const 0))
            (func (export "wasq_mpi_alloc") (param $bytes i32) (result i32)
                (i32.add (i32.const {HEAP}) (global.get $used))
                (global.set $used
                    (i32.and (i32.add (global.get $used) (local.get $bytes)) (i32.const 0xfff0))))
            (func (export "wasq_mpi_free") (param i32)))"#,
        pages = MEMORY_BYTES >> 16,
        name = abi::FUNCTION_TABLE,
        error = abi::ERR_OTHER,
    ));
    let wasm = wasm.unwrap();
    let (module, mut linker) = (Module::new(&engine, wasm).unwrap(), Linker::new(&engine));
    wasq_mpi::add_to_linker(&mut linker, &module).unwrap();
    linker.instantiate_pre(&module).unwrap()
});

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
        let value = |ty: wasmtime::ValType| {
            if ty.is_i64() { Val::I64(argument()) } else { Val::I32(low_bits(argument())) }
        };
        let arguments: Vec<Val> = function.ty(&self.store).params().map(value).collect();
        let mut result = [Val::I32(0)];
        function.call(&mut self.store, &arguments, &mut result).map(|()| result[0])
    }

    pub fn call_in_callback(&mut self, name: &str, arguments: &[i64]) {
        let mut calls = wasq_mpi::import_names().zip(FIRST_CALL..);
        let (_, call) = calls.find(|&(known, _)| known == name).unwrap();
        let halves = arguments.iter().flat_map(|&value| [low_bits(value), low_bits(value >> 32)]);
        self.write(PENDING, &[call, 0].into_iter().chain(halves).collect::<Vec<_>>());
    }

    #[track_caller]
    pub fn succeeds(&mut self, name: &str, arguments: &[i32]) {
        assert_eq!(self.attempt(name, arguments).unwrap().i32(), Some(abi::SUCCESS), "{name}");
    }

    pub fn attempt(&mut self, name: &str, arguments: &[i32]) -> wasmtime::Result<Val> {
        let mut arguments = arguments.iter();
        self.call(name, || (*arguments.next().unwrap()).into())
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

#[expect(clippy::cast_possible_truncation, reason = "a narrow parameter takes the low bits")]
pub fn low_bits(value: i64) -> i32 {
    value as i32
}
