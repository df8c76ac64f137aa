use std::time::Duration;

use wasq_core::{Alternative, Chunk, Filter, Group, Memory, Per, Shape, Spread};

use super::{job, refused, submit};

const GIB: u64 = 1 << 30;

fn asked(list: &str) -> Alternative {
    job(&format!("-l {list}")).request.resources.alternatives.remove(0)
}

fn group(list: &str) -> Group {
    let mut groups = asked(list).groups;
    assert_eq!(groups.len(), 1, "{list}");
    groups.remove(0)
}

fn filter(text: &str) -> Option<Filter> {
    Some(text.parse().unwrap())
}

#[test]
fn single_cores_lie_anywhere_and_larger_pieces_on_distinct_nodes() {
    let spread = |count, cores, spread| Shape::Chunks { count, each: Chunk::Cores(cores), spread };
    for (list, shape) in [
        ("nodes=8", Shape::anywhere(8, 1)),
        ("nodes=8:ppn=1", Shape::anywhere(8, 1)),
        ("nodes=20:ppn=2", Shape::nodes_with(20, 2)),
        ("nodes=8 -W x=nmatchpolicy:exactnode", Shape::nodes_with(8, 1)),
        ("nodes=8,place=scatter", Shape::nodes_with(8, 1)),
        ("procs=220", Shape::anywhere(220, 1)),
        ("procs=8,tpn=2", spread(8, 1, Spread { max_per_node: Some(2), ..Spread::default() })),
        ("ncpus=4", Shape::anywhere(1, 4)),
        ("select=3", Shape::anywhere(3, 1)),
        ("select=ncpus=2", Shape::anywhere(1, 2)),
        ("select=2:ncpus=4", Shape::anywhere(2, 4)),
        ("select=2:ncpus=4 -l place=scatter", Shape::nodes_with(2, 4)),
        (
            "select=2:ncpus=4,place=pack",
            spread(2, 4, Spread { max_nodes: Some(1), ..Spread::default() }),
        ),
        ("mem=2gb", Shape::anywhere(1, 1)),
    ] {
        assert_eq!(group(list).shape, shape, "{list}");
    }
    assert_eq!(job("-l walltime=10").request.resources.alternatives, []);
    assert!(group("nodes=2:ppn=4 -n").exclusive && group("select=1,place=free:excl").exclusive);
    assert_eq!(group("select=4,place=group=switch").within.unwrap().property, "switch");
}

#[test]
fn the_parts_of_a_sum_share_no_node_and_divide_the_memory() {
    let sum = asked("nodes=3:ppn=8+1:ppn=6,mem=30gb");
    let shapes: Vec<_> =
        sum.groups.iter().map(|group| (group.shape, group.memory.unwrap())).collect();
    let expected = [
        (Shape::nodes_with(3, 8), Memory::Total(24 * GIB)),
        (Shape::nodes_with(1, 6), Memory::Total(6 * GIB)),
    ];
    assert_eq!((shapes.as_slice(), sum.apart), (&expected[..], true));
    assert!(!asked("select=1:ncpus=2+2:ncpus=4").apart);
    let packed = group("select=1:ncpus=2:mem=1gb+2:ncpus=4:mem=2gb,place=pack");
    assert!(matches!(packed.shape, Shape::Chunks { count: 1, each: Chunk::Cores(10), .. }));
    assert_eq!(packed.memory, Some(Memory::PerChunk(5 * GIB)));
}

#[test]
fn a_word_is_a_host_if_the_site_has_it_and_else_a_property() {
    assert_eq!(group("nodes=n1:ppn=2").filter, filter("host = 'n1'"));
    assert_eq!(group("nodes=bigmem:ppn=2").filter, filter("bigmem"));
    assert_eq!(group("nodes=1:ppn=20:K40c:ib").filter, filter("k40c AND ib"));
    assert_eq!(group("nodes=n1:ppn=2+n1:ppn=3").shape, Shape::nodes_with(1, 5));
    assert_eq!(asked("nodes=n1+n2").groups[1].filter, filter("host = 'n2'"));
    let select = "select=1:interconnect=fdr:ssd=true:gpu_model=any:host=n2";
    assert_eq!(group(select).filter, filter("interconnect = 'fdr' AND ssd AND host = 'n2'"));
    assert_eq!(job("-l 'feature=a:b|c'").request.resources.filter, filter("a AND b OR c"));
}

