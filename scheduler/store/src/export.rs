//! All records as one stream of frames, each a key and its value. sled's own files cannot be copied
//! while it runs.

use std::io::{Read, Write};
use std::path::Path;

use serde_bytes::{ByteBuf, Bytes};
use wasq_task::codec;

use crate::{SledStore, StoreError, open};

const RECORDS_AT_ONCE: usize = 4096;

impl SledStore {
    /// Makes a database in the new `folder` from what [`export`](crate::Store::export) wrote.
    pub fn import(folder: &Path, mut stream: impl Read) -> Result<Self, StoreError> {
        let (tree, log) = open::open(folder)?;
        let mut count = 0;
        while let Some((key, value)) = codec::read_frame::<(ByteBuf, ByteBuf)>(&mut stream)? {
            tree.insert(key.as_slice(), value.as_slice())?;
            count += 1;
            if count % RECORDS_AT_ONCE == 0 {
                tree.flush()?;
            }
        }
        tree.flush()?;
        log.sync_all().map_err(|cause| StoreError::Io { path: folder.to_owned(), cause })?;
        Self::of(tree, log, folder)
    }
}

pub fn write(tree: &sled::Db, stream: &mut dyn Write) -> Result<(), StoreError> {
    for entry in tree.iter() {
        let (key, value) = entry?;
        codec::write_frame(&mut *stream, &(Bytes::new(&key), Bytes::new(&value)))?;
    }
    Ok(stream.flush().map_err(codec::CodecError::from)?)
}
