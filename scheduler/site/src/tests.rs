use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasq_core::{NodeOffer, Preemption, Timestamp};
use wasq_task::Topology;

use crate::{PRACTICE_SITES, Site, SiteError};

const NODES: &str = "[[nodes]]\nnames = 'n[1-2]'\ncores = 4\nmemory = '1G'\n";

fn parse(text: impl AsRef<[u8]>) -> Result<Site, SiteError> {
    Site::parse(text.as_ref(), Path::new("site.toml"))
}

/// In each text, `;` ends a line, `NODES` stands for two nodes, and `>` marks the line at fault.
fn assert_refused(cases: &[(&str, &str)]) {
    for (marked, wanted_cause) in cases {
        let marked = marked.replace("NODES; ", NODES).replace("; ", "\n");
        let wanted_line = marked.lines().position(|line| line.starts_with('>')).unwrap() + 1;
        let text = format!("\n{marked}").replace("\n>", "\n");
        match parse(&text[1..]) {
            Err(SiteError::Invalid { line, cause, .. }) => assert!(
                line == wanted_line && cause.contains(wanted_cause),
                "{marked}\ngave line {line}: {cause}"
            ),
            other => panic!("{marked}\ngave {other:?}"),
        }
    }
}

#[test]
fn mistakes_of_form_are_named_with_their_line() {
    assert_refused(&[
        ("[local_node]; >corse = 2", "unknown key `corse`; did you mean `cores`?"),
        ("[backfill]; >xyz = 2", "expected one of: depth, shortest_first, horizon"),
        ("[backfill]; >default_queue = 'a'", "must come before the first [section]"),
        ("name = 'a'; >[[queue]]; name = 'a'", "did you mean `queues`?"),
        ("name = 'a'; >[queues]; name = 'a'", "[[queues]], with double brackets"),
        ("name = 'a'; >[[backfill]]", "expected one table, such as [backfill]"),
        ("name = 'a'; >name = 'b'", "duplicate key"),
        ("pbs = 'pro'; >[local_node", "]"),
        (">name = “lab”", "(U+201C) should be a straight quote"),
        ("[local_node]; >cores = -1", "cores: it must be from 0 to"),
        ("[cluster]; >heartbeat = '1ms'", "heartbeat: it must be from 100ms to 10m"),
        ("[local_node]; >cores = '2'", "expected a whole number, not text"),
        ("[local_node]; >memory = '8'", "give a unit"),
        ("[local_node]; >memory = 8", "expected a size such as \"8G\", not a number"),
        ("[local_node]; >name = 'a b'", "'a b' is no name"),
        ("[defaults]; >walltime = '2 weeks'", "walltime: expected a time"),
        ("[priority]; >age = nan", "it must be from 0 to"),
        (">admin_group = 'no-such-group'", "no group named"),
        (">pbs = 'Torque'", "did you mean `torque`?"),
        (">mail_command = 'mail'", "must start with /"),
        (">mail_command = '/bin/mail -r me'", "no shell splits it"),
        ("[[rules]]; >message = \"\\u001b[2J\"", "expected one line"),
        ("[[queues]]; name = 'a'; >users = []", "the list is empty"),
        ("[[queues]]; name = 'a'; users = [; 'ada',; >7,; ]", "expected text"),
        ("[[queues]]; name = 'a'; >[[queues]]; priority = 1", "`name` is missing"),
    ]);
}

