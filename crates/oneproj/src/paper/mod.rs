//! The paper's Algorithms 1 and 2, and the follow-up that projects once an epoch.

mod ball;
pub(crate) mod epoch;
mod pilot;
mod plan;
pub(crate) mod primal_dual;
pub(crate) mod smoothed;
