//! All that machines say to each other apart from their ranks' messages.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::frame::End;
use super::{Fabric, Fault, Link};
use crate::comm::Identity;
use crate::diagnosis::{Account, Cause, Standing};
use crate::error::{Error, Result};
use crate::sync::lock;
use crate::world::Job;
use crate::{abi, file, window};

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Comes first.
    Hello(String),
    /// Each of the sender's ranks has reached `MPI_Finalize` or exited.
    Finished,
    /// MPI stops the job.
    Stop(Cause),
    /// A runner stops the job.
    Halt {
        timed_out: bool,
    },
    /// The sender has lost a wire, and says which.
    Lost(String),
    /// For the first machine: what the sender's ranks wait for, in a round of the survey or unasked.
    Standings(Option<u32>, Vec<Standing>),
    /// All that the sender sent before this round began has gone ahead.
    Marker(u32),
    Question(u64, Question),
    Answer(u64, Answer),
    /// About the part of a rank, which is numbered as in the window.
    Window(Identity, usize, window::News),
    /// No rank of the sender runs any more.
    Ended,
    /// For the first machine, once all have ended: the sender's ranks, and what its runner adds.
    Accounts(Vec<Account>, ByteBuf),
    /// The first machine has all accounts.
    Farewell,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Withdraw(End),
    Window(Identity, usize, window::Task),
    /// For this rank of `MPI_COMM_WORLD`.
    File(Identity, u16, file::Task),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Number(i64),
    Data(ByteBuf),
    /// What the operating system said of a file.
    Errno(i32),
    Refused {
        class: i32,
        text: String,
    },
}

impl Answer {
    pub const DONE: Self = Self::Number(0);

    pub fn number(self) -> Result<i64> {
        if let Self::Number(number) = self { Ok(number) } else { Err(Self::unfit()) }
    }

    pub fn data(self) -> Result<Vec<u8>> {
        if let Self::Data(data) = self { Ok(data.into_vec()) } else { Err(Self::unfit()) }
    }

    pub fn unfit() -> Error {
        Error::new(abi::ERR_INTERN, "another machine gave an answer that does not fit").fatal()
    }
}

impl Fabric {
    pub(super) fn take(&self, job: &Job, link: &Link, message: Message) -> Result<(), Fault> {
        let unsound = Fault::Nonsense("a message that does not fit the job");
        match message {
            Message::Hello(_) => return Err(unsound),
            Message::Finished => link.ranks.iter().for_each(|&rank| job.finish(job.rank(rank))),
            Message::Stop(cause) if cause.is_sound(job.ranks.len()) => job.stop_as_told(cause),
            Message::Stop(_) => return Err(unsound),
            Message::Halt { timed_out } => {
                self.halted.get_or_init(|| timed_out);
                job.stop_as_told(Cause::Outside);
                self.bell.ring();
            }
            Message::Lost(text) => self.lose(job, text),
            Message::Standings(round, standings) => {
                lock(&self.survey).take_standings(job, link, round, standings).ok_or(unsound)?;
            }
            Message::Marker(round) => lock(&self.survey).take_marker(job, link, round),
            Message::Question(number, question) => {
                let answer = match self.serve(job, link, question) {
                    Ok(answer) => answer,
                    Err(Error::Mistake(mistake)) => {
                        Answer::Refused { class: mistake.class, text: mistake.text }
                    }
                    // The job ends, and with it the wait for an answer.
                    Err(_) => return Ok(()),
                };
                link.tell(job, &Message::Answer(number, answer));
            }
            Message::Answer(number, answer) => {
                // A rank that has been stopped waits no more.
                if let Some(place) = lock(&link.answers).get_mut(&number) {
                    *place = Some(answer);
                }
                self.bell.ring();
            }
            Message::Window(window, rank, news) => {
                window::hear(job, window, rank, news).ok_or(unsound)?
            }
            Message::Ended => self.note(|parting| parting.ended(link)),
            Message::Accounts(accounts, addition) => {
                let fits = |account: &Account| account.is_sound(job.ranks.len());
                if accounts.len() != link.ranks.len() || !accounts.iter().all(fits) {
                    return Err(unsound);
                }
                self.note(|parting| parting.accounted(link, accounts, addition.into_vec()));
            }
            Message::Farewell => self.note(|parting| parting.dismissed(link)),
        }
        Ok(())
    }

    fn serve(&self, job: &Job, link: &Link, question: Question) -> Result<Answer> {
        match question {
            Question::Withdraw(offer) => Ok(link.serve_withdrawal(offer)),
            Question::Window(window, rank, task) => window::serve(job, window, rank, task),
            Question::File(file, rank, task) if link.has_rank(rank) => file::serve(job, file, task)
                .map_err(|error| {
                    let Error::Guest(limit) = error else { return error };
                    self.note(|parting| parting.met_limit(rank, limit));
                    job.stop(Cause::Outside);
                    Error::Stopped
                }),
            Question::File(..) => Err(Error::new(abi::ERR_RANK, "the rank is another machine's")),
        }
    }
}