#[test]
fn mistakes_about_nodes_are_named_with_their_line() {
    assert_refused(&[
        ("NODES; [[nodes]]; >names = 'n[2-3]'", "node n2 is listed twice"),
        ("[[nodes]]; >names = 'n[2-1]'", "rising range"),
        ("[[nodes]]; >names = 'n[1-10001]'", "at most 10000 nodes"),
        (">[[nodes]]; names = 'n'; memory = '1G'", "give `cores` or"),
        ("NODES; >sockets = 65537", "from 1 to 65536"),
        ("[[nodes]]; names = 'n'; >cores = 6; sockets = 4", "it must be sockets ×"),
        ("NODES; >properties = { Host = 'x' }", "wasq sets the property"),
        ("NODES; devices = { gpu = 1 }; >properties = { gpu = true }", "wasq sets the property"),
        ("NODES; >properties = { ip = '10.0.0.[1-3]' }", "ip: it has 3 values, for 2 nodes"),
        ("NODES; [nodes.properties]; a = 1; >A = 2", "given twice"),
        ("NODES; >[local_node]", "keep one of the two"),
        ("name = 'a'; >[practice]", "needs [[nodes]]"),
        ("NODES; [practice]; >shortest = '1h'", "longer than `longest`"),
        ("[local_node.devices.gpu]; files = ['/dev/a',; >'/dev/a']", "/dev/a is listed twice"),
        ("NODES; [[queues]]; name = 'a'; >nodes = 'n[2-3]'", "no node n3; there are n[1-2]"),
        ("NODES; [[queues]]; name = 'a'; >where = 'hots = n1'", "did you mean `host`?"),
        ("NODES; [[queues]]; name = 'a'; >where = 'cores > 4'", "no node satisfies it"),
        ("NODES; [[queues]]; name = 'a'; nodes = 'n1'; >where = 'host = n2'", "none of the listed"),
        ("[[queues]]; name = 'a'; >where = 'cores >'", "expected a value at the end"),
    ]);
}

#[test]
fn mistakes_of_policy_are_named_with_their_line() {
    let a_and_b = "[[queues]]; name = 'a'; [[queues]]; name = 'b'; limits = { walltime = '1h' }; ";
    let shadowed = format!("{a_and_b}[[queues]]; name = 'c'; >routes = ['a', 'b']");
    let routed = format!("{a_and_b}[[queues]]; name = 'c'; routes = ['b', 'a']; ");
    let held = "[[reservations]]; name = 'a'; start = 2030-01-01 10:00:00; ";
    assert_refused(&[
        ("[[queues]]; name = 'a'; [[queues]]; >name = 'a'", "already a queue a"),
        (">default_queue = 'shrot'; [[queues]]; name = 'short'", "did you mean `short`?"),
        ("[[queues]]; name = 'a'; >routes = ['long']", "unknown queue `long`"),
        ("[[queues]]; name='a'; >routes='b'; [[queues]]; name='b'; routes='a'", "a -> b -> a"),
        (&shadowed, "no job would reach b"),
        (&format!("{routed}>priority = 1"), "runs no job"),
        (&format!("{routed}[[quotas]]; jobs = 1; >queues = 'c'"), "those that run them: b, a"),
        ("[[queues]]; name = 'a'; >preemption = 'kill'", "no queue has a higher priority"),
        ("[[queues]]; name='a'; [queues.limits]; cores=4; >cores_per_job=8", "since `cores` is 4"),
        ("[[queues]]; name='a'; limits.walltime='1h'; >defaults.walltime='2h'", "limit of 1h"),
        ("NODES; [[queues]]; name='a'; defaults.whole_node=true; >limits.cores=2", "whole node"),
        ("name = 'a'; >[[quotas]]; per = 'user'", "it limits nothing"),
        ("name = 'a'; >[[rules]]; type = 'x'", "neither changes nor says"),
        ("[[rules]]; >refuse = true", "add a `message`"),
        ("[[rules]]; refuse = true; >set_project = 'x'", "this is lost"),
        ("[[rules]]; >when = 'walltim > 5'", "did you mean `walltime`?"),
        ("[[rules]]; >when = 'group = staff'", "write `group.NAME`"),
        ("[[rules]]; >when = 'walltime > 4x'", "with a time such as 4h, or a number of seconds"),
        ("[[rules]]; >when = 'NOT cores IN (1, 2k)'", "`cores` with a number, not with '2k'"),
        ("[[rules]]; >set_queue = 'x'", "unknown queue"),
        ("[priority]; >shares = { ada = 2 }", "while `fair_share` is 0"),
        ("[backfill]; depth = 0; >shortest_first = true", "none is tried"),
        (&format!("{held}>end = 2030-01-01 09:00:00"), "must come after"),
        (&format!("{held}>end = 'Monday'"), "expected a date and time"),
        (
            &format!(
                "{held}duration='2h'; [[reservations]]; name='b'; >start=2030-01-01 11:00:00; duration='1h'"
            ),
            "reservation a has some of its nodes",
        ),
    ]);
}

