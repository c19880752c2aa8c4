//! OpenAI's Responses.

mod edit;
mod inspect;
pub(crate) mod meter;

pub(crate) use edit::Sites;
pub(crate) use inspect::{TABLE, inspect};
