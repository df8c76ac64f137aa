//! A pool against a pretend site, on a pretend clock.

use wasq_protocol::pilot::BatchSystem;

use super::*;
use crate::JobState;
use crate::spec::tests::sample;

struct Job {
    serial: Serial,
    state: JobState,
    sight: Sight,
    may_join: bool,
}

/// Its pool has at most 3 pilots.
struct Rig {
    pool: Pool,
    now: Timestamp,
    wanted: u32,
    /// Every job that the site has accepted. An id is a place here.
    jobs: Vec<Job>,
    is_down: bool,
    epitaph: Epitaph,
    /// The second of each try at submitting.
    tries: Vec<u64>,
    questions: u32,
}

impl Rig {
    fn wanting(wanted: u32) -> Self {
        let (pool, epitaph) = (Pool::new(sample(BatchSystem::Slurm)), Epitaph::Orderly);
        let (now, jobs, is_down, tries, questions) = Default::default();
        Self { pool, now, wanted, jobs, is_down, epitaph, tries, questions }
    }

    fn pass(&mut self, seconds: u32) {
        for _ in 0..seconds {
            let steps = std::iter::from_fn(|| self.step()).take(100).count();
            assert!(steps < 100, "the pool does not come to rest");
            assert!(self.live() <= 3, "the cap is passed");
            self.now = self.now + Duration::from_secs(1);
        }
    }

    fn step(&mut self) -> Option<()> {
        let (now, jobs) = (self.now, &mut self.jobs);
        let sight = |serial| jobs.iter().find(|job| job.serial == serial).map(|job| job.sight);
        self.pool.observe(now, self.wanted, |serial| sight(serial).unwrap_or(Sight::Absent));
        let answers = if self.is_down { Err(String::from("the site is down")) } else { Ok(()) };
        match self.pool.next_step(now)? {
            Step::Submit => {
                assert!(self.wanted > 0 && !self.pool.paused);
                self.tries.push(now.0 / 1_000_000);
                let (serial, _) = self.pool.begin(now, |_| false);
                let id = answers.map(|()| {
                    let (state, sight) = (JobState::Queued(None), Sight::Absent);
                    jobs.push(Job { serial, state, sight, may_join: true });
                    (jobs.len() - 1).to_string()
                });
                self.pool.submitted(now, serial, id);
            }
            Step::Cancel(serial, id) => {
                let job = &mut jobs[id.parse::<usize>().unwrap()];
                assert_eq!(job.sight, Sight::Absent, "a pilot that has joined is cancelled");
                job.may_join = false;
                answers.iter().for_each(|()| job.state = JobState::Ended(None));
                self.pool.cancelled(now, serial);
            }
            Step::List(ids) => {
                self.questions += 1;
                let row =
                    |id: String| (id.clone(), jobs[id.parse::<usize>().unwrap()].state.clone());
                self.pool.listed(now, answers.map(|()| ids.into_iter().map(row).collect()));
            }
            Step::Clear(serial) => {
                assert!(matches!(sight(serial), None | Some(Sight::Absent | Sight::Away)));
                self.pool.cleared(now, serial, &self.epitaph);
            }
        }
        Some(())
    }

    fn live(&self) -> usize {
        self.jobs.iter().filter(|job| !matches!(job.state, JobState::Ended(_))).count()
    }

    fn start(&mut self, job: usize, sight: Sight) {
        (self.jobs[job].state, self.jobs[job].sight) = (JobState::Running, sight);
    }

    fn end(&mut self, job: usize) {
        let job = &mut self.jobs[job];
        job.state = JobState::Ended(Some("FAILED".into()));
        job.sight = if job.sight == Sight::Absent { Sight::Absent } else { Sight::Away };
    }

    fn restart(&mut self) {
        self.pool = wasq_task::codec::decode(&wasq_task::codec::encode(&self.pool)).unwrap();
        self.pool.restart(self.now);
    }

    fn view(&self) -> PoolView {
        self.pool.view(self.now)
    }
}

#[test]
fn pilots_follow_the_demand_up_to_the_cap_and_the_youngest_is_cancelled_first() {
    let mut rig = Rig::wanting(0);
    rig.pass(100);
    assert_eq!((rig.tries.len(), rig.questions), (0, 0));
    rig.wanted = 2;
    rig.pass(100);
    assert_eq!(rig.live(), 2);
    rig.wanted = 50;
    rig.pass(100);
    assert_eq!(rig.live(), 3);

    rig.wanted = 1;
    rig.pass(20);
    assert_eq!(rig.live(), 3, "a short lull costs no place in the queue");
    rig.pass(20);
    assert_eq!((rig.live(), rig.jobs[0].may_join), (1, true));
    rig.wanted = 2;
    rig.pass(1);
    let names: Vec<_> = rig.view().pilots.into_iter().map(|pilot| pilot.node).collect();
    assert_eq!((names, rig.view().failures), (vec!["big-1".into(), "big-2".into()], 0));
}

