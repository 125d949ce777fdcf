//! Rows as front ends bring them, checked and in the form that a fit takes.

mod chunk;
mod columns;
mod frame;
mod moments;
mod owned;
mod response;
mod targets;
mod types;

pub(crate) use chunk::Inputs;
pub use chunk::{Chunk, Features};
pub use frame::{Frame, Values};
pub(crate) use response::{Encoded, signs};
pub use response::{Offsets, Response, RuleColumns, Series};
pub use targets::Targets;
pub(crate) use targets::{check_codes, counted};
pub(crate) use types::merge_types;
