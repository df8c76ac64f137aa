//! One rank of a random program. All ranks make the same calls, so collectives and messages meet.

use std::collections::BTreeSet;

use fastrand::Rng;
use wasq_fuzz::Notes;
use wasq_mpi::abi::{self, Kind};

use crate::arguments::{Arguments, SLOT_BYTES, kind_of};
use crate::prototypes::{HEADERS, PROTOTYPES, Prototype};
use crate::puppet::Puppet;

const CALLS: usize = 150;
const SLOTS: i32 = 4096;
const CALLBACKS_SLOTS: i32 = SLOTS + 16 * SLOT_BYTES;

/// What the functions of each header work on. Each of these is left out at random.
const OPENINGS: [&str; HEADERS.len()] = [
    "Op_create Type_vector Type_create_struct Comm_split Intercomm_create",
    "Comm_group Comm_create_keyval Comm_dup Comm_set_attr Intercomm_create",
    "Type_create_keyval Type_indexed Type_set_attr",
    "Info_create Info_set Comm_create_errhandler Add_error_class",
    "Type_vector File_open File_open File_write",
    "Buffer_attach Type_vector Intercomm_create Send_init Start Mprobe",
    "Graph_create Dist_graph_create_adjacent Cart_create",
    "Comm_group Win_create_keyval Win_create_dynamic Win_create Win_set_attr Win_post \
     Win_start Win_complete Win_lock_all",
];
/// These are for the end.
const ENDINGS: [&str; 2] = ["MPI_Finalize", "MPI_Abort"];
/// What can pull an object away from under the call that is using it.
const UPSETTING: [&str; 5] = ["_free", "_delete", "_close", "MPI_Test", "MPI_Finalize"];

pub struct Program {
    pub puppet: Puppet,
    pub arguments: Arguments,
    pub notes: Notes,
    pub succeeded: BTreeSet<&'static str>,
}

impl Program {
    /// `script` is the same on every rank.
    pub fn run(&mut self, script: &mut Rng) -> wasmtime::Result<()> {
        for comm in [abi::COMM_WORLD, abi::COMM_SELF] {
            self.puppet.attempt("MPI_Comm_set_errhandler", &[comm, abi::ERRORS_RETURN])?;
        }
        let (subject, wildness) = (script.usize(..HEADERS.len()), self.arguments.wildness);
        self.arguments.wildness = 0;
        for name in OPENINGS[subject].split(' ') {
            if script.u8(..4) > 0 {
                self.step(Prototype::named(&format!("MPI_{name}")), script.u64(..))?;
            }
        }
        self.arguments.wildness = wildness;

        let all: Vec<_> = PROTOTYPES.iter().filter(|it| !ENDINGS.contains(&it.name)).collect();
        let near: Vec<_> = all.iter().copied().filter(|it| it.header == subject).collect();
        let is_upsetting = |it: &&Prototype| UPSETTING.iter().any(|part| it.name.contains(part));
        let upsetting: Vec<_> = PROTOTYPES.iter().filter(is_upsetting).collect();
        for _ in 0..CALLS {
            let seed = script.u64(..);
            let inner = if script.bool() { &upsetting } else { &all };
            let inner = script.choice(inner).unwrap();
            let values = self.arguments.choose(inner, seed, CALLBACKS_SLOTS, &mut self.puppet);
            self.puppet.call_in_callback(inner.name, &values);
            let function = if script.u8(..4) > 0 { &near } else { &all };
            self.step(script.choice(function).unwrap(), seed)?;
        }
        let ending = Prototype::named(ENDINGS[usize::from(script.u8(..20) == 0)]);
        self.step(ending, script.u64(..))?;
        self.step(script.choice(&all).unwrap(), script.u64(..))
    }

    /// Starts the other end of a message first, or most programs would soon be in a deadlock.
    fn step(&mut self, function: &'static Prototype, seed: u64) -> wasmtime::Result<()> {
        match (function.has("source"), function.has("dest")) {
            (true, false) => self.call(Prototype::named("MPI_Isend"), seed)?,
            (false, true) => self.call(Prototype::named("MPI_Irecv"), seed)?,
            _ => {}
        }
        self.call(function, seed)
    }

    fn call(&mut self, function: &'static Prototype, seed: u64) -> wasmtime::Result<()> {
        let values = self.arguments.choose(function, seed, SLOTS, &mut self.puppet);
        let slots = (function.parameters.iter().zip((0..).map(|at| SLOTS + at * SLOT_BYTES)))
            .filter(|(parameter, _)| parameter.is_pointer && parameter.ty != "void");
        let before: Vec<_> = slots.map(|(it, at)| (it, at, self.puppet.read(at, 3))).collect();
        let pointed_to: Vec<_> = before.iter().map(|(.., words)| words).collect();
        let (rank, name) = (self.arguments.rank, function.name);
        self.notes.add(format!("rank {rank}: {name} {values:x?} {pointed_to:x?}"));

        let mut values = values.into_iter();
        let result = self.puppet.call(name, || values.next().unwrap())?;
        assert_eq!(values.len(), 0, "{name} takes fewer arguments than its header says");
        if result.i32().is_some_and(|code| code != abi::SUCCESS) {
            return Ok(());
        }
        self.succeeded.insert(name);
        for (parameter, slot, old) in before {
            let Some((kind, _)) = kind_of(parameter) else { continue };
            for (old, new) in old.into_iter().zip(self.puppet.read(slot, 3)) {
                self.note_change(kind, old, new, seed)?;
            }
        }
        Ok(())
    }

    /// Keeps track of the handles that a call makes and frees, and makes a new object fit for use.
    fn note_change(&mut self, kind: Kind, old: i32, new: i32, seed: u64) -> wasmtime::Result<()> {
        let Arguments { live, stale, .. } = &mut self.arguments;
        if new == 0 && old != 0 {
            live.retain(|&handle| handle != old);
            stale.push(old);
        } else if new != old && new >> 24 == kind as i32 && !live.contains(&new) {
            live.push(new);
            match kind {
                Kind::Win => {
                    self.puppet.attempt("MPI_Win_set_errhandler", &[new, abi::ERRORS_RETURN])?;
                }
                Kind::Datatype if !seed.is_multiple_of(8) => {
                    self.puppet.write(SLOTS - 4, &[new]);
                    self.puppet.attempt("MPI_Type_commit", &[SLOTS - 4])?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
