use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::json;
use wasq_protocol::Info;
use wasq_protocol::web::{LINK_LIFE, TokenTerms, WebRequest, WebToken};
use wasq_task::units::{Time, parse_time};

use crate::failure::Exit;
use crate::instance::Instance;
use crate::{json, text};

pub const DEFAULT_PORT: &str = "8080";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    link: Terms,
}

#[derive(Subcommand)]
enum Action {
    /// Prints a token for the API, which stands for your account
    Token(Terms),
    /// Lists your tokens and signed-in browsers; for an administrator, everyone's
    List {
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
    /// Ends tokens, and signs browsers out
    Revoke {
        /// As `wasq web list` shows them
        #[arg(value_name = "ID", required_unless_present_any = ["all", "user"])]
        ids: Vec<String>,

        /// Ends all of your own
        #[arg(long, conflicts_with = "ids")]
        all: bool,

        /// Ends all of this account's; for administrators
        #[arg(long, value_name = "NAME", conflicts_with_all = ["ids", "all"])]
        user: Option<String>,
    },
}

#[derive(Args)]
struct Terms {
    /// What `wasq web list` calls it
    #[arg(long)]
    name: Option<String>,

    /// It cannot submit or change anything
    #[arg(long)]
    read_only: bool,

    /// How long it lasts, 366d at most [default: 7d for a browser, 90d for a token]
    #[arg(long, alias = "expires", value_name = "TIME", value_parser = parse_time)]
    valid_for: Option<Duration>,
}

pub fn run(options: Options) -> Exit {
    let mut client = Instance::locate()?.connect()?;
    let mut issue = |is_link, Terms { name, read_only, valid_for }, usual| -> Exit {
        let valid_for = valid_for.unwrap_or(usual);
        let token = client.issue_web_token(TokenTerms { is_link, name, read_only, valid_for })?;
        writeln!(io::stdout(), "{token}")?;
        match is_link {
            true => say!("wasq: the link works once, within {}", Time(LINK_LIFE.min(valid_for))),
            false => say!("wasq: it lasts {}, and is not shown again", Time(valid_for)),
        }
        Ok(0)
    };
    match options.action {
        None => return issue(true, options.link, 7 * DAY),
        Some(Action::Token(terms)) => return issue(false, terms, 90 * DAY),
        Some(Action::List { json }) => {
            let tokens = client.web_tokens(WebRequest::List)?;
            match json {
                true => json::print(&tokens.iter().map(as_json).collect::<Vec<_>>())?,
                false => print(&tokens)?,
            }
        }
        Some(Action::Revoke { mut ids, all, user }) => {
            if let Some(user) = user {
                let tokens = client.web_tokens(WebRequest::List)?.into_iter();
                ids.extend(tokens.filter(|token| token.user == user).map(|token| token.id));
            }
            let request = if all { WebRequest::RevokeAll } else { WebRequest::Revoke(ids) };
            say!("wasq: revoked {}", text::count(client.web_tokens(request)?.len(), "token"));
        }
    }
    Ok(0)
}

fn as_json(token: &WebToken) -> serde_json::Value {
    json!({
        "id": token.id,
        "kind": token.kind,
        "name": token.name,
        "user": token.user,
        "read_only": token.read_only,
        "issued_at": text::moment(token.issued_at).to_string(),
        "expires_at": text::moment(token.expires_at).to_string(),
    })
}

fn print(tokens: &[WebToken]) -> io::Result<()> {
    let mut table = text::table();
    writeln!(table, "ID\tUSER\tKIND\tRIGHTS\tEXPIRES\tNAME")?;
    for WebToken { id, kind, name, user, read_only, expires_at, .. } in tokens {
        let (rights, name) = (if *read_only { "read" } else { "all" }, name.as_deref());
        let (expires, name) = (text::local_time(*expires_at), name.unwrap_or("-"));
        writeln!(table, "{id}\t{user}\t{kind}\t{rights}\t{expires}\t{name}")?;
    }
    table.flush()
}

/// Unlike the address for nodes, one that names no host is on loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix(':').unwrap_or(text);
    let full = match text.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V6(host)) => format!("[{host}]:{DEFAULT_PORT}"),
        _ if port.bytes().all(|byte| byte.is_ascii_digit()) => format!("127.0.0.1:{port}"),
        _ if text.contains('/') => return Err("write it as PORT or HOST:PORT".into()),
        _ if text.contains(':') => text.to_owned(),
        _ => format!("{text}:{DEFAULT_PORT}"),
    };
    super::up::resolve(&full)
}

pub fn say_where(info: &Info) {
    let Some(web) = &info.web else { return };
    say!("its dashboard is at {}; `wasq web` prints a link that signs you in", web.url);
    if !web.socket.ip().is_loopback() && !web.url.starts_with("https:") {
        say!(
            "wasq: note: this is plain HTTP, so the network can read tokens; put a TLS proxy in front"
        );
    }
}

/// The module or component in a program that was sent to the API, if it can run.
pub fn module_in(program: &[u8]) -> Result<&[u8], String> {
    let module = &program[wasq_program::start_of_wasm(program).unwrap_or(0)..];
    super::check_module(module).map(|()| module)
}
