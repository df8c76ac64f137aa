//! The TLS port. Anyone can connect to it, so strangers are bounded in number, time and bytes.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio_stream::wrappers::UnboundedReceiverStream;
use wasq_protocol::node::{Cord, Corded};
use wasq_trust::{Credentials, ServerStream};

use super::visitor::{Caller, Visit, Visitor};
use super::{ACCEPT_RETRY, NodeService};

/// How many connections may be on their way in. Further ones wait in the kernel's backlog.
const MOST_STRANGERS: usize = 1024;
/// One host may have this part of them. Its further ones are closed.
const HOSTS_SHARE: usize = 4;
/// How long a connection has until it opens its stream.
const STRANGERS_TIME: Duration = Duration::from_secs(45);
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
/// How much it may send before it is let in.
const STRANGERS_BYTES: u64 = 32 << 10;

type Secured = Visit<ServerStream<Corded<TcpStream>>>;

/// An open port, and what the controller shows there.
pub type Port = (TcpListener, Credentials);

/// Waits for the port to be opened, and serves it for as long as the controller runs.
pub async fn serve(mut opened: UnboundedReceiver<Port>, service: NodeService, open_files: u64) {
    let Some(port) = opened.recv().await else { return };
    let most = usize::try_from(open_files / 4).unwrap_or(usize::MAX).min(MOST_STRANGERS);
    let (visits, secured) = mpsc::unbounded_channel();
    tokio::join!(accept(port, most, visits), service.serve(UnboundedReceiverStream::new(secured)));
}

async fn accept((listener, credentials): Port, most: usize, visits: UnboundedSender<Secured>) {
    let (mut strangers, mut by_host) = (JoinSet::new(), HashMap::<IpAddr, usize>::new());
    loop {
        tokio::select! {
            biased;
            Some(done) = strangers.join_next() => if let Ok(host) = done {
                let left = by_host.remove(&host).unwrap_or(1) - 1;
                by_host.extend((left > 0).then_some((host, left)));
            },
            accepted = listener.accept(), if strangers.len() < most => match accepted {
                Ok((stream, from)) => {
                    let host = from.ip().to_canonical();
                    let count = by_host.entry(host).or_default();
                    if *count < most.div_ceil(HOSTS_SHARE) {
                        *count += 1;
                        strangers.spawn(see_in(stream, host, credentials.clone(), visits.clone()));
                    }
                }
                Err(cause) => {
                    tracing::debug!(%cause, "cannot accept a node");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
        }
    }
}

/// Returns when the connection has a stream or is closed.
async fn see_in(
    stream: TcpStream,
    host: IpAddr,
    credentials: Credentials,
    visits: UnboundedSender<Secured>,
) -> IpAddr {
    let cord = Cord::default();
    cord.allow(Some(STRANGERS_BYTES));
    let way_in = async {
        stream.set_nodelay(true)?;
        let handshake = tokio::time::timeout(HANDSHAKE_TIME, credentials.accept(cord.tie(stream)));
        let (stream, certificate) = handshake.await??;
        let visitor = Visitor::new(Some(Caller { host, certificate }), cord.clone());
        // Only a controller that is stopping takes no more.
        let _ = visits.send(Visit { stream, visitor: visitor.clone() });
        visitor.settled().await;
        Ok::<_, std::io::Error>(())
    };
    match tokio::time::timeout(STRANGERS_TIME, way_in).await {
        Ok(Ok(())) => {}
        Ok(Err(cause)) => tracing::debug!(%host, %cause, "a handshake failed"),
        Err(_) => cord.cut(),
    }
    host
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpSocket;

    use super::*;

    #[tokio::test]
    async fn one_host_gets_only_its_share_and_a_stranger_only_so_many_bytes() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let [ours, theirs] = [(); 2].map(|()| Credentials::generate().unwrap());
        let (visits, mut secured) = mpsc::unbounded_channel();
        tokio::spawn(accept((listener, ours.clone()), HOSTS_SHARE, visits));
        let shake_from = async |host: &str| {
            let socket = TcpSocket::new_v4()?;
            socket.bind(format!("{host}:0").parse().unwrap())?;
            theirs.connect(socket.connect(address).await?, ours.fingerprint()).await
        };

        let mut first = shake_from("127.0.0.1").await.unwrap();
        let mut visit = secured.recv().await.unwrap();
        shake_from("127.0.0.1").await.unwrap_err();
        shake_from("127.0.0.2").await.unwrap();

        tokio::spawn(async move {
            first.write_all(&[0; 200_000]).await?;
            first.shutdown().await
        });
        let mut heard = Vec::new();
        visit.read_to_end(&mut heard).await.unwrap_err();
        assert!(heard.len() < 100_000);
    }
}
