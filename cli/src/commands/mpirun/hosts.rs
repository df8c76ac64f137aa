//! The hosts that ranks may go to: those of the job, narrowed by a machine file or by `-host`.

use wasq_core::hostlist;
use wasq_dialects::common::{Notices, Origin, lines, typography};
use wasq_supervisor::step::Terms;
use wasq_task::{Topology, printable};

/// Names that mean the host on which `mpirun` runs.
const THIS_HOST: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const SLOTS: [&str; 3] = ["slots", "cpu", "count"];
const MAX_SLOTS: [&str; 2] = ["max_slots", "max-slots"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    /// How many ranks it takes before the next host's turn.
    pub slots: u32,
    /// How many it takes at most, however many are left.
    pub max_slots: Option<u32>,
    pub topology: Topology,
    /// The job's cores there, in rising order. There is at least one.
    pub cores: Vec<u32>,
}

/// One mention of a host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub origin: Origin,
    pub name: String,
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
}

/// What a host stands for that is named once, with no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bare {
    OneSlot,
    AllItsSlots,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("it is UTF-16 text; save it as UTF-8")]
    Utf16,
    #[error("it names no host")]
    Empty,
    #[error("{origin}'{:.100}' is not HOST, HOST:N, slots=N or max_slots=N", printable(word))]
    Unreadable { origin: Origin, word: String },
    #[error("{origin}the host '{:.100}' is not among {allotted}", printable(name))]
    NotAllotted { origin: Origin, name: String, allotted: String },
}

impl Host {
    pub fn flat(name: &str, slots: u32, cores: usize) -> Self {
        let topology = Topology::flat(u32::try_from(cores).unwrap_or(1).max(1));
        let cores = (0..topology.cores()).collect();
        Self { name: name.to_owned(), slots, max_slots: None, topology, cores }
    }

    /// The nodes of a job, in its order.
    pub fn of_job(terms: &Terms) -> Vec<Self> {
        let mut hosts: Vec<Self> = Vec::new();
        for (name, slots) in &terms.slots {
            match hosts.iter_mut().find(|host| host.name == *name) {
                Some(host) => host.slots += slots,
                None => hosts.push(Self::flat(name, *slots, terms.cpus.len())),
            }
        }
        for host in &mut hosts {
            let all = terms.placement.iter().flat_map(|placement| &placement.allotments);
            let own: Vec<_> =
                all.filter(|it| it.node == host.name && !it.cores.is_empty()).collect();
            if let Some(first) = own.first() {
                host.topology = first.topology;
                host.cores = own.iter().flat_map(|it| it.cores.iter().copied()).collect();
                host.cores.sort_unstable();
            }
        }
        hosts
    }

    fn is_called(&self, name: &str) -> bool {
        let short = |name: &str| name.split('.').next().unwrap_or(name).to_ascii_lowercase();
        let has_two_domains = name.contains('.') && self.name.contains('.');
        self.name.eq_ignore_ascii_case(name) || !has_two_domains && short(&self.name) == short(name)
    }
}

/// Reads Open MPI's `HOST slots=N`, MPICH's `HOST:N`, and a scheduler's one line for each slot.
pub fn parse_file(file: &[u8], notices: &mut Notices) -> Result<Vec<Entry>, HostError> {
    let mut entries = Vec::new();
    for (origin, line) in lines(file).or(Err(HostError::Utf16))? {
        let line = line.split(|&byte| byte == b'#').next().unwrap_or_default();
        let line = typography::mend(&String::from_utf8_lossy(line), origin, notices);
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        for (at, word) in line.split_whitespace().enumerate() {
            let unreadable = || HostError::Unreadable { origin, word: word.to_owned() };
            let Some((key, number)) = word.split_once('=') else {
                entries.push(parse_entry(word, origin)?);
                continue;
            };
            let entry = entries.last_mut().filter(|_| at > 0).ok_or_else(unreadable)?;
            let field = match &*key.to_ascii_lowercase() {
                key if SLOTS.contains(&key) => &mut entry.slots,
                key if MAX_SLOTS.contains(&key) => &mut entry.max_slots,
                _ => return Err(unreadable()),
            };
            *field = Some(number.parse().map_err(|_| unreadable())?);
        }
    }
    if entries.is_empty() { Err(HostError::Empty) } else { Ok(entries) }
}

/// Reads `a,b:4`.
pub fn parse_list(list: &str) -> Result<Vec<Entry>, HostError> {
    let words = list.split([',', ' ', '\n']).filter(|word| !word.is_empty());
    let entries = words.map(|word| parse_entry(word, Origin::CommandLine));
    let entries = entries.collect::<Result<Vec<_>, _>>()?;
    if entries.is_empty() { Err(HostError::Empty) } else { Ok(entries) }
}

