//! Who belongs to a cluster, and how its machines prove it to each other.
//!
//! Every machine makes its own key and certificate, and is known by that certificate's hash. There
//! is no authority and no period of validity, so nothing depends on a node's clock. A [`Token`]
//! carries the controller's hash to a new node, and buys that node's hash a place in the
//! controller's [`Register`].

mod credentials;
mod pinning;
pub mod private_file;
mod register;
#[cfg(test)]
mod tests;
mod token;

pub use credentials::{ClientStream, Credentials, ServerStream, export_keys, is_other_certificate};
pub use register::{Applicant, Denial, Member, Register, Terms, is_node_name};
pub use token::{Secret, Token, TokenError, TokenId};
