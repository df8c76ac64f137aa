//! What the rest of the agent may use of its place in the cluster.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::transport::Channel;
use wasq_protocol::node::NodesClient;
use wasq_trust::Credentials;

#[derive(Clone, Debug)]
pub struct Uplink(watch::Sender<State>);

#[derive(Debug, Default)]
pub struct State {
    pub is_remote: bool,
    pub is_apart: bool,
    /// Set while the controller has welcomed the agent.
    pub client: Option<NodesClient<Channel>>,
    pub controller_host: Option<IpAddr>,
    pub peer_port: Option<(Arc<TcpListener>, Credentials)>,
}

#[allow(dead_code, reason = "crews and staging are being built on these")]
impl Uplink {
    pub fn new(is_remote: bool) -> Self {
        Self(watch::Sender::new(State { is_remote, ..State::default() }))
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        self.0.send_modify(change);
    }

    /// Whether the agent has joined over the network.
    pub fn is_remote(&self) -> bool {
        self.0.borrow().is_remote
    }

    /// Whether it lacks the controller's files. That is settled only just before its first lease.
    pub fn is_apart(&self) -> bool {
        self.0.borrow().is_apart
    }

    /// Waits for a connection to the controller. Calls fail when that ends, and the next one must
    /// then be asked for.
    pub async fn client(&self) -> NodesClient<Channel> {
        self.wait_for(|state| state.client.clone()).await
    }

    /// Waits until the port for other nodes is open, which on an instance of one machine is never.
    pub async fn peer_port(&self) -> (Arc<TcpListener>, Credentials) {
        self.wait_for(|state| state.peer_port.clone()).await
    }

    /// What the agent shows to other nodes, once it has that port.
    pub fn credentials(&self) -> Option<Credentials> {
        self.0.borrow().peer_port.as_ref().map(|(_, credentials)| credentials.clone())
    }

    /// The controller's machine, as this one reaches it.
    pub fn controller_host(&self) -> IpAddr {
        self.0.borrow().controller_host.unwrap_or(Ipv4Addr::LOCALHOST.into())
    }

    async fn wait_for<T>(&self, look: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(found) = look(&changes.borrow_and_update()) {
                return found;
            }
            // This holds a sender, so the channel stays open.
            let _ = changes.changed().await;
        }
    }
}
