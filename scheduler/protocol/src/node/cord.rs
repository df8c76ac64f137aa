//! A hold on the connection under gRPC: to cut it with all its calls, and to hear that it is alive.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

/// After this many heartbeats with nothing heard, the other side counts as gone.
const SILENT_BEATS: u32 = 3;

/// The hold on one connection.
#[derive(Clone, Debug, Default)]
pub struct Cord(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    is_cut: bool,
    bytes_read: u64,
    most_bytes: Option<u64>,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Cord {
    /// Ties `stream` to this cord.
    pub fn tie<S>(&self, stream: S) -> Corded<S> {
        Corded { stream, cord: self.clone() }
    }

    /// Makes every read and write fail from now on, those that wait included.
    pub fn cut(&self) {
        let mut state = self.state();
        state.is_cut = true;
        let waiting = [state.reader.take(), state.writer.take()];
        drop(state);
        waiting.into_iter().flatten().for_each(Waker::wake);
    }

    /// Whether it has been cut, or its stream is closed.
    pub fn is_cut(&self) -> bool {
        self.state().is_cut
    }

    /// Has reading fail once so much has been read in all.
    pub fn allow(&self, most_bytes: Option<u64>) {
        self.state().most_bytes = most_bytes;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        wasq_task::lock(&self.0)
    }

    fn check(
        &self,
        context: &Context<'_>,
        place: fn(&mut State) -> &mut Option<Waker>,
    ) -> io::Result<()> {
        let mut state = self.state();
        if state.is_cut || state.most_bytes.is_some_and(|most| state.bytes_read > most) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        *place(&mut state) = Some(context.waker().clone());
        Ok(())
    }
}

/// A stream that is tied to a [`Cord`].
#[derive(Debug)]
pub struct Corded<S> {
    stream: S,
    cord: Cord,
}

impl<S> Drop for Corded<S> {
    fn drop(&mut self) {
        self.cord.cut();
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Corded<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.cord.check(context, |state| &mut state.reader)?;
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.cord.state().bytes_read += (buffer.filled().len() - before) as u64;
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Corded<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.cord.check(context, |state| &mut state.writer)?;
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.cord.check(context, |state| &mut state.writer)?;
        Pin::new(&mut self.stream).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// Says when to send a heartbeat, and notices when the other side's have stopped.
///
/// Any byte is a sign of life, so a heartbeat may queue behind a large file. Beats are counted, not
/// time, so a process that was itself held up does not blame the other.
#[derive(Debug)]
pub struct Pulse {
    beats: Option<Interval>,
    cord: Cord,
    heard: u64,
    silent_beats: u32,
}

impl Pulse {
    /// With no `heartbeat`, it never beats.
    pub fn new(cord: Cord, heartbeat: Option<Duration>) -> Self {
        let beats = heartbeat.map(|period| {
            let period = period.clamp(Duration::from_millis(10), Duration::from_secs(24 * 3600));
            let mut beats = interval_at(Instant::now() + period, period);
            beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
            beats
        });
        Self { beats, cord, heard: 0, silent_beats: 0 }
    }

    /// Waits for the next beat, and says whether the other side is still there. Safe to cancel.
    pub async fn beat(&mut self) -> bool {
        match &mut self.beats {
            Some(beats) => beats.tick().await,
            None => std::future::pending().await,
        };
        let before = std::mem::replace(&mut self.heard, self.cord.state().bytes_read);
        self.silent_beats = if self.heard == before { self.silent_beats + 1 } else { 0 };
        self.silent_beats < SILENT_BEATS
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn a_cut_ends_a_read_that_waits_and_so_does_reading_more_than_is_allowed() {
        let (cord, (near, _far)) = (Cord::default(), duplex(8));
        let mut near = cord.tie(near);
        let reading = tokio::spawn(async move { near.read_u8().await });
        tokio::task::yield_now().await;
        cord.cut();
        assert_eq!(reading.await.unwrap().unwrap_err().kind(), io::ErrorKind::ConnectionAborted);

        let cord = Cord::default();
        cord.allow(Some(100));
        let mut long = cord.tie(tokio::io::repeat(1).take(1 << 20));
        long.read_to_end(&mut Vec::new()).await.unwrap_err();
    }

    #[tokio::test]
    async fn three_beats_in_a_row_with_nothing_heard_end_the_pulse() {
        let (cord, (near, mut far)) = (Cord::default(), duplex(8));
        let (mut near, mut pulse) = (cord.tie(near), Pulse::new(cord, Some(Duration::ZERO)));
        assert!(pulse.beat().await && pulse.beat().await);
        far.write_u8(1).await.unwrap();
        near.read_u8().await.unwrap();
        assert!(pulse.beat().await && pulse.beat().await && pulse.beat().await);
        assert!(!pulse.beat().await);
    }
}
