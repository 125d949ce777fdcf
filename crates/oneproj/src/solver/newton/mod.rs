//! The proximal Newton method: `block` for an objective with a Hessian, on a polytope or on cones.
//!
//! One pass over the data gives the exact gradient at an iterate, and with the Hessian a quadratic model. A
//! [subproblem](crate::subproblem) minimises that under the constraints, mostly by repairs whose multipliers carry over
//! from step to step, so that violations die out as the iterates converge. A [line search](line_search) checks the step
//! against the data. Once the [certificate] proves the tolerance, one more step is projected exactly, and is the answer.
//!
//! The [plan] chooses the form of the Hessian, and [refresh] when to renew it. A loss with kinks is smoothed, less and less.
//! Bounds, L1 terms and kinks under a ridge have [solvers of their own](special), which get the first turn.

mod answer;
mod barrier;
mod certificate;
mod coordinate;
mod diagonal;
mod dual;
mod estimate;
mod first_order;
mod joint;
mod line_search;
mod model;
mod plan;
mod proximal;
mod refresh;
mod region;
mod secants;
mod special;
mod state;
mod step;
mod trial;
mod working_set;

pub use self::line_search::{Iterate, backtrack};
pub use self::region::Region;
pub use self::special::Warm;
pub use self::state::Newton;
