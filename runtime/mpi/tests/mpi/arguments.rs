//! Arguments for any MPI function: fitting ones, which all ranks agree on, and now and then a wild one.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use wasq_mpi::abi::{self, Kind};

use crate::prototypes::{Parameter, Prototype};
use crate::puppet::{Callback, MEMORY_BYTES, Puppet, low_bits};

/// Each pointer parameter leads to a slot of its own, which is filled before the call.
pub const SLOT_WORDS: usize = 24;
pub const SLOT_BYTES: i32 = 1024;
const BUFFER_BYTES: i32 = 64 << 10;
/// Keeps what the last call wrote, for the calls that read a status.
const STATUS: i32 = 48 << 10;

const KINDS: [(&str, Kind, &[i32]); 10] = [
    ("MPI_Comm", Kind::Comm, &[abi::COMM_WORLD, abi::COMM_WORLD, abi::COMM_SELF]),
    ("MPI_Group", Kind::Group, &[abi::GROUP_EMPTY]),
    ("MPI_Datatype", Kind::Datatype, &[abi::INT, abi::INT, abi::BYTE, abi::DOUBLE, abi::TWO_INT]),
    ("MPI_Op", Kind::Op, &[abi::SUM, abi::SUM, abi::MAX, abi::BOR, abi::REPLACE]),
    ("MPI_Request", Kind::Request, &[abi::REQUEST_NULL]),
    ("MPI_Errhandler", Kind::Errhandler, &[abi::ERRORS_RETURN]),
    ("MPI_Info", Kind::Info, &[abi::INFO_NULL, abi::INFO_ENV]),
    ("MPI_Win", Kind::Win, &[abi::WIN_NULL]),
    ("MPI_File", Kind::File, &[abi::FILE_NULL]),
    ("MPI_Message", Kind::Message, &[abi::MESSAGE_NO_PROC]),
];

#[rustfmt::skip]
const EXTREMES: [i64; 20] = [
    0, 1, -1, -2, -3, 1 << 10, 1 << 16, 1 << 20, 1 << 24, 1 << 29, 1 << 30, (1 << 31) - 1, (1 << 31) - 2,
    -1 << 31, 1 - (1 << 31), -1 << 30, 1 << 40, 1 << 62, i64::MAX, i64::MIN,
];

/// One rank's choices.
pub struct Arguments {
    pub rank: i32,
    pub ranks: i32,
    /// Of a thousand arguments, how many are wild.
    pub wildness: u32,
    /// For the choices in which this rank differs from the others.
    pub own: Rng,
    pub live: Vec<i32>,
    pub stale: Vec<i32>,
}

impl Arguments {
    /// Fills the slots from `slots` on. With one `seed`, like parameters get like values on every
    /// rank and in every function.
    pub fn choose(
        &mut self,
        function: &Prototype,
        seed: u64,
        slots: i32,
        puppet: &mut Puppet,
    ) -> Vec<i64> {
        let choose = |(parameter, number): (&Parameter, i32)| {
            let slot = slots + number * SLOT_BYTES;
            let mut shared = keyed(seed, (function.name, number));
            let mut words = self.contents(function, parameter, seed);
            let mut value = match (&*parameter.ty, parameter.is_pointer) {
                (_, false) => words[0],
                ("void", _) if parameter.name != "buffer_address" => {
                    BUFFER_BYTES * (1 + number % 8)
                }
                ("MPI_Status", _) => STATUS,
                (ty, _) if ty.ends_with("_function") => {
                    *shared.choice(&Callback::USUAL).unwrap() as i32
                }
                _ => slot,
            }
            .into();
            if shared.u32(..1000) < self.wildness {
                let mut dice = if shared.u8(..4) == 0 { self.own.fork() } else { shared };
                let wild = self.wild(parameter, &mut dice);
                if parameter.is_pointer && value == i64::from(slot) && dice.u8(..4) > 0 {
                    words[dice.usize(..3)..][..dice.usize(1..4)].fill(low_bits(wild));
                } else if parameter.is_pointer {
                    let end = i64::from(MEMORY_BYTES);
                    let near = [0, -1, -2, -3, 4, value + 1, end - 4, end, BUFFER_BYTES.into()];
                    value = dice.choice(near).filter(|_| dice.u8(..4) > 0).unwrap_or(wild);
                } else {
                    value = wild;
                }
            }
            if parameter.is_pointer {
                puppet.write(slot, &words);
            }
            value
        };
        function.parameters.iter().zip(0..).map(choose).collect()
    }

    fn wild(&self, parameter: &Parameter, dice: &mut Rng) -> i64 {
        let is_handle = kind_of(parameter).is_some();
        match dice.u8(..10) {
            0..4 if is_handle => dice.choice(&self.stale).map_or(0, |&stale| stale.into()),
            4..7 if parameter.ty == "MPI_Datatype" => dice.i32(abi::CHAR..=abi::UB).into(),
            4..7 if parameter.ty == "MPI_Op" => dice.i32(abi::MAX..=abi::NO_OP).into(),
            4 if is_handle => dice.choice(&self.live).map_or(0, |&other| other.into()),
            0..6 => dice.choice(EXTREMES).unwrap(),
            6 | 7 => dice.i64(-4..12),
            8 => dice.choice(abi::CONSTANTS).unwrap().1.into(),
            _ => dice.i64(..) >> dice.u32(..64),
        }
    }

