//! Byte streams between a node and the controller, inside the agent's connection.
//!
//! The agent opens each with a word on what it is for. Each side then sends bytes and an end, so a
//! stream can be closed in one direction, and one that breaks off can be told from one that is over.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::Sender;
use tonic::Streaming;

const PIECE_BYTES: usize = 32 << 10;
/// How many pieces may wait for the transport.
pub const TUNNEL_PIECES_AHEAD: usize = 2;

/// What goes through a tunnel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tunnelled {
    /// Opens one for a command on the node that wants the queue.
    Queue {
        /// The command's account.
        uid: u32,
    },
    /// Opens the one that [`ToAgent::Reach`](super::ToAgent::Reach) asked for.
    Door {
        /// From that order.
        ticket: u64,
    },
    /// The next bytes.
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// No more follow in this direction.
    End,
}

/// Carries `stream` through a tunnel, until both directions have ended or the tunnel breaks.
pub async fn carry<Out>(
    stream: impl AsyncRead + AsyncWrite,
    inbound: &mut Streaming<Tunnelled>,
    outbound: Sender<Out>,
    wrap: fn(Tunnelled) -> Out,
) {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let out = async {
        let mut piece = vec![0; PIECE_BYTES];
        loop {
            let length = tokio::select! {
                read = reader.read(&mut piece) => read.unwrap_or(0),
                () = outbound.closed() => return Err(()),
            };
            if length == 0 {
                return outbound.send(wrap(Tunnelled::End)).await.map_err(drop);
            }
            outbound.send(wrap(Tunnelled::Bytes(piece[..length].to_vec()))).await.map_err(drop)?;
        }
    };
    // A stream that takes no more may still have its last words to give, so writing never fails.
    let back = async {
        loop {
            match inbound.message().await {
                Ok(Some(Tunnelled::Bytes(bytes))) => drop(writer.write_all(&bytes).await),
                Ok(Some(Tunnelled::End)) => return writer.shutdown().await.or(Ok(())),
                _ => return Err(()),
            }
        }
    };
    // Either way the stream is closed, which is all that its far end can be told.
    let _ = tokio::try_join!(out, back);
}

/// Room for the tunnels of one kind on one connection, which leaves some calls for all else.
#[derive(Clone, Debug, Default)]
pub struct TunnelRoom(Arc<Mutex<HashMap<u32, usize>>>);

/// A tunnel's place, given up when this is dropped.
#[derive(Debug)]
pub struct TunnelPlace(TunnelRoom, u32);

impl TunnelRoom {
    /// The most for one account. All together may have twice as many.
    pub const OF_ONE_ACCOUNT: usize = 64;

    /// A place for a tunnel of the account `uid`, if there is one.
    pub fn take(&self, uid: u32) -> Option<TunnelPlace> {
        let mut taken = wasq_task::lock(&self.0);
        let has_room = taken.values().sum::<usize>() < 2 * Self::OF_ONE_ACCOUNT
            && taken.get(&uid).is_none_or(|&own| own < Self::OF_ONE_ACCOUNT);
        has_room.then(|| {
            *taken.entry(uid).or_default() += 1;
            TunnelPlace(self.clone(), uid)
        })
    }
}

impl Drop for TunnelPlace {
    fn drop(&mut self) {
        let mut taken = wasq_task::lock(&self.0.0);
        let left = taken.remove(&self.1).unwrap_or(1) - 1;
        taken.extend((left > 0).then_some((self.1, left)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_account_cannot_take_all_the_room() {
        let room = TunnelRoom::default();
        let fill = |uid| std::iter::from_fn(|| room.take(uid)).collect::<Vec<_>>();
        let (mut first, second) = (fill(1), fill(2));
        assert_eq!([first.len(), second.len(), fill(3).len()], [64, 64, 0]);
        first.pop();
        assert_eq!(fill(3).len(), 1);
    }
}
