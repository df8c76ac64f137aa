//! Records of any length, in values that are all short.
//!
//! A short record is one value. A long one starts with a byte that MessagePack never uses and the
//! number of its further pieces.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasq_task::codec;

use crate::key::{Key, KeyBytes, Kind, PIECE};
use crate::{MAX_VALUE_BYTES, StoreError};

const LONG: u8 = 0xc1;
const PIECE_BYTES: usize = MAX_VALUE_BYTES - 1;

/// How many further pieces the long leases have. They are the only long records that are deleted.
/// Pieces that another record leaves behind when it shrinks are never read.
#[derive(Debug, Default)]
pub struct LongLeases(HashMap<KeyBytes, u32>);

impl LongLeases {
    pub fn find(tree: &sled::Db) -> Result<Self, StoreError> {
        let mut long = HashMap::new();
        for name in tree.scan_prefix([PIECE, Kind::Lease as u8]).keys() {
            if let Some(key) = name?[1..].first_chunk() {
                *long.entry(*key).or_default() += 1;
            }
        }
        Ok(Self(long))
    }
}

/// Writes that land together. Of several to one key, the last counts.
pub struct Writes<'a> {
    pub batch: sled::Batch,
    pub long: &'a mut LongLeases,
}

impl Writes<'_> {
    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        let bytes = codec::encode(value);
        if bytes.len() <= PIECE_BYTES {
            return self.batch.insert(&key.bytes(), bytes);
        }
        let mut pieces: u32 = 0;
        for piece in bytes.chunks(PIECE_BYTES) {
            self.batch.insert(key.piece(pieces), piece);
            pieces += 1;
        }
        self.batch.insert(&key.bytes(), [&[LONG][..], &pieces.to_be_bytes()].concat());
        if key.kind == Kind::Lease {
            let most = self.long.0.entry(key.bytes()).or_default();
            *most = pieces.max(*most);
        }
    }

    pub fn delete(&mut self, key: Key) {
        self.batch.remove(&key.bytes());
        for piece in 0..self.long.0.remove(&key.bytes()).unwrap_or(0) {
            self.batch.remove(key.piece(piece));
        }
    }
}

/// The record whose first value is `first`.
pub fn read<T: DeserializeOwned>(tree: &sled::Db, key: Key, first: &[u8]) -> Result<T, StoreError> {
    let damaged = |problem: String| StoreError::Damaged { key: key.to_string(), problem };
    let decode =
        |bytes: &[u8]| codec::decode(bytes).map_err(|error| damaged(format!("holds {error}")));
    let &[LONG, a, b, c, d] = first else { return decode(first) };
    let mut whole = Vec::new();
    for number in 0..u32::from_be_bytes([a, b, c, d]) {
        let piece = tree.get(key.piece(number))?;
        whole.extend_from_slice(&piece.ok_or_else(|| damaged(format!("lacks piece {number}")))?);
    }
    decode(&whole)
}
