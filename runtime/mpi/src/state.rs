//! What one rank holds. Its threads reach it in turn, under the rank's lock.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Host;
use crate::abi::{self, Kind};
use crate::charge::Charge;
use crate::collective::Collectives;
use crate::comm::{Comms, Group};
use crate::datatype::{Declared, ScratchPool};
use crate::diagnosis::Sites;
use crate::exchange::{Message, Queues, Request, SendBuffer};
use crate::file::Opened;
use crate::object::{ErrorCodes, Extras, Info, Keyval};
use crate::op::UserOp;
use crate::table::Table;
use crate::transport::Reader;
use crate::window::Window;

pub(crate) struct State {
    pub reader: Reader,
    pub queues: Queues,
    pub requests: Table<Request>,
    pub collectives: Collectives,
    pub scratch: ScratchPool,
    pub sites: Sites,
    /// How many tests and probes have found nothing.
    pub misses: u32,
    pub send_buffer: Option<SendBuffer>,
    pub comms: Comms,
    pub groups: Table<Arc<Group>>,
    pub datatypes: Table<Declared>,
    pub ops: Table<UserOp>,
    pub messages: Table<Message>,
    pub windows: Table<Arc<Window>>,
    pub files: Table<Arc<Opened>>,
    pub infos: Table<Info>,
    pub keyvals: Table<Keyval>,
    /// The functions of the guest's own error handlers.
    pub errhandlers: Table<u32>,
    pub error_codes: ErrorCodes,
    /// The error handler, name and attributes of each object that can have them, by handle.
    pub extras: HashMap<i32, Extras>,
    pub thread_level: i32,
    /// Which thread called `MPI_Init`.
    pub main_thread: Option<std::thread::ThreadId>,
    /// For the inbox, from `MPI_Init` on.
    pub inbox_charge: Charge,
}

impl State {
    pub fn new(reader: Reader, host: &Arc<dyn Host>) -> Self {
        Self {
            reader,
            queues: Queues::new(host),
            requests: Table::new(Kind::Request, host),
            collectives: Collectives::default(),
            scratch: ScratchPool::default(),
            sites: Sites::default(),
            misses: 0,
            send_buffer: None,
            comms: Comms::new(host),
            groups: Table::new(Kind::Group, host),
            datatypes: Table::new(Kind::Datatype, host),
            ops: Table::new(Kind::Op, host),
            messages: Table::new(Kind::Message, host),
            windows: Table::new(Kind::Win, host),
            files: Table::new(Kind::File, host),
            infos: Table::new(Kind::Info, host),
            keyvals: Table::new(Kind::Keyval, host),
            errhandlers: Table::new(Kind::Errhandler, host),
            error_codes: ErrorCodes::default(),
            extras: HashMap::new(),
            thread_level: abi::THREAD_SINGLE,
            main_thread: None,
            inbox_charge: Charge::none(host),
        }
    }
}
