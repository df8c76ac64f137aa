//! Pools of pilots. Each has a task of its own, so a site that hangs holds up no other.

mod driver;
mod owner;
mod record;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use wasq_core::{NodeOffer, Prospect};
use wasq_pilot::{Pool, Site};
use wasq_protocol::Refusal;
use wasq_protocol::pilot::{PilotRequest, PoolSpec, PoolView};
use wasq_task::{Account, Home, Topology, printable};

use self::driver::{Driver, Order, Remote};
use self::owner::as_owner;
use self::record::Record;
use crate::ControllerError;
use crate::engine::{Command, EngineHandle};
use crate::nodes::Gate;

const MAX_POOLS: usize = 32;
/// What a pilot is expected to have if its pool leaves the memory to the site.
const EXPECTED_MEMORY_PER_CORE: u64 = 1 << 30;
/// How long the sites have to cancel the pilots at a shutdown.
const RECALL_PATIENCE: Duration = Duration::from_secs(20);

/// What every pool works with.
#[derive(Clone)]
struct Surroundings {
    engine: EngineHandle,
    gate: Arc<Gate>,
    records: PathBuf,
}

/// All the pools.
pub struct Pilots {
    surroundings: Surroundings,
    pools: watch::Sender<BTreeMap<String, Remote>>,
    /// Held while a pool is added or removed.
    changing: Mutex<()>,
}

impl Pilots {
    /// Takes up the pools that are on record.
    pub async fn start(
        home: &Home,
        engine: EngineHandle,
        gate: Arc<Gate>,
    ) -> Result<Arc<Self>, ControllerError> {
        let surroundings = Surroundings { engine, gate, records: home.pilots() };
        let records = Record::read_all(&surroundings.records)?;
        let pilots = Self { surroundings, pools: Default::default(), changing: Mutex::new(()) };
        records.into_iter().for_each(|record| pilots.take_up(record));
        // That fails only if the engine has, which the caller is about to see.
        let _ = pilots.announce().await;
        Ok(Arc::new(pilots))
    }

    /// Does what `by` asks, who may.
    pub async fn answer(
        &self,
        request: PilotRequest,
        by: Account,
    ) -> Result<Vec<PoolView>, Refusal> {
        match request {
            PilotRequest::List => {}
            PilotRequest::Add(spec) => self.add(*spec, by).await?,
            PilotRequest::Pause(name) => self.find(&name)?.order(Order::SetPaused(true)).await?,
            PilotRequest::Resume(name) => self.find(&name)?.order(Order::SetPaused(false)).await?,
            PilotRequest::Remove { name, force } => {
                let _turn = self.changing.lock().await;
                self.find(&name)?.order(Order::Remove { force }).await?;
                self.pools.send_modify(|pools| drop(pools.remove(&name)));
                self.announce().await?;
            }
        }
        Ok(self.pools.borrow().values().map(Remote::view).collect())
    }

    /// Ends every pilot, and keeps the pools for the next start.
    pub async fn recall(&self) {
        let pools: Vec<_> = self.pools.borrow().values().cloned().collect();
        let recall = |pool: Remote| async move { pool.order(Order::Recall).await };
        let all = tokio::task::JoinSet::from_iter(pools.into_iter().map(recall)).join_all();
        if tokio::time::timeout(RECALL_PATIENCE, all).await.is_err() {
            tracing::warn!("a site is slow to cancel its pilots; they will end when they are idle");
        }
    }

    async fn add(&self, spec: PoolSpec, owner: Account) -> Result<(), Refusal> {
        wasq_pilot::check(&spec).map_err(refusal)?;
        let _turn = self.changing.lock().await;
        driver::address(&self.surroundings.gate, &spec).map_err(refusal)?;
        if self.find(&spec.name).is_ok() {
            let name = &spec.name;
            return Err(refusal(format_args!(
                "there is a pool named {name} already; remove it, or give this one a --name"
            )));
        }
        if self.pools.borrow().len() >= MAX_POOLS {
            return Err(refusal(format_args!("the limit of {MAX_POOLS} pools is reached")));
        }
        as_owner(owner, &spec, |site: &Site| site.prepare()).await.map_err(refusal)?;
        let record = Record { pool: Pool::new(spec), owner, tokens: BTreeMap::new() };
        record.write(&self.surroundings.records).await?;
        self.take_up(record);
        self.announce().await
    }

    fn take_up(&self, record: Record) {
        let name = record.pool.spec().name.clone();
        let remote = Driver::start(record, self.surroundings.clone());
        self.pools.send_modify(|pools| drop(pools.insert(name, remote)));
    }

    /// Tells the scheduler which nodes may come, so that jobs wait for them.
    async fn announce(&self) -> Result<(), Refusal> {
        let prospects =
            self.pools.borrow().values().map(|pool| prospect(&pool.view().spec)).collect();
        self.surroundings.engine.request(|reply| Command::Expect { prospects, reply }).await
    }

    fn find(&self, name: &str) -> Result<Remote, Refusal> {
        let unknown = || refusal(format_args!("there is no pool named '{:.64}'", printable(name)));
        self.pools.borrow().get(name).cloned().ok_or_else(unknown)
    }
}

fn prospect(spec: &PoolSpec) -> Prospect {
    let memory = spec.memory_bytes.unwrap_or(EXPECTED_MEMORY_PER_CORE * u64::from(spec.cores));
    let offer = NodeOffer::new(&spec.name, Topology::flat(spec.cores), memory);
    let lifetime = wasq_pilot::expected_lifetime(spec.walltime);
    Prospect { name: spec.name.clone(), offer, count: spec.most, lifetime }
}

fn refusal(cause: impl std::fmt::Display) -> Refusal {
    Refusal::Pilot { cause: cause.to_string() }
}
