//! The controller's record of the tokens that it has issued and the nodes that they admitted.

mod log;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use wasq_task::ContentHash;

use self::log::{Change, Log};
use crate::{Credentials, Secret, Token, TokenId};

const MAX_NAME_BYTES: usize = 64;
/// For so long after its end, a token is said to have expired. Then it is unknown.
const EXPIRED_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// What a token is good for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// How many more nodes it admits.
    pub nodes: u32,
    /// When it ends.
    pub expires_at: SystemTime,
    /// The name that its node gets, whatever that asks for.
    pub name: Option<String>,
    /// Its nodes are not trusted with anybody's account.
    pub keeps_apart: bool,
}

/// A node that has been admitted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// From 1, and never given twice.
    pub number: u32,
    /// No other member that is not revoked has it.
    pub name: String,
    /// What admitted it.
    pub token: TokenId,
    /// When.
    pub joined_at: SystemTime,
    /// That token does not trust it with anybody's account.
    pub is_kept_apart: bool,
    /// Its certificate is ended.
    pub revoked: bool,
}

/// A machine that wants in.
#[derive(Clone, Copy, Debug)]
pub struct Applicant<'a> {
    /// The certificate whose key it has proved to have.
    pub certificate: ContentHash,
    /// Its token. A member needs none.
    pub secret: Option<&'a Secret>,
    /// What it wants to be called.
    pub name: &'a str,
    /// If that name is taken, it would sooner be refused than get a number after it.
    pub insists: bool,
}

/// Why a machine is not let in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Denial {
    /// It is no member, and has no token.
    #[error("the controller does not know this node's certificate")]
    UnknownCertificate,
    /// It was a member.
    #[error("this node's certificate has been revoked")]
    Revoked,
    /// The token was never issued, or is withdrawn.
    #[error("the token is not valid: the controller has withdrawn it, or never issued it")]
    UnknownToken,
    /// The token's time is over.
    #[error("the token has expired")]
    Expired,
    /// The token has admitted all the nodes that it was made for.
    #[error("the token has been used up")]
    UsedUp,
    /// Another node has the name.
    #[error("another node is called {name}")]
    NameTaken {
        /// The name.
        name: String,
    },
    /// The name is not one that a node may have.
    #[error("a node's name has 1 to {MAX_NAME_BYTES} letters, digits, and then also - _ or .")]
    BadName,
}

/// Whether a node may be called `name`.
pub fn is_node_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The tokens and members of one controller. Every change is durable when its method returns, and
/// one that fails changes nothing.
#[derive(Debug)]
pub struct Register {
    credentials: Credentials,
    log: Log,
    last_number: u32,
    tokens: HashMap<TokenId, Terms>,
    members: HashMap<ContentHash, Member>,
    /// The last member to be given each name.
    names: BTreeMap<String, ContentHash>,
}

