//! The answer to an agent's knock.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use tonic::Status;
use wasq_core::AgentId;
use wasq_protocol::node::{Admission, JoinAnswer, Knock, Rebuff};
use wasq_protocol::{PROTOCOL_VERSION, Refusal, VERSION};
use wasq_task::{OsText, printable};
use wasq_trust::{Applicant, Member, Register};

use super::Gate;
use super::visitor::{Caller, Pass, Visitor};

/// So many refusals are logged in a minute, so that strangers cannot fill the disk.
const LOGGED_REFUSALS: u32 = 30;

/// When the present minute began, and its count.
#[derive(Default)]
pub struct Refusals(Mutex<Option<(Instant, u32)>>);

impl Refusals {
    fn may_log(&self) -> bool {
        let mut minute = wasq_task::lock(&self.0);
        minute.take_if(|(began, _)| began.elapsed() > Duration::from_secs(60));
        let (_, count) = minute.get_or_insert_with(|| (Instant::now(), 0));
        *count = count.saturating_add(1);
        *count <= LOGGED_REFUSALS
    }
}

impl Gate {
    pub(super) async fn answer(
        &self,
        visitor: Arc<Visitor>,
        knock: Knock,
    ) -> Result<JoinAnswer, Status> {
        if visitor.pass().is_ok() {
            return Err(Status::failed_precondition("this connection has been let in already"));
        }
        let (host, version) = (visitor.remote.map(|caller| caller.host), knock.version.clone());
        let answer = match visitor.remote {
            _ if knock.protocol != PROTOCOL_VERSION
                || (visitor.remote.is_some() && version != VERSION) =>
            {
                Err(Rebuff::OtherVersion { version: VERSION.into(), protocol: PROTOCOL_VERSION })
            }
            Some(caller) => {
                let admitted = self.admit(visitor, caller, knock.clone()).await;
                admitted.map_err(|refusal| Status::unavailable(refusal.to_string()))?
            }
            None => {
                let pass = Pass {
                    agent: AgentId::LOCAL,
                    name: None,
                    heartbeat: None,
                    is_kept_apart: false,
                };
                self.present.let_in(&visitor, pass);
                let (name, peer_host) = (String::new(), self.address().map(|at| at.ip()));
                Ok(Admission {
                    name,
                    heartbeat: None,
                    peer_host,
                    is_kept_apart: false,
                    controller_folders: self.folders(),
                    landmarks: None,
                })
            }
        };
        if let Err(rebuff) = &answer
            && self.refusals.may_log()
        {
            let (version, protocol) = (printable(&format!("{version:.32}")), knock.protocol);
            let cause = match rebuff {
                Rebuff::OtherVersion { .. } => "it is another version of wasq".into(),
                other => other.to_string(),
            };
            tracing::warn!(?host, version, protocol, cause, "turned a node away");
        }
        Ok(answer)
    }

    async fn admit(
        &self,
        visitor: Arc<Visitor>,
        Caller { host, certificate }: Caller,
        knock: Knock,
    ) -> Result<JoinAnswer, Refusal> {
        let site = self.sites.current().site;
        if site.is_virtual() {
            return Ok(Err(Rebuff::VirtualSite));
        }
        let (present, heartbeat) = (self.present.clone(), Some(site.cluster.heartbeat));
        let own_name = site.local_node.name.clone().unwrap_or_else(crate::clients::host_name);
        let (is_new, wants_landmarks) = (knock.secret.is_some(), knock.wants_landmarks);
        let admit = move |register: &mut Register| {
            let (secret, insists) = (knock.secret.as_ref(), !knock.takes_like_name);
            let applicant = Applicant { certificate, secret, name: &knock.name, insists };
            Ok(register.admit(applicant, &own_name, SystemTime::now())?.inspect(|member| {
                let (agent, name) = (AgentId(member.number), Some(member.name.clone()));
                let is_kept_apart = member.is_kept_apart;
                present.let_in(&visitor, Pass { agent, name, heartbeat, is_kept_apart });
            }))
        };
        let Member { name, number, is_kept_apart, .. } = match self.with_register(admit).await? {
            Ok(member) => member,
            Err(denial) => return Ok(Err(denial.into())),
        };
        if is_new {
            tracing::info!(node = name, %host, "admitted a node");
            // The controller may have died between the removal of the name's last holder and its
            // retirement.
            let name = name.clone();
            let last = self.engine.ask(move |views| Ok(views.scheduler.agent_named(&name))).await?;
            if let Some(last) =
                last.filter(|last| ![AgentId::LOCAL, AgentId(number)].contains(last))
            {
                self.retire(last, "was removed").await?;
            }
        }
        let peer_host = match host {
            // On this machine, it is reached just where the controller is.
            _ if host.is_loopback() => self.address().map(|at| at.ip()),
            IpAddr::V4(_) => Some(Ipv4Addr::UNSPECIFIED.into()),
            IpAddr::V6(_) => Some(Ipv6Addr::UNSPECIFIED.into()),
        };
        let landmarks = match wants_landmarks && !is_kept_apart {
            true => self.surveyor.landmarks(&self.home, self.mode).await,
            false => None,
        };
        let controller_folders = self.folders();
        Ok(Ok(Admission {
            name,
            heartbeat,
            peer_host,
            is_kept_apart,
            controller_folders,
            landmarks,
        }))
    }

    fn folders(&self) -> [OsText; 2] {
        [&self.home.state, &self.home.run].map(OsText::from)
    }
}
