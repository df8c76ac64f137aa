//! One pool's task: it shows the pool the queue and the nodes, and does what the pool decides.
//!
//! A pilot is on record before it is submitted. If a crash loses the site's answer, its token is
//! withdrawn at the next start, and its job ends as soon as it begins.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use wasq_core::{NodeState, NodeStatus};
use wasq_pilot::{Epitaph, Serial, Sight, Site, SiteError, Step, TOKEN_VALIDITY};
use wasq_protocol::Refusal;
use wasq_protocol::pilot::{PilotState, PoolSpec, PoolView};

use super::{Record, Surroundings, as_owner, refusal};
use crate::engine::now;
use crate::nodes::Gate;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The pause after the controller's own storage has failed.
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub enum Order {
    SetPaused(bool),
    /// End the pilots, and then the task.
    Recall,
    /// That, and forget the pool.
    Remove {
        force: bool,
    },
}

type Envelope = (Order, oneshot::Sender<Result<(), Refusal>>);

/// How a pool's task is reached.
#[derive(Clone)]
pub struct Remote {
    orders: mpsc::UnboundedSender<Envelope>,
    view: watch::Receiver<PoolView>,
}

impl Remote {
    pub async fn order(&self, order: Order) -> Result<(), Refusal> {
        let (answer, answered) = oneshot::channel();
        let _ = self.orders.send((order, answer));
        answered.await.unwrap_or(Err(Refusal::ShuttingDown))
    }

    pub fn view(&self) -> PoolView {
        self.view.borrow().clone()
    }
}

pub struct Driver {
    record: Record,
    around: Surroundings,
    view: watch::Sender<PoolView>,
}

/// Where the pilots of `spec` find the controller.
pub fn address(gate: &Gate, spec: &PoolSpec) -> Result<String, &'static str> {
    let listening = gate.address().ok_or(
        "pilots cannot reach this controller, which listens on no address; run `wasq down`, and \
         then `wasq up --listen 0.0.0.0:PORT`",
    )?;
    let has_port = |address: &str| address.contains(':') && !address.ends_with(']');
    let own_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    Ok(match &spec.address {
        Some(address) if has_port(address) => address.clone(),
        Some(host) => format!("{host}:{}", listening.port()),
        None if listening.ip().is_unspecified() => format!("{}:{}", own_name(), listening.port()),
        None => listening.to_string(),
    })
}

