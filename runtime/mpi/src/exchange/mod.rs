//! Point-to-point messages: matching, requests and waiting. Collectives stand on these too.
//!
//! A rank makes progress only inside its own calls. It reads its inbox one packet at a time and
//! stops as soon as it has what it waits for, so that the next message is still in the inbox, and
//! is copied only once more, when its receive is posted.

mod buffered;
mod completion;
mod point;
mod probe;
mod queues;
mod receive;
mod request;
mod send;
mod short;
mod status;
mod wait;

pub(crate) use self::buffered::SendBuffer;
pub(crate) use self::point::check_tag;
pub(crate) use self::probe::Message;
pub(crate) use self::queues::{Pattern, Posted, Queues, Sender};
pub(crate) use self::request::Request;
pub(crate) use self::status::Status;
use crate::link::Import;

pub(crate) const IMPORTS: &[&[Import]] =
    &[point::IMPORTS, completion::IMPORTS, probe::IMPORTS, buffered::IMPORTS, status::IMPORTS];
