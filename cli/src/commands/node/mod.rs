//! `wasq node`: letting machines join, and being one that does.

mod join;
mod state;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use serde_json::json;
use wasq_protocol::{MAX_TOKEN_LIFE, MAX_TOKEN_NODES, MemberRequest, MemberView, Members};
use wasq_task::units::{Time, parse_time};

pub use self::join::abilities;
use super::administer::Nodes;
use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

#[derive(Subcommand)]
pub enum Action {
    /// Prints a token with which a machine can join; for administrators
    Token(TokenOptions),
    /// Makes this machine a node, and runs its agent in the foreground
    Join(Box<join::Options>),
    /// Lists the machines that have joined, and the open tokens; for administrators
    List {
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
    /// Cuts nodes off, and ends their certificates and tokens; for administrators
    Revoke(Nodes),
    /// Drops all trace of nodes that are gone or revoked; for administrators
    #[command(visible_alias = "remove")]
    Forget(Nodes),
}

#[derive(Args)]
pub struct TokenOptions {
    /// How many machines it admits
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=i64::from(MAX_TOKEN_NODES)))]
    nodes: u32,

    /// How long it can be used
    #[arg(long, alias = "valid-for", value_name = "TIME", default_value = "1h", value_parser = parse_life)]
    expires: Duration,

    /// Its machines never run jobs in place or use the queue in a user's name, whatever they claim
    #[arg(long)]
    no_shared_fs: bool,

    /// Makes none, and ends all that are open. The nodes that have joined stay
    #[arg(long, exclusive = true)]
    withdraw: bool,
}

fn parse_life(text: &str) -> Result<Duration, String> {
    match parse_time(text).map_err(|error| error.to_string())? {
        life if life > MAX_TOKEN_LIFE => Err(format!("the limit is {}", Time(MAX_TOKEN_LIFE))),
        life => Ok(life),
    }
}

pub fn run(action: Action) -> Exit {
    let connect = || Instance::locate()?.connect();
    match action {
        Action::Join(options) => return join::run(&options),
        Action::Token(TokenOptions { withdraw: true, .. }) => {
            connect()?.change_members(MemberRequest::WithdrawTokens)?;
        }
        Action::Token(TokenOptions { nodes, expires, no_shared_fs, .. }) => {
            let mut client = connect()?;
            writeln!(io::stdout(), "{}", client.issue_token_for(nodes, expires, no_shared_fs)?)?;
            if rustix::termios::isatty(io::stdout())
                && let Some(address) = client.info()?.listen
            {
                let (nodes, life) = (text::count(nodes, "node"), Time(expires));
                say!("It admits {nodes} within {life}. On a machine that is to join, run:");
                say!("  wasq node join {} --token TOKEN", as_others_reach(address));
            }
        }
        Action::List { json: true } => print_json(&connect()?.members()?)?,
        Action::List { json: false } => print_table(&connect()?.members()?)?,
        Action::Revoke(nodes) => connect()?.change_members(MemberRequest::Revoke(nodes.names()))?,
        Action::Forget(nodes) => connect()?.change_members(MemberRequest::Forget(nodes.names()))?,
    }
    Ok(0)
}

/// The controller's address, with this machine's name if it listens on all.
fn as_others_reach(address: SocketAddr) -> String {
    match address.ip().is_unspecified() {
        true => {
            format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), address.port())
        }
        false => address.to_string(),
    }
}

fn state_of(node: &MemberView) -> &'static str {
    match node {
        MemberView { revoked: true, .. } => "revoked",
        MemberView { connected: Some(_), .. } => "connected",
        _ => "away",
    }
}

fn print_json(members: &Members) -> io::Result<()> {
    let nodes = members.nodes.iter().map(|node| {
        json!({
            "name": node.name,
            "state": state_of(node),
            "address": node.connected,
            "joined_at": text::moment(node.joined_at).to_string(),
            "certificate": node.certificate.to_string(),
        })
    });
    let tokens = members.tokens.iter().map(|&(nodes, expires_at)| {
        json!({ "nodes": nodes, "expires_at": text::moment(expires_at).to_string() })
    });
    json::print(
        &json!({ "nodes": nodes.collect::<Vec<_>>(), "tokens": tokens.collect::<Vec<_>>() }),
    )
}

fn print_table(members: &Members) -> io::Result<()> {
    let mut table = text::table();
    writeln!(table, "NODE\tSTATE\tADDRESS\tJOINED\tCERTIFICATE")?;
    for node in &members.nodes {
        let (name, state, joined) = (&node.name, state_of(node), text::local_time(node.joined_at));
        let address = node.connected.map_or("-".into(), |host| host.to_string());
        writeln!(
            table,
            "{name}\t{state}\t{address}\t{joined}\t{:.16}",
            node.certificate.to_string()
        )?;
    }
    for &(nodes, expires_at) in &members.tokens {
        let (nodes, until) = (text::count(nodes, "more node"), text::local_time(expires_at));
        writeln!(table, "A token admits {nodes} until {until}.")?;
    }
    table.flush()
}
