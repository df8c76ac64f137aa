//! The site, as PBS commands speak of it.

use wasq_core::{Job, JobState, Selector, Timestamp};
use wasq_protocol::{JobView, PbsFlavour, SiteView};

use super::id;

/// The site at one moment.
#[derive(Clone, Debug)]
pub struct Server {
    /// What the controller says of it.
    pub site: SiteView,
    /// The moment.
    pub now: Timestamp,
}

impl Server {
    /// The name that ids end in: the front end's, without its domain.
    pub fn name(&self) -> &str {
        self.site.front_end.split('.').next().unwrap_or_default()
    }

    /// Whose behaviour is followed where the two differ.
    pub fn flavour(&self) -> PbsFlavour {
        self.site.pbs
    }

    /// Whether that is PBS Pro's.
    pub fn is_pro(&self) -> bool {
        self.site.pbs == PbsFlavour::Pro
    }

    /// The id of a whole job.
    pub fn id_of_job(&self, job: &Job) -> String {
        format!("{}.{}", id::sequence(job.id.0, job.array.as_ref().map(|_| None)), self.name())
    }

    /// The id of a row.
    pub fn id_of(&self, view: &JobView) -> String {
        format!("{}.{}", id::sequence_of(view), self.name())
    }

    /// The id of what a selector names.
    pub fn id_selected(&self, selector: Selector) -> String {
        format!("{}.{}", id::sequence_selected(selector), self.name())
    }

    /// Torque forgets the jobs that ended before this.
    pub fn remembers_since(&self) -> Timestamp {
        self.now - self.site.keep_ended
    }

    /// Whether Torque would still know this row.
    pub fn remembers(&self, view: &JobView) -> bool {
        view.status.state != JobState::Ended
            || view.status.ended_at.is_none_or(|end| end >= self.remembers_since())
    }
}
