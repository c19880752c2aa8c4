//! The directory: the tree of principals, their keys, and the installation's own settings.
//!
//! Each operation is a method of [`Tx`](crate::ledger::Tx), and writes the audit record of what it changed.

mod installation;
mod key;
mod latest_child;
mod pass;
mod principal;

pub use installation::Installation;
pub use key::{Caller, Denial, Holder, Key, SecretHash};
pub use latest_child::LatestChild;
pub use pass::{Basis, Pass, UserRequest, Vouched};
pub use principal::{Change, Name, Principal};
