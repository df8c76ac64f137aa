//! A whole site, and the settings that belong to no section.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::Group;
use wasq_core::{NodeOffer, Policy};
use wasq_protocol::{FrontEndLimits, PbsFlavour};
use wasq_task::printable;
use wasq_toml::{Read, Table, Value, file};

use crate::nodes::Cluster;
use crate::{
    ClusterSettings, History, LocalNode, Practice, SiteError, WebSettings, cluster, history,
    local_node, nodes, policy, practice, web,
};

const SETTINGS: [&str; 8] = [
    "name",
    "admin_group",
    "native_compiler",
    "pbs",
    "keep_ended",
    "mail_command",
    "default_queue",
    "account_storage",
];
const SECTIONS: [&str; 14] = [
    "front_end",
    "cluster",
    "history",
    "local_node",
    "nodes",
    "practice",
    "defaults",
    "queues",
    "rules",
    "priority",
    "quotas",
    "backfill",
    "reservations",
    "web",
];
const DEFAULT_KEEP_ENDED: Duration = Duration::from_secs(5 * 60);

/// What a site file says. The default is an instance that has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// The file, unless the site is built in.
    pub path: Option<PathBuf>,
    /// The cluster's name.
    pub name: Option<String>,
    /// The name of the host that users submit from.
    pub front_end: Option<String>,
    /// The id of the group whose members are administrators.
    pub admin_group: Option<u32>,
    /// `wasq cc` acts as if it were given `--native`.
    pub native_compiler: bool,
    /// This machine as a node.
    pub local_node: LocalNode,
    /// How it works with other machines.
    pub cluster: ClusterSettings,
    /// How much of the past it keeps.
    pub history: History,
    /// What one account's jobs and programs may take of the state folder, if the file says.
    pub account_storage_bytes: Option<u64>,
    /// Virtual nodes. If there are any, they take the local node's place.
    pub nodes: Vec<NodeOffer>,
    /// How virtual nodes share this machine, and their background load.
    pub practice: Practice,
    /// Which job runs where and when.
    pub policy: Arc<Policy>,
    /// Whose behaviour `qsub` and `qstat` follow.
    pub pbs: PbsFlavour,
    /// How long `squeue` and `qstat` still know a job that has ended.
    pub keep_ended: Duration,
    /// The program that sends mail, and its first arguments.
    pub mail_command: Option<Vec<String>>,
    /// What `run` and `mpirun` may use outside jobs.
    pub front_end_limits: FrontEndLimits,
    /// What the dashboard and the API allow.
    pub web: WebSettings,
}

impl Site {
    /// Reads and checks a site file.
    pub fn read(path: &Path) -> Result<Self, SiteError> {
        let unreadable = |cause| SiteError::Unreadable { path: path.to_owned(), cause };
        let site = Self::parse(&file::read(path).map_err(unreadable)?, path)?;
        Ok(Self { path: Some(path.to_owned()), ..site })
    }

