//! The site file: what an administrator decides about an instance.
//!
//! A [`Site`] exists only once its whole file has proved good, so a failed reload changes nothing.

mod cluster;
mod error;
mod history;
mod local_node;
mod nodes;
mod policy;
mod practice;
mod queues;
mod reservations;
mod rules;
mod site;
#[cfg(test)]
mod tests;
mod web;

pub use cluster::ClusterSettings;
pub use error::SiteError;
pub use history::History;
pub use local_node::{LocalDevices, LocalNode};
pub use practice::{PRACTICE_SITES, Practice, is_built_in};
pub use site::Site;
pub use web::WebSettings;
