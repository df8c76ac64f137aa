//! An [`Io`] without its descriptors, from which the bridge makes a like one.

use std::io;
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::session::{Io, Parcel, WindowSize};

/// Inputs and outputs are each numbered in the order in which they are named here.
#[derive(Serialize, Deserialize)]
pub(super) enum Shape {
    Terminal(WindowSize),
    /// `is_joined` says that stdout and stderr are one pipe, which keeps their lines in order.
    Streams {
        is_joined: bool,
    },
    /// Each parcel has its message, and its numbers of inputs and outputs.
    Parcels {
        is_joined: bool,
        parcels: Vec<(ByteBuf, usize, usize)>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Input,
    Output,
}

impl Shape {
    /// Also returns the inputs and the outputs.
    pub(super) fn of(io: Io) -> (Self, [Vec<OwnedFd>; 2]) {
        match io {
            Io::Terminal(size) => (Self::Terminal(size), Default::default()),
            Io::Streams([stdin, stdout, stderr]) => {
                let outputs = distinct([stdout, stderr]);
                (Self::Streams { is_joined: outputs.len() == 1 }, [vec![stdin], outputs])
            }
            Io::Parcels(parcels, own) => {
                let (mut inputs, mut outputs) = (Vec::new(), distinct(own));
                let is_joined = outputs.len() == 1;
                let parcels = parcels.into_iter().map(|parcel| {
                    let shape = (parcel.message, parcel.inputs.len(), parcel.outputs.len());
                    inputs.extend(parcel.inputs);
                    outputs.extend(parcel.outputs);
                    shape
                });
                (Self::Parcels { is_joined, parcels: parcels.collect() }, [inputs, outputs])
            }
        }
    }

    /// `next` gives each input and output in turn.
    pub(super) fn fill(
        self,
        mut next: impl FnMut(Direction) -> io::Result<OwnedFd>,
    ) -> io::Result<Io> {
        let mut own = |is_joined| {
            let stdout = next(Direction::Output)?;
            let stderr = if is_joined { stdout.try_clone() } else { next(Direction::Output) };
            stderr.map(|stderr| [stdout, stderr])
        };
        match self {
            Self::Terminal(size) => Ok(Io::Terminal(size)),
            Self::Streams { is_joined } => {
                let [stdout, stderr] = own(is_joined)?;
                Ok(Io::Streams([next(Direction::Input)?, stdout, stderr]))
            }
            Self::Parcels { is_joined, parcels } => {
                let own = own(is_joined)?;
                let mut several = |count, direction| -> io::Result<Vec<_>> {
                    (0..count).map(|_| next(direction)).collect()
                };
                let parcels = parcels.into_iter().map(|(message, inputs, outputs)| {
                    let inputs = several(inputs, Direction::Input)?;
                    Ok(Parcel { message, inputs, outputs: several(outputs, Direction::Output)? })
                });
                Ok(Io::Parcels(parcels.collect::<io::Result<_>>()?, own))
            }
        }
    }
}

fn distinct([stdout, stderr]: [OwnedFd; 2]) -> Vec<OwnedFd> {
    let identity = |fd| rustix::fs::fstat(fd).ok().map(|file| (file.st_dev, file.st_ino));
    if identity(&stdout) == identity(&stderr) { vec![stdout] } else { vec![stdout, stderr] }
}
