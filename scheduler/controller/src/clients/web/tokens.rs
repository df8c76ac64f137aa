//! The tokens that have been issued. Only their hashes are kept, and a change counts once it is on
//! disk.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::engine::now;
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};
use wasq_core::Timestamp;
use wasq_protocol::Refusal;
use wasq_protocol::web::{LINK_LIFE, MAX_TOKENS, TokenKind, TokenTerms, WebRefusal, WebToken};
use wasq_task::{Account, ContentHash, Home};
use wasq_trust::private_file;

const FORMAT_VERSION: u32 = 1;
const ID_DIGITS: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    hash: ContentHash,
    pub account: Account,
    pub token: WebToken,
}

impl Record {
    fn is_valid(&self, now: Timestamp) -> bool {
        let WebToken { kind, issued_at, expires_at, .. } = self.token;
        now < expires_at && (kind != TokenKind::Link || now < issued_at + LINK_LIFE)
    }
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    records: Vec<Record>,
}

pub struct Tokens {
    path: PathBuf,
    /// Held while the file is read or written, which must not hold up requests.
    changing: Mutex<()>,
    by_hash: RwLock<HashMap<ContentHash, Arc<Record>>>,
}

fn new_secret() -> Result<String, Refusal> {
    let mut random = [0; 32];
    // The kernel fills a buffer this short whole, or fails.
    getrandom(&mut random, GetRandomFlags::empty()).map_err(|cause| storage(cause.into()))?;
    Ok(format!("wasq_{}", blake3::Hash::from_bytes(random).to_hex()))
}

fn storage(cause: io::Error) -> Refusal {
    Refusal::Storage { cause: format!("the file of web tokens: {cause}") }
}

impl Tokens {
    pub fn new(home: &Home) -> Self {
        let (changing, by_hash) = Default::default();
        Self { path: home.keys().join("web-tokens"), changing, by_hash }
    }

    pub fn load(&self) -> io::Result<()> {
        self.change(|_| Ok(())).map_err(io::Error::other)
    }

    /// The one of this kind whose secret this is.
    pub fn find(&self, secret: &str, kind: TokenKind) -> Result<Arc<Record>, WebRefusal> {
        let by_hash = self.by_hash.read().unwrap_or_else(PoisonError::into_inner);
        let found = by_hash.get(&ContentHash::of(secret.as_bytes()));
        let valid = found.filter(|record| record.token.kind == kind && record.is_valid(now()));
        valid.cloned().ok_or(WebRefusal::BadToken)
    }

    /// At an account's limit, its oldest link or browser gives way.
    pub fn issue(
        &self,
        account: Account,
        user: String,
        terms: TokenTerms,
    ) -> Result<(String, WebToken), Refusal> {
        let (secret, issued_at) = (new_secret()?, now());
        let hash = ContentHash::of(secret.as_bytes());
        let TokenTerms { is_link, name, read_only, valid_for } = terms;
        let kind = if is_link { TokenKind::Link } else { TokenKind::Api };
        let (id, expires_at) = (hash.to_string()[..ID_DIGITS].to_owned(), issued_at + valid_for);
        let token = WebToken { id, kind, name, user, read_only, issued_at, expires_at };
        self.change(|records| {
            let is_own = |record: &Record| record.account.uid == account.uid;
            if records.iter().filter(|record| is_own(record)).count() >= MAX_TOKENS {
                let gives_way = |one: &Record| is_own(one) && one.token.kind != TokenKind::Api;
                let oldest = records.iter().position(gives_way);
                records.remove(oldest.ok_or(WebRefusal::TooManyTokens)?);
            }
            records.push(Record { hash, account, token: token.clone() });
            Ok((secret, token))
        })
    }

    /// Uses up a link, and gives the secret of the browser that has opened it.
    pub fn redeem(&self, link: &str) -> Result<(String, WebToken), Refusal> {
        let (old, secret) = (self.find(link, TokenKind::Link)?.hash, new_secret()?);
        self.change(|records| {
            let record = records.iter_mut().find(|record| record.hash == old);
            let record = record.ok_or(WebRefusal::BadToken)?;
            record.hash = ContentHash::of(secret.as_bytes());
            record.token.kind = TokenKind::Browser;
            Ok((secret, record.token.clone()))
        })
    }

    pub fn list(&self, is_wanted: impl Fn(&Record) -> bool) -> Result<Vec<WebToken>, Refusal> {
        let records = self.read().map_err(storage)?;
        Ok(records.into_iter().filter(is_wanted).map(|record| record.token).collect())
    }

    pub fn revoke(&self, is_meant: impl Fn(&Record) -> bool) -> Result<Vec<WebToken>, Refusal> {
        self.change(|records| {
            let revoked = records.extract_if(.., |record| is_meant(record));
            Ok(revoked.map(|record| record.token).collect())
        })
    }

    /// Those that are valid, oldest first.
    fn read(&self) -> io::Result<Vec<Record>> {
        let Some(File { version, mut records }) = private_file::read(&self.path)? else {
            return Ok(Vec::new());
        };
        if version > FORMAT_VERSION {
            return Err(io::Error::other("a newer wasq has written it"));
        }
        records.retain(|record| record.is_valid(now()));
        Ok(records)
    }

    fn change<T>(
        &self,
        edit: impl FnOnce(&mut Vec<Record>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let _one_at_a_time = wasq_task::lock(&self.changing);
        let mut file = File { version: FORMAT_VERSION, records: self.read().map_err(storage)? };
        let result = edit(&mut file.records)?;
        private_file::write(&self.path, &file).map_err(storage)?;
        let by_hash = file.records.into_iter().map(|record| (record.hash, record.into())).collect();
        *self.by_hash.write().unwrap_or_else(PoisonError::into_inner) = by_hash;
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn issue(tokens: &Tokens, uid: u32, is_link: bool) -> Result<String, Refusal> {
        let terms = TokenTerms { is_link, name: None, read_only: false, valid_for: LINK_LIFE * 9 };
        tokens.issue(Account { uid, gid: uid }, "someone".into(), terms).map(|(secret, _)| secret)
    }

    #[test]
    fn a_link_that_nobody_opens_ends_long_before_its_session_would() {
        let folder = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(&Home::at(folder.path()));
        let secret = issue(&tokens, 1, true).unwrap();
        let later = now() + LINK_LIFE + Duration::from_secs(1);
        assert!(!tokens.find(&secret, TokenKind::Link).unwrap().is_valid(later));
        let (cookie, _) = tokens.redeem(&secret).unwrap();
        assert!(tokens.find(&cookie, TokenKind::Browser).unwrap().is_valid(later));
    }

    #[test]
    fn at_the_limit_a_link_gives_way_and_a_scripts_token_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(&Home::at(folder.path()));
        let first = issue(&tokens, 1, false).unwrap();
        let link = issue(&tokens, 1, true).unwrap();
        (1..MAX_TOKENS).for_each(|_| drop(issue(&tokens, 1, false).unwrap()));
        assert!(tokens.find(&link, TokenKind::Link).is_err());
        assert_eq!(issue(&tokens, 1, false), Err(WebRefusal::TooManyTokens.into()));
        assert!(tokens.find(&first, TokenKind::Api).is_ok() && issue(&tokens, 2, false).is_ok());
    }
}
