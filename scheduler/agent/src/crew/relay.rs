//! Carries bytes between two streams.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, split};

const BUFFER_BYTES: usize = 64 << 10;

/// Returns when both have ended.
///
/// The directions are independent: a party that has stopped reading may have said something last.
pub async fn relay(one: impl AsyncRead + AsyncWrite, other: impl AsyncRead + AsyncWrite) {
    let ((from_one, to_one), (from_other, to_other)) = (split(one), split(other));
    tokio::join!(carry(from_one, to_other), carry(from_other, to_one));
}

/// One way, as through a pipe: `source` is closed as soon as `sink` has no reader.
pub async fn pour(mut source: impl AsyncRead + Unpin, mut sink: impl AsyncWrite + Unpin) {
    let _ = copy(&mut source, &mut sink).await;
    let _ = sink.shutdown().await;
}

async fn carry(mut source: impl AsyncRead + Unpin, mut sink: impl AsyncWrite + Unpin) {
    let (mut buffer, mut is_read) = (vec![0; BUFFER_BYTES], true);
    // A TCP socket that is closed with bytes unread throws away those that it has not sent yet.
    while let Ok(count @ 1..) = source.read(&mut buffer).await {
        is_read =
            is_read && sink.write_all(&buffer[..count]).await.is_ok() && sink.flush().await.is_ok();
    }
    let _ = sink.shutdown().await;
}