fn parse_entry(word: &str, origin: Origin) -> Result<Entry, HostError> {
    let unreadable = || HostError::Unreadable { origin, word: word.to_owned() };
    let (name, slots) = match word.split_once(':').filter(|_| !THIS_HOST.contains(&word)) {
        Some((name, number)) => (name, Some(number.parse().map_err(|_| unreadable())?)),
        None => (word, None),
    };
    Ok(Entry { origin, name: name.to_owned(), slots, max_slots: None })
}

/// Those of `hosts` that `entries` name, in the order of their first mention. `here` is this host.
pub fn select(
    hosts: &[Host],
    entries: &[Entry],
    bare: Bare,
    here: &str,
) -> Result<Vec<Host>, HostError> {
    let mut mentions: Vec<(&Host, Vec<&Entry>)> = Vec::new();
    for entry in entries {
        let name = if THIS_HOST.contains(&&*entry.name) { here } else { &entry.name };
        let exact = hosts.iter().find(|host| host.name == name);
        let Some(host) = exact.or_else(|| hosts.iter().find(|host| host.is_called(name))) else {
            let allotted = hostlist::compress(hosts.iter().map(|host| host.name.as_str()));
            let (origin, name) = (entry.origin, entry.name.clone());
            return Err(HostError::NotAllotted { origin, name, allotted });
        };
        match mentions.iter_mut().find(|(named, _)| named.name == host.name) {
            Some((_, earlier)) => earlier.push(entry),
            None => mentions.push((host, vec![entry])),
        }
    }
    let chosen = mentions.into_iter().map(|(host, entries)| {
        let max_slots = entries.iter().filter_map(|entry| entry.max_slots).max();
        let slots = match entries[..] {
            [Entry { slots: None, .. }] if bare == Bare::AllItsSlots => host.slots,
            _ => entries.iter().map(|entry| entry.slots.unwrap_or(1)).fold(0, u32::saturating_add),
        };
        Host { slots: slots.min(max_slots.unwrap_or(u32::MAX)), max_slots, ..host.clone() }
    });
    Ok(chosen.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(file: &[u8], bare: Bare) -> Result<String, String> {
        let hosts = ["n1", "n2", "n3.lab"].map(|name| Host::flat(name, 8, 8));
        let entries = parse_file(file, &mut Notices::default());
        let chosen = entries.and_then(|entries| select(&hosts, &entries, bare, "n2"));
        let shown = |host: &Host| format!("{}:{}", host.name, host.slots);
        let chosen = chosen.map_err(|error| error.to_string())?;
        Ok(chosen.iter().map(shown).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn every_way_to_write_and_save_a_file_gives_the_same_slots() {
        let files: [&[u8]; 10] = [
            b"n2 slots=2\nn1 slots=3\n",
            b"n2:2\nn1:3",
            b"n2\nn1\nn2\nn1\nn1\n",
            b"\xef\xbb\xbfn2\tslots=2\r\nn1\tslots = 3\r\n\r\n",
            b"n2:2\rn1:3\r",
            b"# n\xe6uds d'\xe9t\xe9\n  n2 cpu=2 # two\n\nn1 slots=2\nn1\n",
            "n2\u{a0}slots=2\nN1.example.org Slots=3\n".as_bytes(),
            b"localhost:2\nn1 slots=9 max_slots=3\n",
            b"n2 n2 n1 n1 n1\n",
            b"127.0.0.1\nn2\nn1 max-slots=3\n",
        ];
        for file in files {
            let shown = String::from_utf8_lossy(file);
            assert_eq!(chosen(file, Bare::AllItsSlots).as_deref(), Ok("n2:2 n1:3"), "{shown}");
        }
    }

    #[test]
    fn a_host_named_once_stands_for_one_slot_or_for_all() {
        assert_eq!(chosen(b"n1\nn3\n", Bare::AllItsSlots).unwrap(), "n1:8 n3.lab:8");
        assert_eq!(chosen(b"n1\nn3\n", Bare::OneSlot).unwrap(), "n1:1 n3.lab:1");
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (file, said) in [
            (&b"n1\nn4\n"[..], "line 2: the host 'n4' is not among n[1-2],n3.lab"),
            (b"n3.other", "line 1: the host 'n3.other'"),
            (b"n1\nn2 slot=2", "line 2: 'slot=2' is not"),
            (b"n1\nslots=2", "line 2: 'slots=2' is not"),
            (b"n1:two", "line 1: 'n1:two' is not"),
            (b"n1 slots=-1", "'slots=-1' is not"),
            (b"n\x1b[2J", "'n\\u{1b}[2J'"),
            (b"# nothing\n", "names no host"),
            (b"\xff\xfen\x001\x00", "UTF-16"),
        ] {
            let error = chosen(file, Bare::OneSlot).unwrap_err();
            assert!(error.contains(said), "{error}");
        }
    }
}