#[test]
fn an_empty_file_is_no_file() {
    assert_eq!(parse("").unwrap(), Site::default());
}

#[test]
fn every_key_reaches_the_site() {
    let site = parse(
        "admin_group = 'root'\nkeep_ended = '1m'\nmail_command = ['/bin/mail', '-r', 'me']
        [[nodes]]
        names = ['a', 'n[8-9]']\ncores = 8\nsockets = 2\nthreads_per_core = 2\nmemory = '1G'
        properties = { ip = '10.0.0.[1-3]', Rack = [1, 1.5, 'x'], fast = false }
        devices = { gpu = { count = 2, model = 'k80' } }
        [defaults]\nwalltime = '3h'\nmemory_per_core = '5M'
        [[queues]]\nname = 'low'\npreemption = 'suspend'\nlimits = { walltime = '1h' }
        [[queues]]\nname = 'default'\npriority = 1\nwhere = 'gpu_model = k80'\ngroups = 'staff'
        [priority]\nsize = -0.5\nfair_share = 1_000\nshares = { ada = 2 }
        [backfill]\ndepth = 'all'
        [[reservations]]\nname = 'r'\nstart = 1970-01-01T02:00:00+01:00\nduration = '1h'",
    )
    .unwrap();
    assert_eq!((site.admin_group, site.keep_ended), (Some(0), Duration::from_secs(60)));
    assert_eq!(site.mail_command.unwrap(), ["/bin/mail", "-r", "me"]);
    let node = &site.nodes[1];
    let layout = Topology { sockets: 2, cores_per_socket: 2, threads_per_core: 2 };
    assert_eq!((&*node.name, node.topology, node.devices["gpu"].count), ("n8", layout, 2));
    assert_eq!(Vec::from_iter(node.properties.values()), ["NO", "10.0.0.2", "1.5"]);

    let policy = site.policy;
    let hours =
        Vec::from_iter(policy.queues.iter().map(|it| it.defaults.walltime.as_secs() / 3600));
    assert_eq!((hours, &*policy.default_queue), (vec![1, 3], "default"));
    let low = &policy.queues[0];
    assert_eq!((low.preemption, low.defaults.memory_per_core), (Preemption::Suspend, 5 << 20));
    assert_eq!(policy.queues[1].access.groups, ["staff"]);
    let weights = &policy.priority;
    assert_eq!((weights.size, weights.fair_share, weights.shares["ada"]), (-0.5, 1000.0, 2.0));
    assert_eq!(policy.backfill.depth, u32::MAX);
    let held = &policy.reservations[0];
    assert_eq!([held.start, held.end], [3600, 7200].map(Timestamp::from_secs));
}

#[test]
fn the_local_node_is_capped_and_a_job_gets_only_its_own_device_files() {
    let text = "[local_node]\nname = 'lab'\ncores = 4\nmemory = '1G'\nproperties = { room = 7 }
        [local_node.devices.gpu]\nfiles = ['/dev/0', ['/dev/1', '/dev/1b']]\ncommon_files = '/dev/c'";
    let node = parse(text).unwrap().local_node;
    let layout = Topology { sockets: 2, cores_per_socket: 4, threads_per_core: 2 };
    let offer = node.cap(NodeOffer::new("host", layout, 2 << 30));
    assert_eq!(offer.topology, Topology { sockets: 1, cores_per_socket: 2, threads_per_core: 2 });
    assert_eq!((&*offer.name, offer.memory_bytes), ("lab", 1 << 30));
    assert_eq!((&*offer.properties["room"], offer.devices["gpu"].count), ("7", 2));

    let paths = |names: &[&str]| Vec::from_iter(names.iter().map(|it| Path::new("/dev").join(it)));
    let files = |numbers| node.device_files(&BTreeMap::from([("gpu".to_owned(), numbers)]));
    assert_eq!(files(vec![1]), (paths(&["1", "1b", "c"]), paths(&["0"])));
    assert_eq!(files(vec![]), (vec![], paths(&["0", "1", "1b", "c"])));
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let (_, clean) = PRACTICE_SITES[3];
    let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes);
    for saved in [
        [b"\xef\xbb\xbf# caf\xe9\r\n", clean.trim_end().replace('\n', "\r\n").as_bytes()].concat(),
        clean.replace('\n', "\r").replace(" = ", "\t=\t").into_bytes(),
        utf16.collect(),
    ] {
        assert_eq!(parse(saved).unwrap(), parse(clean).unwrap());
    }
}