impl Driver {
    pub(super) fn start(mut record: Record, around: Surroundings) -> Remote {
        record.pool.restart(now());
        let ((orders, inbox), (sender, view)) =
            (mpsc::unbounded_channel(), watch::channel(record.pool.view(now())));
        tokio::spawn(Self { record, around, view: sender }.run(inbox));
        Remote { orders, view }
    }

    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Envelope>) {
        loop {
            let pause = match self.advance().await {
                Ok(true) => Duration::ZERO,
                Ok(false) => LOOK_EVERY,
                Err(Refusal::ShuttingDown) => return,
                Err(cause) => {
                    tracing::error!(%cause, "cannot look after a pool of pilots");
                    RETRY_AFTER
                }
            };
            self.publish();
            if let Ok(Some((order, answer))) = tokio::time::timeout(pause, inbox.recv()).await {
                let is_last = !matches!(order, Order::SetPaused(_));
                let done = self.obey(order).await;
                self.publish();
                let stops = is_last && done.is_ok();
                drop(answer.send(done));
                if stops {
                    return;
                }
            }
        }
    }

    fn publish(&self) {
        let view = self.record.pool.view(now());
        if let Some(cause) =
            view.trouble.as_ref().filter(|_| view.trouble != self.view.borrow().trouble)
        {
            tracing::warn!(pool = view.spec.name, cause, "a pool of pilots is in trouble");
        }
        self.view.send_replace(view);
    }

    async fn look(&mut self) -> Result<(), Refusal> {
        let name = self.record.pool.spec().name.clone();
        let has_pilots = !self.record.tokens.is_empty();
        let question = self.around.engine.ask(move |views| {
            let nodes = views.scheduler.nodes().take_while(|_| has_pilots);
            let sights: HashMap<_, _> =
                nodes.map(|node| (node.name.clone(), sight(&node))).collect();
            Ok((views.scheduler.demand(&name, views.now), sights))
        });
        let (wanted, sights) = question.await?;
        let nodes = self.nodes().await?;
        let sight = |node: &String| sights.get(node).copied().unwrap_or(Sight::Away);
        self.record.pool.observe(now(), wanted, |it| nodes.get(&it).map_or(Sight::Absent, sight));
        Ok(())
    }

    /// The node of each pilot that has joined.
    async fn nodes(&self) -> Result<BTreeMap<Serial, String>, Refusal> {
        if self.record.tokens.is_empty() {
            return Ok(BTreeMap::new());
        }
        let serials: HashMap<_, _> =
            self.record.tokens.iter().map(|(it, token)| (token, *it)).collect();
        let members = self.around.gate.members().await?.nodes.into_iter();
        Ok(members.filter_map(|member| Some((*serials.get(&member.token)?, member.name))).collect())
    }

    /// Takes one step, and says whether there was one to take.
    async fn advance(&mut self) -> Result<bool, Refusal> {
        self.look().await?;
        match self.record.pool.next_step(now()) {
            None => return Ok(false),
            Some(Step::List(jobs)) => {
                let listing = self.at_site(move |site| site.list(&jobs)).await;
                self.record.pool.listed(now(), listing);
                return Ok(true);
            }
            Some(Step::Submit) => self.submit().await?,
            // If it has just joined, it may have been given a job too.
            Some(Step::Cancel(serial, _)) if self.shut_out(serial).await?.is_some() => {}
            Some(Step::Cancel(serial, job)) => self.cancel(serial, job).await,
            Some(Step::Clear(serial)) => self.clear(serial).await?,
        }
        self.save().await.map(|()| true)
    }

    async fn submit(&mut self) -> Result<(), Refusal> {
        let members = self.around.gate.members().await?.nodes;
        let (serial, node) =
            self.record.pool.begin(now(), |name| members.iter().any(|it| it.name == name));
        let job = self.hand_over(serial, node).await;
        if let Ok(job) = &job {
            tracing::info!(pool = self.record.pool.spec().name, job, "submitted a pilot");
        }
        self.record.pool.submitted(now(), serial, job);
        Ok(())
    }

    async fn hand_over(&mut self, serial: Serial, node: String) -> Result<String, String> {
        let address = address(&self.around.gate, self.record.pool.spec())?;
        let token = self.around.gate.issue_token(1, TOKEN_VALIDITY, Some(node.clone())).await;
        let token = token.map_err(|cause| cause.to_string())?;
        self.record.tokens.insert(serial, token.id());
        self.save().await.map_err(|cause| cause.to_string())?;
        self.at_site(move |site| site.submit(serial, &node, &address, &token.to_string())).await
    }

    /// Makes sure that a pilot that has not joined never will. Gives its node if it has.
    async fn shut_out(&self, serial: Serial) -> Result<Option<String>, Refusal> {
        let Some(&token) = self.record.tokens.get(&serial) else { return Ok(None) };
        self.around.gate.withdraw_token(Some(token)).await?;
        Ok(self.nodes().await?.remove(&serial))
    }

    async fn cancel(&mut self, serial: Serial, job: String) {
        if let Err(cause) = self.at_site(move |site| site.cancel(&job)).await {
            tracing::warn!(
                cause,
                "cannot cancel a pilot; it will end by itself, as it cannot join"
            );
        }
        self.record.pool.cancelled(now(), serial);
    }

    async fn dismiss(&self, serial: Serial) -> Result<(), Refusal> {
        match self.shut_out(serial).await? {
            Some(node) => self.around.gate.forget(node).await,
            None => Ok(()),
        }
    }

    async fn clear(&mut self, serial: Serial) -> Result<(), Refusal> {
        self.dismiss(serial).await?;
        self.record.tokens.remove(&serial);
        let epitaph = self.at_site(move |site| Ok(site.clear(serial))).await;
        self.record.pool.cleared(now(), serial, &epitaph.unwrap_or(Epitaph::Missing));
        Ok(())
    }

    async fn obey(&mut self, order: Order) -> Result<(), Refusal> {
        match order {
            Order::SetPaused(paused) => {
                self.record.pool.set_paused(paused);
                self.save().await
            }
            Order::Recall => {
                self.end_pilots().await?;
                self.save().await
            }
            Order::Remove { force } => {
                self.look().await?;
                let pilots = self.record.pool.view(now()).pilots;
                if let Some(busy) = pilots.iter().find(|it| it.state == PilotState::Busy && !force)
                {
                    return Err(refusal(format_args!(
                        "a job is running on {}; pause the pool and wait for it, or use --force",
                        busy.node
                    )));
                }
                self.end_pilots().await?;
                if let Err(cause) = self.at_site(|site| site.clear_all()).await {
                    tracing::warn!(cause, "cannot remove a pool's folder");
                }
                self.record.erase(&self.around.records).await
            }
        }
    }

    /// All are dismissed before the site is troubled, which ends them even if the site does not answer.
    async fn end_pilots(&mut self) -> Result<(), Refusal> {
        let jobs: Vec<_> = self.record.pool.jobs().map(|(it, job)| (it, job.to_owned())).collect();
        for &serial in self.record.tokens.keys() {
            self.dismiss(serial).await?;
        }
        for (serial, job) in jobs {
            self.cancel(serial, job).await;
        }
        Ok(())
    }

    async fn at_site<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Site) -> Result<T, SiteError> + Send + 'static,
    ) -> Result<T, String> {
        as_owner(self.record.owner, self.record.pool.spec(), work).await
    }

    async fn save(&self) -> Result<(), Refusal> {
        self.record.write(&self.around.records).await
    }
}

fn sight(node: &NodeStatus) -> Sight {
    match node.state {
        NodeState::Up if node.used_memory_bytes > 0 || node.used_cores > 0 => Sight::Busy,
        NodeState::Up => Sight::Idle,
        _ => Sight::Away,
    }
}