    /// The value of a parameter, or all that it points to.
    fn contents(&self, function: &Prototype, parameter: &Parameter, seed: u64) -> Vec<i32> {
        if let Some((kind, predefined)) = kind_of(parameter) {
            let mut dice = keyed(seed, (kind as u8, parameter.name == "other"));
            let mut live: Vec<_> = self.live.iter().filter(|&it| it >> 24 == kind as i32).collect();
            let is_needed = matches!(kind, Kind::Win | Kind::File | Kind::Request | Kind::Keyval);
            // The newest come first, so that an object is used soon after it is made.
            let mut next = || match &*parameter.name {
                "local" => abi::COMM_SELF,
                "peer" => abi::COMM_WORLD,
                _ if live.is_empty() || !is_needed && dice.u8(..3) == 0 => {
                    *dice.choice(predefined).unwrap()
                }
                _ => *live.remove(live.len().saturating_sub(1 + dice.usize(..5).saturating_sub(2))),
            };
            return (0..if parameter.is_pointer { SLOT_WORDS } else { 1 })
                .map(|_| next())
                .collect();
        }
        if parameter.ty == "char" {
            let texts: &[&[u8; 8]] = match &*parameter.name {
                "representation" => &[b"native\0\0"],
                _ => &[b"a\0\0\0\0\0\0\0", b"a\0\0\0\0\0\0\0", b"\x1b\xff\n\xc3\xa9\0\0\0"],
            };
            let text = keyed(seed, "text").choice(texts).unwrap().as_chunks().0;
            let words = text.iter().map(|&word| i32::from_le_bytes(word));
            return words.cycle().take(SLOT_WORDS).collect();
        }
        let count = keyed(seed, "count").choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 20, 3000, 15_000]);
        let (count, shift) = (count.unwrap(), keyed(seed, "shift").i32(0..self.ranks));
        let (mut dice, (rank, ranks)) = (keyed(seed, &parameter.name), (self.rank, self.ranks));
        let number = |at: i32| match &*parameter.name {
            "dest" | "target" => (rank + shift) % ranks,
            "source" if dice.u8(..4) == 0 => abi::ANY_SOURCE,
            "source" => (rank + ranks - shift) % ranks,
            "root" | "rank" => shift,
            "ranks" | "edges" | "sources" | "dests" => (shift + at) % ranks,
            "ranges" => [0, shift, 1][at.unsigned_abs() as usize % 3],
            "local_leader" | "assertions" | "position" | "starts" => 0,
            "remote_leader" => rank ^ 1,
            "color" | "high" => rank * shift % 2,
            "size" if function.name.ends_with("darray") => ranks,
            "size" if function.name.ends_with("match_size") => 4,
            "size" => dice.choice([0, 64, 60_000, 60_000]).unwrap(),
            "nodes" => ranks,
            "dims" if function.name == "MPI_Dims_create" => 0,
            "dims" | "grid" => [ranks, 1][usize::from(at > 0)],
            "indegree" | "outdegree" => ranks,
            "index" if parameter.is_pointer => at + 1,
            "sizes" => dice.i32(3..9),
            "dargs" => abi::DISTRIBUTE_DFLT_DARG,
            "ndims" | "subsizes" | "lock_type" | "type_class" | "unit" => dice.i32(1..3),
            "order" | "distribs" | "split_type" | "direction" => dice.i32(0..2),
            "mode" => abi::MODE_CREATE | abi::MODE_RDWR | dice.choice([0, 0, 16, 128]).unwrap(),
            "whence" => dice.choice([abi::SEEK_SET, abi::SEEK_CUR, abi::SEEK_END]).unwrap(),
            "code" | "error_class" => dice.i32(1..abi::ERR_LASTCODE + 3),
            "stride" | "displs" | "lb" | "extent" | "distance" => 4 * dice.i32(-1..6),
            "sdispls" | "rdispls" => at * count,
            "nints" | "naddresses" | "ntypes" => 24,
            name if name.ends_with("room") => 24,
            name if name.ends_with("tag") => shift % 2,
            name if name.ends_with("count") || name.ends_with("counts") => count,
            _ => dice.i32(0..4),
        };
        (0..).take(if parameter.is_pointer { SLOT_WORDS } else { 1 }).map(number).collect()
    }
}

/// The kind of handle that a parameter is or points to, and the predefined ones that fit.
pub fn kind_of(parameter: &Parameter) -> Option<(Kind, &'static [i32])> {
    if (&*parameter.ty, &*parameter.name) == ("int", "key") {
        return Some((Kind::Keyval, &[abi::TAG_UB, abi::WIN_SIZE]));
    }
    KINDS.iter().find(|known| known.0 == parameter.ty).map(|known| (known.1, known.2))
}

fn keyed(seed: u64, key: impl Hash) -> Rng {
    let mut hasher = DefaultHasher::new();
    (seed, key).hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}
