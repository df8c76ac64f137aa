//! All that the web server can reach of the controller.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasq_core::JobId;
use wasq_protocol::Refusal;
use wasq_protocol::web::{TokenKind, WebRefusal, WebToken};
use wasq_site::Site;
use wasq_task::{Account, Home};

use super::Session;
use crate::clients::{Clients, host_name};
use crate::engine::{Command, News, Overview, Run, site_name};
use crate::peer::Caller;

/// No process can have this id, so no job is this account's.
const NOBODY: Account = Account { uid: u32::MAX, gid: u32::MAX };

/// The web server's way into the controller. Beside sessions, it gives only what every account may
/// see, and the server shows that only to a viewer who has a session.
#[derive(Clone)]
pub struct Portal(pub(super) Arc<Clients>);

impl Portal {
    /// The site in force.
    pub fn site(&self) -> Arc<Site> {
        self.0.sites.current().site
    }

    /// What listings call it.
    pub fn site_name(&self) -> String {
        site_name(&self.site()).to_owned()
    }

    /// This machine's name, without its domain.
    pub fn host_name(&self) -> String {
        host_name()
    }

    /// The instance's folders.
    pub fn home(&self) -> &Home {
        &self.0.home
    }

    /// How many files the controller may have open.
    pub fn open_files(&self) -> u64 {
        self.0.web.open_files
    }

    /// Lets in the account that a token stands for, as the client socket would let it in now.
    pub async fn sign_in(&self, secret: &str, kind: TokenKind) -> Result<Session, Refusal> {
        let record = self.0.web.tokens.find(secret, kind)?;
        let Account { uid, gid } = record.account;
        let person = self.0.directory.person(record.account, &self.0.quotas.seat(uid)?).await?;
        // The account has been closed, and its number may be another's by now.
        if *person.name != record.token.user {
            return Err(WebRefusal::BadToken.into());
        }
        // A group that it has left is lost. The database gives an account's own group first.
        let own = person.group_ids.iter().map(|group| group.as_raw());
        let gid = own.clone().find(|&group| group == gid).or(own.clone().next()).unwrap_or(gid);
        let (caller, seat) = self.0.admit_account(Account { uid, gid }).await?;
        Ok(Session::new(self.0.clone(), caller, seat, Some(record)))
    }

    /// Lets in someone with no token, if the site has a public view.
    pub fn public_view(&self) -> Result<Session, Refusal> {
        if !self.site().web.public {
            return Err(WebRefusal::TokenNeeded.into());
        }
        let caller = Caller { account: NOBODY, is_administrator: false };
        Ok(Session::new(self.0.clone(), caller, self.0.quotas.seat(NOBODY.uid)?, None))
    }

    /// Uses up the token of a link, and gives the secret for a browser's cookie.
    pub async fn redeem(&self, link: String) -> Result<(String, WebToken), Refusal> {
        let shared = self.0.clone();
        let redeem = move || shared.web.tokens.redeem(&link);
        tokio::task::spawn_blocking(redeem).await.unwrap_or(Err(Refusal::ShuttingDown))
    }

    /// What has changed since the last call. Changes pile up between calls, from the first on.
    pub async fn news(&self) -> Result<News, Refusal> {
        self.0.engine.request(Command::TakeNews).await
    }

    /// Some of the jobs that have not ended, in order of id from `first` on.
    pub async fn live_jobs(&self, first: JobId) -> Result<News, Refusal> {
        self.0.engine.ask(move |views| Ok(views.live_jobs(first))).await
    }

    /// Some of the jobs before job `later`, the latest first.
    pub async fn earlier_jobs(&self, later: JobId) -> Result<News, Refusal> {
        self.0.engine.ask(move |views| views.earlier_jobs(later)).await
    }

    /// Some runs of the last of `jobs`, each from the task of that number on, and the jobs that are left.
    pub async fn earlier_runs(
        &self,
        mut jobs: Vec<(JobId, u32)>,
    ) -> Result<(Vec<Run>, Vec<(JobId, u32)>), Refusal> {
        self.0.engine.ask(move |views| Ok((views.earlier_runs(&mut jobs)?, jobs))).await
    }

    /// The cluster now, and how long that kept the engine from its work.
    pub async fn overview(&self) -> Result<(Overview, Duration), Refusal> {
        let look = self.0.engine.ask(|views| {
            let began = Instant::now();
            Ok((views.overview(), began.elapsed()))
        });
        look.await
    }
}
