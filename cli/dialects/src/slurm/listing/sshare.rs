//! `sshare`. Shares are kept for users, who all stand under the one account `root`.

use std::ffi::OsString;

use wasq_core::{Holder, Usage};
use wasq_protocol::SiteView;
use wasq_task::Environment;

use super::format::Cell;
use super::ruled::{self, Field, Form, Table};
use super::squeue::lets_pass;
use crate::common::{Notices, Opt, Style};
use crate::slurm::command::{Command, add, has_general, no_operands, set};
use crate::slurm::{Error, General};

const ROOT: &str = "root";
const DEFAULT: &str = "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare";
const LONG: &str =
    "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS";

/// What `sshare` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The options that all commands have.
    pub general: General,
    form: Form,
    users: Vec<String>,
    accounts: Vec<String>,
    all_users: bool,
    only_users: bool,
    long: bool,
}

has_general!(Options);

impl AsMut<Form> for Options {
    fn as_mut(&mut self) -> &mut Form {
        &mut self.form
    }
}

type Row = Opt<Options>;

static FORM: [Row; 5] = ruled::options();

#[rustfmt::skip]
static COMMAND: Command<Options> = Command {
    usage: "sshare [OPTIONS]\nLists shares and recent use, which make up the fair-share factor.",
    style: Style::Mixed,
    variables: &[],
    tables: &[&[
        Row::flag(&["-a", "--all"], "every user, and not only you", |o, _| set(&mut o.all_users, true)),
        Row::value(&["-u", "--users"], "LIST", "these users", |o, v| add(&mut o.users, &v.lossy())),
        Row::value(&["-A", "--accounts"], "LIST", "only these accounts", |o, v| add(&mut o.accounts, &v.lossy())),
        Row::flag(&["-U", "--Users"], "no lines for accounts", |o, _| set(&mut o.only_users, true)),
        Row::flag(&["-l", "--long"], "more fields", |o, _| set(&mut o.long, true)),
    ], &FORM],
};

struct Line {
    account: String,
    /// The user, with their shares and fair-share factor.
    user: Option<(String, f64, f64)>,
    usage: f64,
    all_shares: f64,
    all_usage: f64,
}

impl Line {
    fn of_user(&self, value: impl Fn(f64, f64) -> String) -> Cell<'_> {
        Cell::or(self.user.as_ref().map(|&(_, shares, factor)| value(shares, factor)), "")
    }

    fn share_of_use(&self) -> f64 {
        if self.all_usage > 0.0 { self.usage / self.all_usage } else { 0.0 }
    }
}

type F = Field<Line>;

#[rustfmt::skip]
static FIELDS: &[F] = &[
    F::new("Account", -20, |r| r.account.as_str().into()),
    F::new("User", 10, |r| Cell::or(r.user.as_ref().map(|user| &user.0), "")),
    F::new("RawShares", 10, |r| r.of_user(|shares, _| shares.to_string())),
    F::new("NormShares", 11, |r| r.of_user(|shares, _| format!("{:.6}", shares / r.all_shares))),
    F::new("RawUsage", 11, |r| format!("{:.0}", r.usage).into()),
    F::new("NormUsage", 11, |r| format!("{:.6}", r.share_of_use()).into()),
    F::new("EffectvUsage", 13, |r| format!("{:.6}", r.share_of_use()).into()),
    F::new("FairShare", 10, |r| r.of_user(|_, factor| format!("{factor:.6}"))),
    F::new("LevelFS", 10, |r| r.of_user(|shares, _| format!("{:.6}", shares / r.all_shares / r.share_of_use()))),
];

/// A listing that is ready to be made.
pub struct Listing {
    /// What was asked.
    pub options: Options,
    table: Table<Line>,
}

impl Listing {
    /// Reads the command line.
    pub fn parse(
        words: &[OsString],
        env: &Environment,
        notices: &mut Notices,
    ) -> Result<Self, Error> {
        let mut options = Options::default();
        no_operands(&COMMAND.read(words, env, &mut options, notices)?)?;
        let table = Table::new(&options.form, if options.long { LONG } else { DEFAULT }, FIELDS)?;
        Ok(Self { options, table })
    }

    /// The listing of what has been used. Projects are shown as further accounts.
    pub fn text(&self, usage: &[Usage], site: &SiteView) -> String {
        let options = &self.options;
        let of = |holder| usage.iter().filter(move |used| used.holder == holder);
        let mut users: Vec<_> = of(Holder::User)
            .map(|u| (u.name.clone(), u.shares, u.fair_share, u.recent_core_seconds))
            .collect();
        if !users.iter().any(|user| user.0 == site.user) {
            let shares = site.policy.priority.shares.get(&site.user).copied().unwrap_or(1.0);
            users.push((site.user.clone(), shares, 1.0, 0.0));
        }
        let (all_shares, all_usage) =
            users.iter().fold((0.0, 0.0), |sum, user| (sum.0 + user.1, sum.1 + user.3));
        let line = |account: &str, user, usage| Line {
            account: account.into(),
            user,
            usage,
            all_shares,
            all_usage,
        };
        let indent = if options.only_users { "" } else { " " };
        let is_listed = |name: &String| {
            options.all_users
                || options.users.contains(name)
                || options.users.is_empty() && *name == site.user
        };

        let mut lines = vec![line(ROOT, None, all_usage)];
        for (name, shares, factor, usage) in users.into_iter().filter(|user| is_listed(&user.0)) {
            lines.push(line(&format!("{indent}{ROOT}"), Some((name, shares, factor)), usage));
        }
        lines.extend(
            of(Holder::Project)
                .map(|used| line(&format!(" {}", used.name), None, used.recent_core_seconds)),
        );
        lines.retain(|line| {
            (line.user.is_some() || !options.only_users)
                && lets_pass(&options.accounts, Some(line.account.trim_start()))
        });
        let mut out = self.table.header();
        lines.iter().for_each(|line| self.table.write(&mut out, line));
        out
    }
}