#[test]
fn gpus_are_for_each_node_or_chunk() {
    for (list, count, per) in [
        ("nodes=2:ppn=9:gpus=2:exclusive_process", 2, Per::Node),
        ("nodes=2:gpus=1", 1, Per::Chunk),
        ("select=2:ncpus=2:ngpus=3", 3, Per::Chunk),
        ("ncpus=4,ngpus=1", 1, Per::Node),
    ] {
        let group = group(list);
        assert_eq!(
            (group.devices[0].count, group.devices[0].per, group.filter),
            (count, per, None),
            "{list}"
        );
    }
}

#[test]
fn sizes_and_times_take_every_spelling() {
    for text in ["2gb", "2GB", "2G", "2048mb", "2097152kB", "2147483648", "2147483648B", "256mw"] {
        assert_eq!(group(&format!("mem={text}")).memory, Some(Memory::Total(2 * GIB)), "{text}");
    }
    for (list, memory) in [
        ("nodes=4,pmem=1.5gb", Memory::PerCore(3 * GIB / 2)),
        ("nodes=4,pmem=1gb,mem=2gb", Memory::PerCore(GIB)),
        ("nodes=4,pmem=1gb,mem=8gb", Memory::Total(8 * GIB)),
        ("nodes=4,vmem=9gb,mem=8gb", Memory::Total(8 * GIB)),
        ("pvmem=3gb", Memory::PerCore(3 * GIB)),
        ("select=2:mem=1908MB", Memory::PerChunk(1908 << 20)),
    ] {
        assert_eq!(group(list).memory, Some(memory), "{list}");
    }
    for (text, seconds) in [
        ("30", 30),
        ("2:30", 150),
        ("900:00:00", 3_240_000),
        ("3:00:00:01", 259_201),
        ("90:00.5", 5400),
    ] {
        let walltime = job(&format!("-l walltime={text}")).request.limits.walltime;
        assert_eq!(walltime, Some(Duration::from_secs(seconds)), "{text}");
    }
}

#[test]
fn each_mistake_is_named() {
    let long = format!("nodes=1{}", ":p".repeat(3000));
    let many = format!("nodes=1{}", "+1".repeat(64));
    for (list, cause) in [
        ("nodes=2,ncpus=4", "nodes and ncpus both say"),
        ("nodes=2,select=1", "nodes and select both say"),
        ("nodes=0", "'0' is not a whole number"),
        ("nodes=-1", "'-1' is not a whole number"),
        ("nodes=99999999999", "is not a whole number"),
        ("nodes=2:ppn", "ppn needs a number"),
        ("nodes=2:ppn=", "expected a value"),
        ("nodes=2:pnn=4", "'pnn' is neither"),
        ("nodes=2+", "expected a name or a number"),
        ("nodes", "nodes needs a value"),
        ("select=2:ppn=4", "it is called ncpus"),
        ("select=1:mem=1gb,mem=2gb", "both inside select and beside it"),
        ("select=1:mpiprocs=0", "node file would be empty"),
        ("place=everywhere", "'everywhere' is none of"),
        ("tpn=2", "tpn goes with procs"),
        ("mem=4096", "a bare number is bytes"),
        ("mem=2xb", "not a size"),
        ("mem=99999999999tb", "at most"),
        ("walltime=1h", "not a time"),
        ("walltime=0:00:00", "at least one second"),
        (&long, "longer than 4000 bytes"),
        (&many, "more than 64 parts"),
    ] {
        refused(&format!("-l {list}"), "", 2, cause);
        refused(&format!("-l {list}"), "", 2, "[qsub: illegal -l value]");
    }
    refused(
        "-l waltime=10",
        "",
        189,
        "(Unknown resource type MSG=there is no resource 'waltime'; did you mean walltime?)",
    );
    refused("-l nodes=1,ppn=4", "", 189, "as in nodes=2:ppn=4");
}

#[test]
fn a_resource_with_no_effect_is_warned_about() {
    for list in ["cput=10:00:00", "file=100gb", "qos=debugging", "partition=gpu", "pvmem=2gb"] {
        let (_, warnings) = submit(&format!("-l {list}"), "").unwrap();
        assert!(warnings.contains(list.split('=').next().unwrap()), "{list}: {warnings}");
    }
}
