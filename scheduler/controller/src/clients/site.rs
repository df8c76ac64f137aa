//! Requests about the site as a whole, and what only its administrators may do.

use std::time::SystemTime;

use wasq_core::Drain;
use wasq_protocol::pilot::{PilotRequest, PoolView};
use wasq_protocol::{Info, Refusal, SiteView, VERSION};
use wasq_task::{OsText, printable};

use super::requests::Client;
use crate::engine::{Command, site_name};
use crate::error::storage;
use crate::site::{ActiveSite, SiteChoice};

/// The longest reason for a drain, which keeps the node's record small.
const MAX_REASON_BYTES: usize = 200;

impl Client {
    pub async fn info(&self) -> Result<Info, Refusal> {
        let (nodes, jobs) = self
            .ask(|views| Ok((views.scheduler.nodes().collect(), views.scheduler.queue_counts())))
            .await?;
        let ActiveSite { choice, site } = self.shared.sites.current();
        let (practice, load) = match choice {
            SiteChoice::Practice { site, load } => (Some(site), load),
            _ => (None, false),
        };
        let (mode, site_file) = (self.shared.mode, site.path.as_ref().map(OsText::from));
        let (controller_pid, version) = (std::process::id(), VERSION.into());
        let (listen, web) = (self.shared.gate.address(), self.shared.web.address(&site));
        Ok(Info {
            controller_pid,
            mode,
            version,
            site_file,
            practice,
            load,
            listen,
            web,
            nodes,
            jobs,
        })
    }

    pub async fn site(&self) -> Result<SiteView, Refusal> {
        let site = self.shared.sites.current().site;
        Ok(SiteView {
            name: site_name(&site).to_owned(),
            front_end: site.front_end.clone().unwrap_or_else(host_name),
            is_virtual: site.is_virtual(),
            pbs: site.pbs,
            keep_ended: site.keep_ended,
            sends_mail: site.mail_command.is_some(),
            is_administrator: self.caller.is_administrator,
            user: self.person().await?.name.to_string(),
            policy: site.policy.clone(),
        })
    }

    /// Drains nodes, or with no reason undoes that.
    pub async fn drain(&self, nodes: Vec<String>, reason: Option<String>) -> Result<(), Refusal> {
        self.must_administer("drain nodes or bring them back")?;
        let reason = reason.as_deref().map(printable);
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON_BYTES) {
            let cause = format!("the reason is over the limit of {MAX_REASON_BYTES} bytes");
            return Err(Refusal::BadRequest { cause });
        }
        let (by, since) = (self.person().await?.name.to_string(), SystemTime::now().into());
        let drain = reason.map(|reason| Drain { reason, by, since });
        self.shared.engine.request(|reply| Command::Drain { nodes, drain, reply }).await
    }

    pub async fn reload(&self, file: Option<OsText>) -> Result<(), Refusal> {
        self.must_administer("reload the site file")?;
        let (sites, file) = (&self.shared.sites, file.as_ref().map(OsText::as_path));
        // The file names a command to run and devices to hand out, and its errors quote it.
        let is_other = file.is_some() && file != sites.current().site.path.as_deref();
        if is_other && self.caller.account.uid != rustix::process::geteuid().as_raw() {
            let cause = "only root may change to another site file".into();
            return Err(Refusal::BadSite { cause });
        }
        sites.reload(file).await
    }

    pub async fn export(&self) -> Result<(), Refusal> {
        self.must_administer("make a backup")?;
        let file = std::fs::File::create(crate::backup::export_file(&self.shared.home));
        let file = file.map_err(storage)?;
        self.ask(|views| views.export(file)).await
    }

    pub async fn pilots(&self, request: PilotRequest) -> Result<Vec<PoolView>, Refusal> {
        if request != PilotRequest::List {
            self.must_administer("change pools of pilots")?;
        }
        self.shared.pilots.answer(request, self.caller.account).await
    }

    pub fn must_administer(&self, action: &str) -> Result<(), Refusal> {
        let refusal = || Refusal::NotAdministrator { action: action.into() };
        self.caller.is_administrator.then_some(()).ok_or_else(refusal)
    }
}

pub fn host_name() -> String {
    let system = rustix::system::uname();
    printable(system.nodename().to_string_lossy().split('.').next().unwrap_or_default())
}
