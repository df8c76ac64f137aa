//! What a wire carries: a length, a kind, fixed fields and then any data. Numbers are little-endian.

use crate::datatype::Stamp;
use crate::diagnosis::Site;
use crate::link::FunctionId;
use crate::transport::{Context, Envelope};

pub(super) const LENGTH_BYTES: usize = 4;
/// The most data in a frame that is read whole.
pub(super) const MAX_DATA_BYTES: usize = 64 << 10;
pub(super) const MAX_FRAME_BYTES: usize = MAX_DATA_BYTES + 128;

/// One end of a transfer: a rank, and what it knows the transfer by.
pub(super) type End = (u16, i32);

/// Lists the kinds of frame with their codes, and writes the code that puts and gets them.
macro_rules! frames {
    ($($(#[$doc:meta])* $code:literal $Kind:ident { $($field:ident: $Type:ty),* })+) => {
        #[derive(Clone, Copy)]
        pub(super) enum Frame {
            $($(#[$doc])* $Kind { $($field: $Type),* },)+
        }

        impl Field for Frame {
            #[inline]
            fn put(self, bytes: &mut Vec<u8>) {
                match self {
                    $(Self::$Kind { $($field),* } => {
                        bytes.push($code);
                        $($field.put(bytes);)*
                    })+
                }
            }

            #[inline]
            fn get(bytes: &mut &[u8]) -> Option<Self> {
                match u8::get(bytes)? {
                    $($code => Some(Self::$Kind { $($field: Field::get(bytes)?),* }),)+
                    _ => None,
                }
            }
        }
    };
}

frames! {
    /// A small message, with its data.
    1 Eager { to: u16, envelope: Envelope }
    /// A message whose sender waits for its receive. It has all its data, or none.
    2 Offer { to: u16, envelope: Envelope, token: i32 }
    /// An offer that came with its data has been received.
    3 Taken { offer: End }
    /// Asks for the data of an offer.
    4 Pull { offer: End, landing: End, bytes: u32 }
    /// The next of the data that was pulled.
    5 Data { landing: End }
    /// Follows the last of it. It is not whole if its sender exited meanwhile.
    6 Landed { landing: End, is_whole: bool }
    /// Packets of this weight have been read.
    7 Read { weight: u32 }
    /// Whether a rank has more messages waiting than it has room for.
    8 Congestion { rank: u16, is_congested: bool }
    /// A piece of a [`Message`](super::Message).
    9 Piece { is_last: bool }
}

pub(super) trait Field: Sized {
    fn put(self, bytes: &mut Vec<u8>);

    /// Takes one off the front of `bytes`.
    fn get(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($Type:ty)+) => {$(
        impl Field for $Type {
            #[inline]
            fn put(self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn get(bytes: &mut &[u8]) -> Option<Self> {
                let (number, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*number))
            }
        }
    )+};
}

numbers!(u8 u16 u32 i32);

impl Field for bool {
    fn put(self, bytes: &mut Vec<u8>) {
        bytes.push(self.into());
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        u8::get(bytes).map(|byte| byte != 0)
    }
}

impl Field for End {
    fn put(self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
        self.1.put(bytes);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        Some((Field::get(bytes)?, Field::get(bytes)?))
    }
}

impl Field for Envelope {
    #[inline]
    fn put(self, bytes: &mut Vec<u8>) {
        self.context.0.put(bytes);
        self.sender.put(bytes);
        self.source.put(bytes);
        self.tag.put(bytes);
        self.bytes.put(bytes);
        self.stamp.0.put(bytes);
        u16::from(self.function).put(bytes);
        self.root.put(bytes);
        self.op.put(bytes);
        self.agreed_bytes.put(bytes);
        self.site.0.put(bytes);
    }

    #[inline]
    fn get(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self {
            context: Context(Field::get(bytes)?),
            sender: Field::get(bytes)?,
            source: Field::get(bytes)?,
            tag: Field::get(bytes)?,
            bytes: Field::get(bytes)?,
            stamp: Stamp(Field::get(bytes)?),
            function: FunctionId::try_from(u16::get(bytes)?).ok()?,
            root: Field::get(bytes)?,
            op: Field::get(bytes)?,
            agreed_bytes: Field::get(bytes)?,
            site: Site(Field::get(bytes)?),
        })
    }
}
