//! Requests in plain words.

use std::fmt;

use wasq_task::units::{Size, Time};

use crate::{
    Alternative, Chunk, Condition, Group, Memory, NodePart, Per, Resources, Shape, hostlist,
};

/// Such as `1 core` or `2 cores`.
pub(crate) fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn chunks(count: u32, each: Chunk) -> String {
    let (cores, noun) = match each {
        Chunk::Cores(cores) => (cores, "core"),
        Chunk::PhysicalCores(cores) => (cores, "physical core"),
        Chunk::Socket(None) => return counted(count, "whole socket"),
        Chunk::Socket(Some(cores)) => {
            let each = if count == 1 { "" } else { "each of " };
            let (cores, sockets) = (counted(cores, "physical core"), counted(count, "socket"));
            return format!("{cores} in {each}{sockets}");
        }
    };
    match (count, cores) {
        (count, 1) | (1, count) => counted(count, noun),
        _ => format!("{count} times {}", counted(cores, noun)),
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nodes { count: None, each: NodePart::Whole } => f.write_str("every node"),
            Self::Nodes { count: Some(nodes), each: NodePart::Whole } => {
                f.write_str(&counted(nodes, "whole node"))
            }
            Self::Nodes { count: nodes, each: NodePart::Chunks { count, each } } => match nodes {
                None => write!(f, "{} on every node", chunks(count, each)),
                Some(1) => write!(f, "{} on one node", chunks(count, each)),
                Some(nodes) => write!(f, "{nodes} nodes with {} each", chunks(count, each)),
            },
            Self::Chunks { count, each, spread } => {
                f.write_str(&chunks(count, each))?;
                let several = matches!(each, Chunk::Cores(2..) | Chunk::PhysicalCores(2..));
                match (spread.min_nodes.filter(|&least| least > 1), spread.max_nodes) {
                    (None, Some(1)) if count > 1 => f.write_str(" on one node")?,
                    (None, _) if count == 1 && several => f.write_str(" on one node")?,
                    (None, None | Some(1)) => {}
                    (None, Some(most)) => write!(f, " on at most {most} nodes")?,
                    (Some(least), None) => write!(f, " on at least {least} nodes")?,
                    (Some(least), Some(most)) if least == most => write!(f, " on {most} nodes")?,
                    (Some(least), Some(most)) => write!(f, " on {least} to {most} nodes")?,
                }
                spread.max_per_node.map_or(Ok(()), |most| write!(f, ", at most {most} to a node"))
            }
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PerCore(bytes) => write!(f, "{} a core", Size(bytes)),
            Self::UpToPerCore(bytes) => write!(f, "up to {} a core", Size(bytes)),
            Self::PerChunk(bytes) => write!(f, "{} a task", Size(bytes)),
            Self::PerNode(bytes) => write!(f, "{} a node", Size(bytes)),
            Self::Total(bytes) => Size(bytes).fmt(f),
            Self::All => f.write_str("all of each node's memory"),
        }
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)?;
        if let Some(within) = &self.within {
            match within.count {
                1 => write!(f, " within one {}", within.property)?,
                count => write!(f, " within each of {count} values of {}", within.property)?,
            }
        }
        if let Some(filter) = &self.filter {
            write!(f, " where {filter}")?;
        }
        if self.exclusive {
            f.write_str(", sharing no node")?;
        }
        for devices in &self.devices {
            let model = devices.model.as_ref().map(|model| format!("{model} ")).unwrap_or_default();
            let devices_of = counted(devices.count, &format!("{model}{}", devices.kind));
            write!(
                f,
                ", {devices_of} a {}",
                if devices.per == Per::Node { "node" } else { "task" }
            )?;
        }
        // That is the default, which nobody asked for.
        match self.memory {
            None | Some(Memory::UpToPerCore(_)) => Ok(()),
            Some(memory) => write!(f, ", {memory}"),
        }
    }
}

impl fmt::Display for Alternative {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.groups.is_empty() {
            return f.write_str("the queue's default");
        }
        let groups: Vec<_> = self.groups.iter().map(Group::to_string).collect();
        f.write_str(&groups.join(if self.apart { " plus, on other nodes, " } else { " plus " }))
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timed = |one: &Alternative| match one.walltime {
            Some(walltime) => format!("{one} for {}", Time(walltime)),
            None => one.to_string(),
        };
        match &self.alternatives[..] {
            [] => Alternative::default().fmt(f)?,
            [only] => only.fmt(f)?,
            several => f.write_str(&several.iter().map(timed).collect::<Vec<_>>().join("; or "))?,
        }
        if let Some(filter) = &self.filter {
            write!(f, ", on nodes where {filter}")?;
        }
        for (word, nodes) in [("including", &self.required_nodes), ("not on", &self.excluded_nodes)]
        {
            if !nodes.is_empty() {
                write!(f, ", {word} {}", hostlist::compress(nodes))?;
            }
        }
        Ok(())
    }
}

/// What must come true, as a clause that can follow "until".
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started(job, delay) if delay.is_zero() => write!(f, "job {job} has started"),
            Self::Started(job, delay) => write!(f, "job {job} started {} ago", Time(*delay)),
            Self::Ok(job) => write!(f, "job {job} has completed"),
            Self::NotOk(job) => write!(f, "job {job} has failed"),
            Self::Ended(job) => write!(f, "job {job} has ended"),
            Self::Corresponding(job) => write!(f, "the same task of job {job} has completed"),
            Self::Singleton => f.write_str("the earlier jobs of the same name have ended"),
        }
    }
}
