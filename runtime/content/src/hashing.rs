//! Hashing a large file on several cores, with threads that are gone when it returns.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use blake3::Hasher;
use blake3::hazmat::{self, ChainingValue, HasherExt, Mode};
use wasq_task::ContentHash;

/// Stays in the processor's cache between the read and the hashing.
const BUFFER_BYTES: u64 = 128 << 10;
/// Less than this is not worth a thread.
const BYTES_PER_THREAD: u64 = 4 << 20;

/// A file, and where in it the hashed bytes start. The ranges below count from there.
type Source<'a> = (&'a File, u64);

/// Hashes a range of `file`, and fails if that ends earlier. Its position stays.
pub fn hash_file(file: &File, range: Range<u64>, threads: usize) -> io::Result<ContentHash> {
    let (file, bytes) = ((file, range.start), range.end.saturating_sub(range.start));
    if !is_worth_sharing(bytes, threads) {
        return Ok(feed(file, 0..bytes)?.finalize().into());
    }
    let (left, right) = halves(file, 0..bytes, threads)?;
    Ok(hazmat::merge_subtrees_root(&left, &right, Mode::Hash).into())
}

fn is_worth_sharing(bytes: u64, threads: usize) -> bool {
    threads > 1 && bytes >= 2 * BYTES_PER_THREAD
}

fn subtree(file: Source, range: Range<u64>, threads: usize) -> io::Result<ChainingValue> {
    if !is_worth_sharing(range.end - range.start, threads) {
        return Ok(feed(file, range)?.finalize_non_root());
    }
    let (left, right) = halves(file, range, threads)?;
    Ok(hazmat::merge_subtrees_non_root(&left, &right, Mode::Hash))
}

fn halves(
    file: Source,
    range: Range<u64>,
    threads: usize,
) -> io::Result<(ChainingValue, ChainingValue)> {
    let middle = range.start + hazmat::left_subtree_len(range.end - range.start);
    let (left, right) = (range.start..middle, middle..range.end);
    // The left is a power of two and the right may be tiny, so uneven halves take turns.
    if (right.end - right.start) * 8 < (left.end - left.start) * 7 {
        return Ok((subtree(file, left, threads)?, subtree(file, right, threads)?));
    }
    std::thread::scope(|scope| {
        let work = || subtree(file, right.clone(), threads / 2);
        let helper = std::thread::Builder::new().spawn_scoped(scope, work);
        let left = subtree(file, left, threads.div_ceil(2));
        let right = match helper {
            Ok(helper) => helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        };
        Ok((left?, right?))
    })
}

fn feed((file, start): Source, range: Range<u64>) -> io::Result<Hasher> {
    let room = |from: u64| usize::try_from((range.end - from).min(BUFFER_BYTES)).unwrap_or(0);
    let (mut hasher, mut buffer) = (Hasher::new(), vec![0; room(range.start)]);
    hasher.set_input_offset(range.start);
    let mut offset = range.start;
    while offset < range.end {
        let piece = &mut buffer[..room(offset)];
        file.read_exact_at(piece, start + offset)?;
        hasher.update(piece);
        offset += piece.len() as u64;
    }
    Ok(hasher)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn any_number_of_threads_gives_the_plain_hash() {
        let mut bytes = vec![0; 25 << 20];
        Hasher::new().finalize_xof().fill(&mut bytes);
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).unwrap();
        for length in [0, 1, 8 << 20, (8 << 20) + 1, (16 << 20) - 5, bytes.len() - 3] {
            for threads in [1, 2, 5] {
                let hash = hash_file(&file, 3..3 + length as u64, threads).unwrap();
                assert_eq!(hash, ContentHash::of(&bytes[3..][..length]), "{length} on {threads}");
            }
        }
        assert!(hash_file(&file, 0..bytes.len() as u64 + 1, 2).is_err());
    }
}
