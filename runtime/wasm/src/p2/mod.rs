//! WASI 0.2 for command components, as a translation onto [`crate::wasi`].
//!
//! Files, streams, clocks, random bytes and polling are ours. wasmtime-wasi keeps the arguments,
//! and sockets, which it refuses to make.

mod cli;
mod clocks;
mod filesystem;
mod metadata;
mod random;
mod streams;

use std::sync::Arc;

use wasmtime::component::{
    Component, HasData, HasSelf, Linker, Resource, ResourceTable, ResourceTableError,
};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::p2::bindings::{self, sync};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasq_task::OsText;

use crate::guest::Guest;
use crate::wasi::Host;

/// An open file takes up to five: itself, and a stream and a pollable each way.
const MAX_RESOURCES: usize = 8192;

/// A component's view of WASI.
pub(crate) struct Context {
    engine: wasmtime::Engine,
    host: Arc<Host>,
    stock: WasiCtx,
    table: ResourceTable,
}

impl Context {
    pub fn new(engine: wasmtime::Engine, host: Arc<Host>) -> Self {
        // A component's strings are Unicode.
        let text = |text: &OsText| text.to_string_lossy().into_owned();
        let variables = host.env.iter().map(|(name, value)| (text(name), text(value)));
        let stock = WasiCtx::builder()
            .args(&host.command.iter().map(text).collect::<Vec<_>>())
            .envs(&variables.collect::<Vec<_>>())
            .initial_cwd(host.tree.work_path().to_string_lossy())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { engine, host, stock, table }
    }

    fn give<T: Backed>(&mut self, value: T::By) -> Result<Resource<T>, ResourceTableError> {
        Ok(Resource::new_own(self.table.push(value)?.rep()))
    }

    fn get<T: Backed>(&mut self, key: &Resource<T>) -> Result<&mut T::By, ResourceTableError> {
        self.table.get_mut(&Resource::new_borrow(key.rep()))
    }

    fn discard<T: Backed>(&mut self, key: Resource<T>) -> wasmtime::Result<()> {
        self.table.delete(Resource::<T::By>::new_own(key.rep()))?;
        Ok(())
    }
}

/// The bindings name wasmtime-wasi's resource types, but a handle is only a number in the table.
/// This says which type of ours the table holds for each.
trait Backed: 'static {
    type By: Send + 'static;
}

impl WasiView for Guest<Context> {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.stock, table: &mut self.wasi.table }
    }
}

struct HasTable;

impl HasData for HasTable {
    type Data<'a> = &'a mut ResourceTable;
}

pub(crate) fn link(component: &Component) -> wasmtime::Result<sync::CommandPre<Guest<Context>>> {
    sync::CommandPre::new(linker(component.engine())?.instantiate_pre(component)?)
}

pub(crate) fn linker(engine: &wasmtime::Engine) -> wasmtime::Result<Linker<Guest<Context>>> {
    use bindings::{cli, filesystem, io, random, sockets};
    type Data = Guest<Context>;

    let mut linker = Linker::<Data>::new(engine);
    macro_rules! add {
        ($provider:ty, $get:expr; $($($interface:ident)::+),+) => {
            $($($interface)::+::add_to_linker::<Data, $provider>(&mut linker, $get)?;)+
        };
    }
    add!(HasSelf<Context>, |guest| &mut guest.wasi;
        cli::exit, cli::stdin, cli::stdout, cli::stderr,
        cli::terminal_stdin, cli::terminal_stdout, cli::terminal_stderr,
        random::insecure, random::insecure_seed, random::random,
        filesystem::preopens, sync::filesystem::types, sync::io::poll, sync::io::streams);
    add!(HasTable, |guest| &mut guest.wasi.table; io::error);
    add!(WasiCli, Data::cli; cli::environment, cli::terminal_input, cli::terminal_output);
    add!(WasiSockets, Data::sockets;
        sockets::instance_network, sockets::ip_name_lookup, sockets::tcp_create_socket,
        sync::sockets::tcp, sync::sockets::udp, sync::sockets::udp_create_socket);
    clocks::add_to_linker(&mut linker)?;
    let options = Default::default();
    sockets::network::add_to_linker::<Data, WasiSockets>(&mut linker, &options, Data::sockets)?;
    Ok(linker)
}

/// Runs guest code under a tokio runtime that has no threads. With none at hand, wasmtime-wasi
/// would start a threaded one just to refuse a socket.
pub(crate) fn without_workers<T>(run: impl FnOnce() -> wasmtime::Result<T>) -> wasmtime::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let _entered = runtime.enter();
    run()
}
