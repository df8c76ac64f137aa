//! Serves the dashboard, the JSON API and the metrics, inside the controller.
//!
//! It has threads of its own, at a lower priority. What a viewer asks about one job goes to the
//! controller as that account's request. What all viewers share is kept here, so the engine's work does
//! not grow with their number.

mod api;
mod catalogue;
mod guard;
mod metrics;
mod pages;
mod problem;
mod server;
mod snapshot;
mod viewer;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use wasq_controller::{Portal, Storage};

pub use catalogue::{Bar, BarKind, Label, Search};
pub use problem::Problem;
pub use snapshot::Snapshot;
pub use viewer::{Gantt, JobPage, Viewer};

/// Two, so that one slow page does not hold up all others.
const THREADS: usize = 2;
/// Added to the threads' niceness, so that on a full machine dispatch goes first.
const NICENESS: i32 = 5;

/// Finds the wasm in an uploaded program, or says why it cannot run.
pub type ModuleIn = fn(&[u8]) -> Result<&[u8], String>;

/// What all requests share.
pub type App = Arc<Shared>;

/// The state behind [`App`].
pub struct Shared {
    portal: Portal,
    module_in: ModuleIn,
    catalogue: catalogue::Keeper,
    snapshots: snapshot::Snapshots,
    rates: guard::Rates,
    uploads: api::Uploads,
    /// What the working folders of the API's jobs take.
    storage: Arc<Storage>,
}

/// Serves for as long as the process lives.
pub fn start(listener: TcpListener, portal: Portal, module_in: ModuleIn) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let niceness = rustix::process::getpriority_process(None)? + NICENESS;
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(THREADS).thread_name("web").enable_all();
    // On Linux this concerns the calling thread alone.
    builder.on_thread_start(move || _ = rustix::process::setpriority_process(None, niceness));
    let runtime = Box::leak(Box::new(builder.build()?));
    let _inside = runtime.enter();
    let listener = tokio::net::TcpListener::from_std(listener)?;

    let (catalogue, snapshots, rates, uploads) = Default::default();
    let storage = Storage::new(&api::top_folder(&portal));
    let app = Arc::new(Shared { portal, module_in, catalogue, snapshots, rates, uploads, storage });
    runtime.spawn(catalogue::keep_current(app.clone()));
    runtime.spawn(api::sweep_folders(app.clone()));
    runtime.spawn(server::accept(listener, routes().with_state(app.clone()), app));
    Ok(())
}

fn routes() -> Router<App> {
    Router::new()
        // A program that only checks a link must not use it up.
        .route("/login", get(guard::sign_in).head(()))
        .route("/logout", post(guard::sign_out))
        .route("/healthz", get(metrics::health))
        .route("/metrics", get(metrics::metrics))
        .nest("/api/v1", api::routes())
        .merge(pages::routes())
        .merge(pages::assets())
}
