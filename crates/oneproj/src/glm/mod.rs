//! Generalised linear models: the mean loss of linear scores, plus penalties.
//!
//! ```text
//! sum_i weight_i loss(<x_i, w> + b + offset_i, y_i) + penalties(w)
//! ```
//!
//! With an intercept, a point is `(w, b + <centre, w>)`: the last coordinate is the score of a typical row. That leaves
//! `w` and its constraints alone, and keeps a column whose mean dwarfs its spread from making the Hessian singular.
//!
//! The rows come from a [source](source::Source): [`memory`], or a [`stream`] that is read in passes.

mod conditioning;
pub(crate) mod family;
pub(crate) mod joint;
mod linear;
pub(crate) mod link;
mod memory;
pub(crate) mod moments;
mod objective;
mod shares;
mod source;
pub(crate) mod stream;
mod targets;

pub use self::linear::Linear;
pub use self::objective::{Glm, MOST_KEPT};
pub use self::source::Source;
