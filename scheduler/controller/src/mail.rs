//! Mail about jobs that asked for it, sent through the site's own command.
//!
//! The command gets no shell and runs as the job's owner. Nothing of a user's choosing can pass for
//! an option, a file to write or one of `mail`'s escapes: the subject and every line of the body
//! begin with fixed words, and addresses are checked.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{Semaphore, mpsc};
use wasq_core::{JobId, Milestone, MilestoneKind};
use wasq_site::Site;
use wasq_task::{Account, printable};

use crate::engine::site_name;

/// The most letters that wait. Further ones are dropped, with a line in the log.
const MOST_WAITING: usize = 1000;
const MOST_AT_ONCE: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ADDRESS_BYTES: usize = 254;

pub struct Letter {
    job: JobId,
    sender: Account,
    command: Vec<String>,
    recipients: Vec<String>,
    subject: String,
    body: String,
}

/// Where letters are left, with no waiting.
pub struct Postbox(mpsc::Sender<Letter>);

/// Whether `text` can only be read as an address or an account's name.
pub fn is_address(text: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "@.-_+=".contains(c);
    text.len() <= MAX_ADDRESS_BYTES
        && text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && text.chars().all(allowed)
}

impl Letter {
    pub fn about(milestone: &Milestone, mut recipients: Vec<String>, site: &Site) -> Self {
        let job = &milestone.job;
        let (news, detail) = match &milestone.kind {
            MilestoneKind::Started => ("has started".into(), "has started"),
            MilestoneKind::Requeued => ("is queued again".into(), "is queued again"),
            MilestoneKind::Ended(outcome) => {
                (format!("has ended: {}", outcome.verdict), outcome.message.as_str())
            }
        };
        if recipients.is_empty() {
            recipients.push(job.user.to_string());
        }
        recipients.retain(|address| is_address(address));
        let (id, name) = (job.id, printable(&job.name));
        let body = format!(
            "Site:  {}\nJob:   {id} ({name})\nOwner: {}\nQueue: {}\n\nThe job {}.\n",
            site_name(site),
            job.user,
            job.queue,
            printable(detail)
        );
        let (subject, command) = (format!("Job {id} ({name}) {news}"), site.mail_command.clone());
        let command = command.unwrap_or_default();
        Self { job: id, sender: job.owner, command, recipients, subject, body }
    }

    async fn send(&self) -> io::Result<()> {
        let (Some((program, words)), [_, ..]) = (self.command.split_first(), &self.recipients[..])
        else {
            return Err(io::Error::other("there is no address to send it to"));
        };
        let mut command = Command::new(program);
        command.args(words).args(["-s", &self.subject]).args(&self.recipients);
        command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("LANG", "C.UTF-8");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        if self.sender.uid != rustix::process::geteuid().as_raw() {
            command.uid(self.sender.uid).gid(self.sender.gid);
        }
        let mut child = command.kill_on_drop(true).spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A command that reads no body says by its exit status whether that is a failure.
            let _ = stdin.write_all(self.body.as_bytes()).await;
        }
        let status = child.wait().await?;
        status.success().then_some(()).ok_or_else(|| io::Error::other(status.to_string()))
    }
}

impl Postbox {
    /// Starts the task that sends letters, on the runtime of this thread.
    pub fn open() -> Self {
        let (postbox, letters) = mpsc::channel(MOST_WAITING);
        tokio::spawn(deliver(letters));
        Self(postbox)
    }

    pub fn post(&self, letter: Letter) {
        let job = letter.job;
        if self.0.try_send(letter).is_err() {
            tracing::warn!(%job, "dropped a mail, because too many wait");
        }
    }
}

async fn deliver(mut letters: mpsc::Receiver<Letter>) {
    let turns = Arc::new(Semaphore::new(MOST_AT_ONCE));
    while let (Ok(turn), Some(letter)) = (turns.clone().acquire_owned().await, letters.recv().await)
    {
        tokio::spawn(async move {
            let sent = tokio::time::timeout(TIMEOUT, letter.send()).await;
            if let Err(cause) = sent.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                tracing::warn!(job = %letter.job, %cause, "the mail command failed");
            }
            drop(turn);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_never_an_option_a_file_or_a_command() {
        for good in ["ada", "61001", "a.b+c@example.org"] {
            assert!(is_address(good), "{good}");
        }
        for bad in ["", "-oQ/tmp", "/tmp/x", "./x", "+folder", "|cat", "a b", "a\nb", "a/b@c"] {
            assert!(!is_address(bad), "{bad}");
        }
    }
}
