//! Valid options and machine files, changed by the fuzzer and taken as far as the ranks' places.

use wasq_dialects::common::Notices;
use wasq_fuzz::{Fuzzer, accepted, assert_plain};
use wasq_task::Topology;

use super::hosts::{self, Bare, Entry, Host};
use super::mapping;
use super::options::{OPTIONS, Wishes};
use super::policy::Policy;

fn place(entries: &[Entry], policy: &Policy) -> Option<()> {
    let topology = Topology { sockets: 2, cores_per_socket: 2, threads_per_core: 2 };
    let mut hosts = vec![Host { topology, ..Host::flat("a", 4, 8) }, Host::flat("b.lab", 2, 2)];
    if !entries.is_empty() {
        hosts = accepted(hosts::select(&hosts, entries, Bare::AllItsSlots, "a"))?;
    }
    let seats = accepted(mapping::map(&hosts, policy))?;
    assert!(!seats.is_empty() && policy.ranks.is_none_or(|ranks| ranks as usize == seats.len()));
    for (index, host) in hosts.iter().enumerate() {
        let own: Vec<_> = seats.iter().filter(|seat| seat.host == index).collect();
        assert!(host.max_slots.is_none_or(|most| own.len() <= most as usize));
        assert!(own.iter().flat_map(|seat| &seat.cores).all(|core| host.cores.contains(core)));
    }
    Some(())
}

#[test]
fn options() {
    let samples = [
        "-np 4 -host a:3,b --map-by socket:PE=2,span --rank-by core:fill ./a",
        "--map-by ppr:2:node:oversubscribe --bind-to core:overload-allowed -x A=1 ./a",
        "-n 9 -npersocket 3 -genv A b --mca btl self -stdin 2 --time 90s ./a",
        "-H localhost,b.lab:2 -bynode -cpus-per-proc 2 --nooversubscribe --timeout 5 ./a",
    ];
    Fuzzer::new(samples)
        .words_in("cli/src/commands/mpirun/options.rs")
        .words_in("cli/src/commands/mpirun/policy.rs")
        .command_line(|words| {
            let (mut wishes, mut notices) = (Wishes::default(), Notices::default());
            accepted(OPTIONS.parse(words, &mut wishes, &mut notices))?;
            assert_plain(&notices.to_string());
            place(&wishes.hosts, &wishes.policy)
        });
}

#[test]
fn machine_files() {
    let samples =
        ["a\na\nb\n", "# hosts\na slots=2 max_slots = 4\r\nb.lab:3 # two\nlocalhost cpu=1\n"];
    Fuzzer::new(samples).file(|file| {
        let entries = accepted(hosts::parse_file(file, &mut Notices::default()))?;
        place(&entries, &Policy { ranks: Some(7), ..Policy::default() });
        place(&entries, &Policy::default())
    });
}
