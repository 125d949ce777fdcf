//! Objectives of several scores a row.
//!
//! A point holds the coordinates of one score after those of another, each laid out as in a model of that score alone.
//! Such a [one-score model](Score) also brings each score's penalties and conditioning. The loss is either the
//! [sum](Stack) of theirs, as for several quantiles, or the [multinomial](Multinomial) one, which ties them together.

mod blocks;
mod diagonal;
mod inverse;
mod multinomial;
mod request;
mod rows;
mod softmax;
mod stack;

pub use self::blocks::Score;
pub use self::multinomial::{Labelled, Multinomial, Passes};
pub use self::request::{Request, Sums};
pub use self::softmax::Softmax;
pub use self::stack::Stack;