#[test]
fn a_long_wait_costs_the_site_one_question_a_minute_and_outlasts_a_token() {
    let mut rig = Rig::wanting(3);
    rig.pass(3600);
    assert!((60..70).contains(&rig.questions), "{}", rig.questions);
    rig.now = rig.now + TOKEN_VALIDITY;
    rig.pass(10);
    assert_eq!((rig.jobs.len(), rig.live()), (6, 3));
}

#[test]
fn each_refusal_doubles_the_pause_until_a_pilot_works() {
    let mut rig = Rig::wanting(3);
    rig.is_down = true;
    rig.pass(100);
    rig.restart();
    rig.pass(49);
    assert_eq!(rig.tries, [0, 10, 30, 70]);
    assert_eq!(rig.view().trouble.unwrap(), "the site is down");
    assert_eq!(rig.view().retry_at, Some(Timestamp::from_secs(150)));

    rig.is_down = false;
    rig.pass(100);
    assert_eq!(rig.live(), 1, "one pilot finds out");
    rig.start(0, Sight::Busy);
    rig.pass(1);
    assert_eq!((rig.live(), rig.view().failures, rig.view().trouble), (3, 0, None));
}

#[test]
fn pilots_that_die_together_count_once_and_their_last_words_are_shown() {
    let mut rig = Rig::wanting(3);
    rig.epitaph = Epitaph::Abrupt("no route to host".into());
    rig.pass(1);
    (0..3).for_each(|job| rig.end(job));
    rig.pass(5);
    let PoolView { failures, trouble, pilots, .. } = rig.view();
    assert_eq!((failures, pilots.len()), (1, 0));
    assert_eq!(
        trouble.unwrap(),
        "the site's job 2 ended (FAILED) before it joined: no route to host"
    );
}

#[test]
fn a_pilot_that_the_jobs_cannot_use_is_a_failure_and_one_of_several_that_they_need_is_not() {
    let mut rig = Rig::wanting(1);
    rig.pass(1);
    rig.start(0, Sight::Idle);
    rig.pass(35);
    assert_eq!((rig.live(), rig.view().failures), (1, 1));
    assert!(rig.view().trouble.unwrap().contains("took none of the waiting jobs"));

    let mut rig = Rig::wanting(2);
    rig.pass(1);
    rig.start(0, Sight::Idle);
    rig.wanted = 1;
    rig.pass(100);
    assert_eq!((rig.live(), rig.view().failures), (2, 0));
}

#[test]
fn a_restart_or_a_silent_site_neither_drops_nor_doubles_a_pilot() {
    let mut rig = Rig::wanting(1);
    rig.pass(1);
    rig.start(0, Sight::Busy);
    rig.wanted = 0;
    rig.pass(600);
    rig.restart();
    (rig.jobs[0].sight, rig.wanted, rig.is_down) = (Sight::Away, 1, true);
    rig.pass(30);
    assert_eq!((rig.tries.len(), rig.view().pilots.len()), (1, 1));
    rig.wanted = 0;
    rig.pass(5430);
    assert_eq!(rig.view().pilots, [], "its walltime is over");
}

#[test]
fn whatever_happens_the_cap_holds_and_nothing_is_left_once_the_work_is_done() {
    for seed in 0..200 {
        let (mut rig, mut random) = (Rig::wanting(0), fastrand::Rng::with_seed(seed));
        for _ in 0..150 {
            let live = |job: &usize| !matches!(rig.jobs[*job].state, JobState::Ended(_));
            let job = random.choice(Vec::from_iter((0..rig.jobs.len()).filter(live)));
            match (random.u32(..9), job) {
                (0 | 1, _) => rig.wanted = random.u32(..5),
                (2, _) => rig.is_down = random.u32(..4) == 0,
                (3, _) => rig.pool.set_paused(random.u32(..4) == 0),
                (4, _) => rig.restart(),
                (5, Some(job)) => rig.end(job),
                (_, Some(job)) if rig.jobs[job].may_join => {
                    rig.start(job, random.choice([Sight::Away, Sight::Idle, Sight::Busy]).unwrap());
                }
                _ => {}
            }
            rig.pass(random.u32(1..30));
        }
        (rig.wanted, rig.is_down) = (0, false);
        for job in 0..rig.jobs.len() {
            if rig.jobs[job].state == JobState::Running {
                rig.end(job);
            }
        }
        rig.pass(200);
        assert_eq!((rig.live(), rig.view().pilots), (0, vec![]), "seed {seed}");
    }
}