#[test]
fn a_practice_site_is_a_name_or_a_file_with_nodes() {
    for ((name, _), nodes) in PRACTICE_SITES.into_iter().zip([4, 28, 98, 111, 16]) {
        let site = Site::practice(name).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!((site.name.as_deref(), site.nodes.len()), (Some(name), nodes));
    }
    let folder = tempfile::tempdir().unwrap();
    let path: PathBuf = folder.path().join("own.toml");
    assert!(Site::practice(&path).unwrap_err().to_string().contains("sites are: oar-lab, "));
    std::fs::write(&path, "").unwrap();
    assert!(matches!(Site::practice(&path), Err(SiteError::NoVirtualNodes { .. })));
    std::fs::write(&path, NODES).unwrap();
    assert_eq!(Site::practice(&path).unwrap().path.as_ref(), Some(&path));
    std::fs::write(&path, vec![b'\n'; (1 << 20) + 1]).unwrap();
    assert!(Site::read(&path).unwrap_err().to_string().ends_with("over the limit of 1 MiB"));
}

#[test]
fn a_damaged_file_is_read_or_refused_at_one_of_its_lines() {
    let values = ["0", "-1", "''", "[]", "{}", "[[]]", "1e99", "'[1'", "true", "99999999999"];
    let mut random = fastrand::Rng::with_seed(5);
    let mut refused = 0;
    for _ in 0..400 {
        let (_, text) = PRACTICE_SITES[[0, 3, 4][random.usize(..3)]];
        let settings = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut lines: Vec<_> = settings.map(String::from).collect();
        let (one, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
        match lines[one].split_once('=').filter(|_| random.bool()) {
            Some((key, _)) => lines[one] = format!("{key}= {}", values[random.usize(..10)]),
            None => lines.swap(one, other),
        }
        if let Err(error) = parse(lines.join("\n")) {
            assert!(matches!(error, SiteError::Invalid { line, .. } if line <= lines.len()));
            refused += 1;
        }
    }
    assert!((100..400).contains(&refused), "{refused}");
}

#[test]
fn a_rule_reads_times_and_sizes_in_the_units_of_its_facts() {
    let when = |text: &str| {
        let site = parse(format!("[[rules]]\nmessage = 'm'\nwhen = \"{text}\"")).unwrap();
        site.policy.rules[0].when.clone().unwrap()
    };
    assert_eq!(
        when("walltime BETWEEN 1h30m AND '04:00:00' OR NOT memory > 4G OR name = 4h"),
        "walltime BETWEEN 5400 AND 14400 OR NOT memory > 4096 OR name = 4h".parse().unwrap()
    );
}

#[test]
fn the_cluster_table_sets_what_it_names_and_leaves_the_rest() {
    let site =
        parse("[cluster]\nlost_after = '9s'\nship_limit = '3M'\nencrypt_mpi = true").unwrap();
    assert_eq!(site.policy.lost_after, Duration::from_secs(9));
    assert_eq!((site.cluster.ship_limit_bytes, site.cluster.encrypt_mpi), (3 << 20, true));
    assert_eq!(site.cluster.heartbeat, Site::default().cluster.heartbeat);
}
