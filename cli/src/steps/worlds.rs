//! Starts a step whose tasks are the ranks of one MPI world.

use wasq_supervisor::session::Spawned;
use wasq_supervisor::step::Machines;
use wasq_task::{Environment, OsText};
use wasq_wasm::Place;

use super::programs::Module;
use super::starts::{NotStarted, Starter};
use super::system_launcher::Rank;
use super::wiring::Outlet;
use super::{Cut, Input, Labels, Session, StepEnd, StepTask, Stream, WASQ, handover, open_mpi};

impl Starter<'_> {
    /// One helper on each machine runs the ranks there.
    pub(super) fn wasm_world(
        &mut self,
        module: &Module,
        session: &mut Session,
    ) -> Result<(), NotStarted> {
        let machines = self.machines()?;
        for (here, node) in (0..).zip(&machines.nodes) {
            let is_far = self.door.is_far(Some(node));
            let mut places = Vec::new();
            for (rank, &machine) in machines.machine_of.iter().enumerate() {
                places.push(match machine == here {
                    true => self.place(rank, is_far)?,
                    false => Place::on(&self.node_of(rank)),
                });
            }
            // A helper keeps the lines of its own ranks whole, and this those of several helpers.
            let is_spread = machines.nodes.len() > 1;
            let shared = || Outlet { file: None, label: is_spread.then(String::new) };
            let streams = self.wiring.streams(&Input::Empty, 1, [shared(), shared()], is_far)?;
            let machines = is_spread.then(|| Machines { here, ..machines.clone() });
            let io = handover::of_wasm(streams, module, places, machines, is_far)?;
            let command = self.wasm_command(&["step", "wasm"], 0);
            session.add(self.spawn(Some(node), command, Environment::new(), io)?);
        }
        Ok(())
    }

    fn place(&mut self, rank: usize, is_far: bool) -> Result<Place, NotStarted> {
        let (task, is_labelled) = (&self.plan.tasks[rank], self.plan.label != Labels::None);
        let [stdout, stderr] = [Stream::Output, Stream::Errors].map(|stream| {
            let has_own = is_labelled || task.file_of(stream).is_some();
            let own = || self.wiring.output(stream, self.outlet(rank, stream), is_far);
            has_own.then(own).transpose()
        });
        let stdin = Some(self.wiring.input(&task.input, self.readers(), is_far)?);
        Ok(Place { env: self.env_of(rank), stdin, stdout: stdout?, stderr: stderr? })
    }

    /// The system's launcher runs on the machine of the first rank.
    pub(super) fn native_world(&mut self) -> Result<Spawned, NotStarted> {
        let (plan, Machines { nodes, machine_of, .. }) = (self.plan, self.machines()?);
        if nodes.len() > 1 {
            open_mpi::check_network(self.door.terms())?;
        }
        let mut ranks = Vec::new();
        for (number, task) in plan.tasks.iter().enumerate() {
            // They are emptied here, once, and each rank adds to them.
            for path in [&task.output, &task.errors].into_iter().flatten() {
                self.wiring.file(path)?;
            }
            let (env, command) = (self.env_of(number), Some(self.native_command(number)));
            let labels = [Stream::Output, Stream::Errors].map(|it| plan.label_of(number, it));
            ranks.push(Rank::new(StepTask { env, command, ..task.clone() }, labels, self.door)?);
        }
        let options = plan.launcher_options.iter().map(OsText::from);
        let command = [WASQ, "step", "launcher", "--"].map(OsText::from).into_iter().chain(options);
        let input = if self.readers() > 0 { Input::Shared } else { Input::Empty };
        let node = Some(nodes[0].as_str());
        let streams = self.wiring.streams(&input, 1, Default::default(), self.door.is_far(node))?;
        let hosts: Vec<_> = machine_of.iter().map(|&machine| &nodes[machine as usize]).collect();
        let io = handover::of_each(streams, &(nodes.len() > 1).then_some(hosts), &ranks);
        self.spawn(node, command.collect(), Environment::new(), io)
    }

    fn node_of(&self, rank: usize) -> String {
        self.plan.tasks[rank].node.clone().unwrap_or_else(|| self.first_node())
    }

    fn first_node(&self) -> String {
        let terms = self.door.terms();
        let first = terms.placement.as_ref().and_then(|placement| placement.allotments.first());
        first.map_or(&terms.slots[0].0, |allotment| &allotment.node).clone()
    }

    /// In the order of their lowest ranks. Virtual nodes are all one machine.
    fn machines(&self) -> std::io::Result<Machines> {
        let (mut nodes, mut machine_of) = (Vec::new(), Vec::new());
        for rank in 0..self.plan.tasks.len() {
            let are_real = self.door.terms().part.is_some();
            let node = if are_real { self.node_of(rank) } else { self.first_node() };
            if !nodes.contains(&node) {
                nodes.push(node.clone());
            }
            machine_of.extend((0..).zip(&nodes).find(|(_, name)| **name == node).map(|it| it.0));
        }
        let mut world = [0; 8];
        rustix::rand::getrandom(&mut world, rustix::rand::GetRandomFlags::empty())?;
        Ok(Machines { world: u64::from_ne_bytes(world), nodes, machine_of, here: 0 })
    }
}

/// How a wasm world ended, from how its helpers did. The first speaks for all, unless another failed
/// before it could.
pub(super) fn as_one(StepEnd { tasks, cut }: StepEnd, reports_failure: bool) -> StepEnd {
    let (speaker, cut) = match cut {
        Some(Cut::Failure { task }) => (task, reports_failure.then_some(Cut::Failure { task: 0 })),
        other => (0, other),
    };
    StepEnd { tasks: vec![tasks[speaker]], cut }
}
