//! Finds deadlocks among several machines, as exactly as within one.
//!
//! Each machine tells the first how its ranks stand whenever that has changed. Those reports may be
//! stale, and a message may be on its way, so a deadlock among them is only suspected. The first
//! machine then starts a round: every machine sends a marker down every wire, and reports again once
//! it has had all markers. A rank that stands as before has slept through all that was sent before the
//! round, and a deadlock among such ranks is certain.

use std::collections::BTreeMap;

use super::Cause;
use super::monitor::{Standing, deadlocked};
use crate::fabric::{Link, Message};
use crate::world::Job;

pub(crate) struct Survey {
    /// The latest of each rank. Only the first machine hears of others than its own.
    standings: Vec<Standing>,
    has_news: bool,
    round: u32,
    /// By machine, the last round of which a marker has come; on the first machine, a report.
    heard: BTreeMap<usize, u32>,
    /// During a round on the first machine: what was suspected, less what has changed.
    unchanged: Option<Vec<Standing>>,
}

impl Survey {
    pub fn new(ranks: usize) -> Self {
        let standings = vec![Standing::Acts; ranks];
        Self { standings, has_news: false, round: 0, heard: BTreeMap::new(), unchanged: None }
    }

    pub fn tick(&mut self, job: &Job) {
        if job.ending.has_begun() {
            return;
        }
        self.look_here(job);
        if !self.has_news || self.unchanged.is_some() {
            return;
        }
        self.has_news = false;
        if job.joined().here > 0 {
            self.report(job, None);
        } else if !deadlocked(&self.standings).is_empty() {
            self.unchanged = Some(self.standings.clone());
            self.round = self.round.wrapping_add(1);
            job.joined().tell_all(job, &Message::Marker(self.round));
        }
    }

    pub fn take_marker(&mut self, job: &Job, link: &Link, round: u32) {
        let fabric = job.joined();
        if fabric.here == 0 {
            return;
        }
        self.heard.insert(link.machine, round);
        if link.machine == 0 {
            self.round = round;
            fabric.links[1..].iter().for_each(|link| link.tell(job, &Message::Marker(round)));
        }
        if self.has_heard_all(job) {
            self.look_here(job);
            self.report(job, Some(round));
        }
    }

    /// `None` if they do not fit the job.
    pub fn take_standings(
        &mut self,
        job: &Job,
        link: &Link,
        round: Option<u32>,
        standings: Vec<Standing>,
    ) -> Option<()> {
        let is_sound = standings.iter().all(|standing| standing.is_sound(job.ranks.len()));
        (is_sound && standings.len() == link.ranks.len() && job.joined().here == 0).then_some(())?;
        self.update(&link.ranks, standings);
        self.heard.extend(round.map(|round| (link.machine, round)));
        if self.unchanged.is_some() && self.has_heard_all(job) {
            self.look_here(job);
            let dead = deadlocked(&self.unchanged.take()?);
            if !dead.is_empty() {
                job.stop(Cause::Deadlock(dead));
            }
        }
        Some(())
    }

    fn has_heard_all(&self, job: &Job) -> bool {
        job.joined().links.iter().all(|link| self.heard.get(&link.machine) == Some(&self.round))
    }

    fn look_here(&mut self, job: &Job) {
        let ranks = &job.joined().ranks;
        self.update(ranks, job.monitor.standings(ranks.iter().map(|&rank| job.rank(rank))));
    }

    fn update(&mut self, ranks: &[u16], standings: Vec<Standing>) {
        for (rank, standing) in ranks.iter().map(|&rank| usize::from(rank)).zip(standings) {
            if self.standings[rank] != standing {
                (self.standings[rank], self.has_news) = (standing, true);
                self.unchanged.iter_mut().for_each(|unchanged| unchanged[rank] = Standing::Acts);
            }
        }
    }

    fn report(&self, job: &Job, round: Option<u32>) {
        let fabric = job.joined();
        let own = fabric.ranks.iter().map(|&rank| self.standings[usize::from(rank)].clone());
        if !fabric.links[0].tell_if_short(job, &Message::Standings(round, own.collect())) {
            let unknown = vec![Standing::Acts; fabric.ranks.len()];
            fabric.links[0].tell(job, &Message::Standings(round, unknown));
        }
    }
}
