//! The one encoding of stored records and of messages between wasq's processes.
//!
//! It is MessagePack with field names, so that a later version can read an earlier one's values.
//! On a stream, each value follows its length as four big-endian bytes.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The largest frame that a reader accepts.
pub const MAX_FRAME_BYTES: usize = 16 << 20;

/// Why a value could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum CodecError {
    /// The bytes are not a value of the expected type.
    #[error("malformed data: {0}")]
    Malformed(#[from] rmp_serde::decode::Error),
    /// The frame is longer than [`MAX_FRAME_BYTES`].
    #[error("a message of {bytes} bytes is over the limit of {MAX_FRAME_BYTES}")]
    TooLarge {
        /// The frame's length.
        bytes: usize,
    },
    /// The stream failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Encodes a value.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("plain values always encode into memory")
}

/// Encodes a value straight into `sink`, which spares a long one a copy.
pub fn encode_into<T: Serialize>(mut sink: impl Write, value: &T) -> io::Result<()> {
    rmp_serde::encode::write_named(&mut sink, value).map_err(io::Error::other)
}

/// Decodes what [`encode`] wrote.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    Ok(rmp_serde::from_slice(bytes)?)
}

/// Writes one frame in a single call.
pub fn write_frame<T: Serialize>(mut stream: impl Write, value: &T) -> Result<(), CodecError> {
    let body = encode(value);
    let bytes = body.len();
    let length = u32::try_from(bytes)
        .ok()
        .filter(|_| bytes <= MAX_FRAME_BYTES)
        .ok_or(CodecError::TooLarge { bytes })?;
    Ok(stream.write_all(&[&length.to_be_bytes(), body.as_slice()].concat())?)
}

/// Reads one frame and nothing past it. `None` means that the stream ended between frames.
pub fn read_frame<T: DeserializeOwned>(mut stream: impl Read) -> Result<Option<T>, CodecError> {
    let mut length = [0; 4];
    match stream.read_exact(&mut length) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let bytes = u32::from_be_bytes(length) as usize;
    if bytes > MAX_FRAME_BYTES {
        return Err(CodecError::TooLarge { bytes });
    }
    let mut body = vec![0; bytes];
    stream.read_exact(&mut body)?;
    decode(&body).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_back_one_at_a_time() {
        let mut stream = Vec::new();
        write_frame(&mut stream, &"one").unwrap();
        write_frame(&mut stream, &"two").unwrap();
        let mut reader = stream.as_slice();
        let mut next = || read_frame::<String>(&mut reader).unwrap();
        assert_eq!(next().as_deref(), Some("one"));
        assert_eq!(next().as_deref(), Some("two"));
        assert_eq!(next(), None);
    }

    #[test]
    fn an_oversized_frame_is_refused_before_it_is_read() {
        let result = read_frame::<String>([0xff; 4].as_slice());
        assert!(matches!(result, Err(CodecError::TooLarge { .. })));
    }
}