    /// The built-in site of this name, or else the file, which must have virtual nodes.
    pub fn practice(name_or_path: impl AsRef<OsStr>) -> Result<Self, SiteError> {
        let path = Path::new(name_or_path.as_ref());
        if let Some(text) = practice::built_in(path.as_os_str()) {
            return Self::parse(text.as_bytes(), path);
        }
        match Self::read(path) {
            Ok(site) if !site.is_virtual() => Err(SiteError::NoVirtualNodes { path: path.into() }),
            Err(SiteError::Unreadable { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                Err(SiteError::UnknownPractice { name: printable(&path.to_string_lossy()) })
            }
            other => other,
        }
    }

    /// Checks the content of a site file. Mistakes are said to be in `shown_as`.
    pub fn parse(bytes: &[u8], shown_as: &Path) -> Result<Self, SiteError> {
        let text = file::decode(bytes);
        let site = file::parse(&text).and_then(|document| {
            read(Value::new("", &document).table(&[&SETTINGS[..], &SECTIONS].concat())?)
        });
        site.map_err(|mut mistake| {
            if mistake.stray_key.is_some_and(|key| SETTINGS.contains(&&*key)) {
                mistake.cause +=
                    "; as a setting of the whole site it must come before the first [section]";
            }
            let (line, cause) = (file::line_of(&text, mistake.at), printable(&mistake.cause));
            SiteError::Invalid { path: shown_as.to_owned(), line, cause }
        })
    }

    /// Whether its nodes are virtual.
    pub fn is_virtual(&self) -> bool {
        !self.nodes.is_empty()
    }
}

impl Default for Site {
    fn default() -> Self {
        Self {
            path: None,
            name: None,
            front_end: None,
            admin_group: None,
            native_compiler: false,
            local_node: LocalNode::default(),
            cluster: ClusterSettings::default(),
            history: History::default(),
            account_storage_bytes: None,
            nodes: Vec::new(),
            practice: Practice::default(),
            policy: Arc::default(),
            pbs: PbsFlavour::default(),
            keep_ended: DEFAULT_KEEP_ENDED,
            mail_command: None,
            front_end_limits: FrontEndLimits::default(),
            web: WebSettings::default(),
        }
    }
}

fn read(file: Table<'_>) -> Read<Site> {
    let nodes = file.or_default("nodes", nodes::read)?;
    match (nodes.is_empty(), file.value("local_node"), file.value("practice")) {
        (false, Some(section), _) => {
            return Err(section.mistake("[[nodes]] take this machine's place; keep one of the two"));
        }
        (true, _, Some(section)) => return Err(section.mistake("it needs [[nodes]] to run on")),
        _ => {}
    }
    let mut policy = policy::read(file, &Cluster::of(&nodes))?;
    let cluster = file.or_default("cluster", |section| cluster::read(section, &mut policy))?;
    let (front_end, front_end_limits) = file.or_default("front_end", front_end)?;
    let flavours = [("torque", PbsFlavour::Torque), ("pro", PbsFlavour::Pro)];
    Ok(Site {
        path: None,
        name: file.get("name", Value::name)?,
        front_end,
        admin_group: file.get("admin_group", group)?,
        native_compiler: file.or_default("native_compiler", Value::flag)?,
        local_node: file.or_default("local_node", local_node::read)?,
        cluster,
        nodes,
        history: file.or_default("history", history::read)?,
        account_storage_bytes: file.get("account_storage", Value::size)?,
        practice: practice::read(file.value("practice"), &policy)?,
        policy: Arc::new(policy),
        pbs: file.or_default("pbs", |value| value.choice(&flavours))?,
        keep_ended: file.get("keep_ended", Value::time)?.unwrap_or(DEFAULT_KEEP_ENDED),
        mail_command: file.get("mail_command", command)?,
        front_end_limits,
        web: file.or_default("web", web::read)?,
    })
}

fn front_end(section: Value<'_>) -> Read<(Option<String>, FrontEndLimits)> {
    let table = section.table(&["name", "cores", "walltime", "memory"])?;
    let limits = FrontEndLimits {
        cores: table.get("cores", Value::count)?,
        walltime: table.get("walltime", Value::time)?,
        memory_bytes: table.get("memory", Value::size)?,
    };
    Ok((table.get("name", Value::name)?, limits))
}

fn group(value: Value<'_>) -> Read<u32> {
    let name = value.text()?;
    match Group::from_name(&name) {
        Ok(Some(group)) => Ok(group.gid.as_raw()),
        Ok(None) => Err(value.mistake(format_args!("there is no group named '{name}'"))),
        Err(cause) => Err(value.mistake(format_args!("cannot look up '{name}': {cause}"))),
    }
}

fn command(value: Value<'_>) -> Read<Vec<String>> {
    let words = value.texts()?;
    if value.raw().is_str() && words[0].contains(' ') {
        return Err(value.mistake("no shell splits it; write [\"/usr/bin/mail\", \"-r\", \"me\"]"));
    }
    value.items()[0].path().map(|_| words)
}
