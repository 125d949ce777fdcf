//! The rules of a tariff beside its shapes, as linear constraints on the coordinates.
//!
//! Those on the [effects that the tariff shows](tariff) follow from the layout. Those on the training rows are
//! [found in rounds](rounds). A rule is any number of rows, and costs what their multipliers add up to.

mod balance;
mod rounds;
mod stack;
mod tariff;

pub use rounds::{Ending, Rounds};
pub use stack::Requirements;