impl Register {
    /// Opens the register in `folder`. A new one makes the controller's key.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let credentials = Credentials::kept_at(&folder.join("controller"))?;
        let (log, changes) = Log::open(&folder.join("register"))?;
        let (tokens, members, names) = Default::default();
        let mut register = Self { credentials, log, last_number: 0, tokens, members, names };
        changes.into_iter().for_each(|change| register.apply(change));
        Ok(register)
    }

    /// The controller's own.
    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// The members, in the order of their names.
    pub fn members(&self) -> impl Iterator<Item = (ContentHash, &Member)> {
        self.names.values().filter_map(|hash| Some((*hash, self.members.get(hash)?)))
    }

    /// The member of this name.
    pub fn named(&self, name: &str) -> Option<&Member> {
        self.members.get(self.names.get(name)?)
    }

    /// The tokens that would admit a node at `now`.
    pub fn open_tokens(&self, now: SystemTime) -> impl Iterator<Item = (TokenId, &Terms)> {
        let all = self.tokens.iter().map(|(id, terms)| (*id, terms));
        all.filter(move |(_, terms)| terms.nodes > 0 && now < terms.expires_at)
    }

    /// Makes a token.
    pub fn issue(&mut self, terms: Terms) -> io::Result<Token> {
        let token = Token::generate(self.credentials.fingerprint())?;
        self.record(Change::Issued(token.id(), terms)).map(|()| token)
    }

    /// Ends a token. The nodes that it has admitted stay.
    pub fn withdraw(&mut self, token: TokenId) -> io::Result<()> {
        match self.tokens.contains_key(&token) {
            true => self.record(Change::Withdrawn(token)),
            false => Ok(()),
        }
    }

    /// Lets a member in, or makes one. To ask again costs no second use of the token, so an answer
    /// may get lost. `own_name` is that of the controller's own node.
    pub fn admit(
        &mut self,
        applicant: Applicant<'_>,
        own_name: &str,
        now: SystemTime,
    ) -> io::Result<Result<Member, Denial>> {
        match self.members.get(&applicant.certificate) {
            Some(member) if member.revoked => return Ok(Err(Denial::Revoked)),
            Some(member) => return Ok(Ok(member.clone())),
            None => {}
        }
        let judged = self.judge(applicant, own_name, now);
        if let Ok(member) = &judged {
            self.record(Change::Admitted(applicant.certificate, member.clone()))?;
        }
        Ok(judged)
    }

    /// Ends a member's certificate, and the token that admitted it, with which the same machine
    /// could come back under a new key. Gives the member, if there is one of this name.
    pub fn revoke(&mut self, name: &str) -> io::Result<Option<Member>> {
        self.change_member(name, Change::Revoked)
    }

    /// Drops all trace of a member, whose certificate is then unknown.
    pub fn forget(&mut self, name: &str) -> io::Result<Option<Member>> {
        self.change_member(name, Change::Forgotten)
    }

    fn change_member(
        &mut self,
        name: &str,
        change: fn(ContentHash) -> Change,
    ) -> io::Result<Option<Member>> {
        let Some(&certificate) = self.names.get(name) else { return Ok(None) };
        let member = self.members.get(&certificate).cloned();
        self.record(change(certificate)).map(|()| member)
    }

    fn judge(
        &self,
        applicant: Applicant<'_>,
        own_name: &str,
        now: SystemTime,
    ) -> Result<Member, Denial> {
        let token = applicant.secret.ok_or(Denial::UnknownCertificate)?.id();
        let terms = self.tokens.get(&token).ok_or(Denial::UnknownToken)?;
        if terms.nodes == 0 {
            return Err(Denial::UsedUp);
        }
        if now >= terms.expires_at {
            return Err(Denial::Expired);
        }
        let wanted = terms.name.as_deref().unwrap_or(applicant.name);
        if !is_node_name(wanted) {
            return Err(Denial::BadName);
        }
        let is_free =
            |name: &String| name != own_name && self.named(name).is_none_or(|other| other.revoked);
        let others = if applicant.insists || terms.name.is_some() { 0..0 } else { 2..u32::MAX };
        let numbered = others.map(|number| format!("{wanted:.53}-{number}"));
        let name = std::iter::once(wanted.to_owned()).chain(numbered).find(is_free);
        let name = name.ok_or_else(|| Denial::NameTaken { name: wanted.to_owned() })?;
        let (number, is_kept_apart) = (self.last_number + 1, terms.keeps_apart);
        Ok(Member { number, name, token, joined_at: now, is_kept_apart, revoked: false })
    }

    fn record(&mut self, change: Change) -> io::Result<()> {
        if self.log.needs_rewriting(self.tokens.len() + self.members.len()) {
            let now = SystemTime::now();
            self.tokens.retain(|_, terms| now < terms.expires_at + EXPIRED_KEPT);
            let members = self.members.iter().map(|(hash, is)| Change::Admitted(*hash, is.clone()));
            // They come after the members, which would otherwise use them up a second time.
            let tokens = self.tokens.iter().map(|(id, terms)| Change::Issued(*id, terms.clone()));
            let all = members.chain(tokens).chain([Change::Numbered(self.last_number)]);
            self.log.rewrite(&all.collect::<Vec<_>>())?;
        }
        self.log.append(&change)?;
        self.apply(change);
        Ok(())
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Numbered(last) => self.last_number = last,
            Change::Issued(id, terms) => drop(self.tokens.insert(id, terms)),
            Change::Withdrawn(id) => drop(self.tokens.remove(&id)),
            Change::Admitted(certificate, member) => {
                if let Some(terms) = self.tokens.get_mut(&member.token) {
                    terms.nodes = terms.nodes.saturating_sub(1);
                }
                self.last_number = self.last_number.max(member.number);
                if let Some(revoked) = self.names.insert(member.name.clone(), certificate) {
                    self.members.remove(&revoked);
                }
                self.members.insert(certificate, member);
            }
            Change::Revoked(certificate) => {
                if let Some(member) = self.members.get_mut(&certificate) {
                    member.revoked = true;
                    self.tokens.remove(&member.token);
                }
            }
            Change::Forgotten(certificate) => {
                if let Some(member) = self.members.remove(&certificate) {
                    self.names.remove(&member.name);
                }
            }
        }
    }
}
