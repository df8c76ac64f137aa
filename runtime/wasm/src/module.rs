//! A core module: how it is linked, and the life of each of its threads.

use std::sync::Arc;

use wasmtime::{InstancePre, Module, Store, Val, format_err};

use crate::guest::Guest;
use crate::job::{Job, Remains, ThreadName, Traits};
use crate::threads::{self, Threads, Unlinked};
use crate::verdict::Phase;
use crate::{exact, null_guard, p1};

pub(crate) type Data = Guest<p1::Thread>;
pub(crate) type Linker = wasmtime::Linker<Data>;

pub(crate) enum LinkedModule {
    Plain(InstancePre<Data>),
    /// It imports a shared memory, of which each rank has its own.
    Threaded(Box<Unlinked>),
}

/// The functions that any module may import, apart from MPI's.
pub(crate) fn linker(engine: &wasmtime::Engine) -> wasmtime::Result<Linker> {
    let mut linker = p1::linker(engine)?;
    threads::add_to_linker(&mut linker)?;
    Ok(linker)
}

impl LinkedModule {
    pub fn link(module: &Module) -> wasmtime::Result<Self> {
        let mut linker = linker(module.engine())?;
        wasq_mpi::add_to_linker(&mut linker, module)?;
        Ok(match threads::shared_import(module) {
            Some(import) => Self::Threaded(Box::new(Unlinked::new(linker, module, import))),
            None => Self::Plain(linker.instantiate_pre(module)?),
        })
    }

    pub fn engine(&self) -> &wasmtime::Engine {
        self.module().engine()
    }

    pub fn traits(&self) -> Traits {
        Traits {
            threads: matches!(self, Self::Threaded(_)),
            mpi: self.module().imports().any(|import| import.module() == crate::mpi::MODULE),
            null_guard: null_guard::is_wanted(self.module()),
            component: false,
        }
    }

    /// Runs a rank's first thread. Fails only if there is no store to run in.
    pub fn run_rank(&self, job: &Arc<Job>, name: ThreadName) -> wasmtime::Result<Remains> {
        job.begin_turn();
        let (linked, threads) = match self {
            Self::Plain(linked) => (linked.clone(), None),
            Self::Threaded(unlinked) => {
                let threads = Threads::new(unlinked, job)?;
                (threads.linked().clone(), Some(threads))
            }
        };
        let process = Arc::new(p1::Process::new(job, name.rank, threads));
        let thread = p1::Thread::new(process, name, job.rank(name.rank).take_mpi());
        let mut store = Guest::store(job, name, thread)?;
        let (phase, result) = run(&mut store, &linked, "_start", &[]);
        job.thread_ended(name, phase, &result);
        store.data_mut().wasi.mpi = None;
        Ok(Box::new(store))
    }

    fn module(&self) -> &Module {
        match self {
            Self::Plain(linked) => linked.module(),
            Self::Threaded(unlinked) => unlinked.module(),
        }
    }
}

/// Makes the store's instance, and calls its export `entry`. In a reproducible run the caller has the
/// turn, before and after.
pub(crate) fn run(
    store: &mut Store<Data>,
    linked: &InstancePre<Data>,
    entry: &str,
    arguments: &[Val],
) -> (Phase, wasmtime::Result<()>) {
    let (job, name) = (Arc::clone(&store.data().wasi.process().job), store.data().wasi.name);
    let (phase, result) = match linked.instantiate(&mut *store) {
        Err(error) => (Phase::Starting, Err(error)),
        Ok(instance) => {
            let result = null_guard::watch(store, instance, &job, name)
                .and_then(|()| threads::initialise(store, instance))
                .and_then(|()| {
                    let function = instance.get_func(&mut *store, entry);
                    let function =
                        function.ok_or_else(|| format_err!("it exports no `{entry}`"))?;
                    exact::end_turn(store.data());
                    exact::call(&mut *store, function, arguments, &mut [])
                });
            (Phase::Running, null_guard::explain(store, instance, &job, name, result))
        }
    };
    // wasmtime looks at the tank only in calls and loops, so a guest can finish on none.
    (phase, exact::take_last_turn(store, result))
}
