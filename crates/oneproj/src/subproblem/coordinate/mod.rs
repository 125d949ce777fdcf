//! A quadratic under bounds, L1 terms and a few general rows, by coordinate descent and Newton's steps on faces.
//!
//! ```text
//! minimise  <g, s> + s' H s / 2 + sum_j h_j(x_j + s_j)    where  lower <= B (x + s) <= upper
//! ```
//!
//! Sweeps are cheap, and soon tell which coordinates rest at a bound or at zero, but slow down where columns are
//! correlated. So once they have cost as much as a [factor](face) of the other coordinates would, one step on that face
//! finishes their work. Where no factor is within reach, conjugate gradients take its place.
//!
//! A general row gets a slack that has its limits, which makes it an equality. Sweeps see it through an augmented
//! Lagrangian, and a step on a face holds it exactly.

mod block;
mod descent;
mod face;
mod hessian;
mod newton;
mod separable;
mod term;

pub use self::block::Block;
pub use self::descent::{CoordinateDescent, Effort, penalty_root};
pub use self::newton::Price;
pub use self::separable::Separable;
pub use self::term::Term;
