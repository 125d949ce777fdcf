//! Subproblems: the minimum of a quadratic model under constraints. A Euclidean projection is the simplest of them.

mod active_set;
mod conflict;
pub(crate) mod conic;
mod constraints;
pub(crate) mod coordinate;
pub(crate) mod cuts;
mod exchangeable;
mod farkas;
pub(crate) mod interior;
mod multipliers;
mod order;
mod outcome;
mod precision;
mod projector;
mod qr;
pub(crate) mod rounding;
mod stiffened;
mod sweeps;

pub use self::constraints::Constraints;
pub(crate) use self::constraints::Support;
pub(crate) use self::exchangeable::Exchangeable;
pub use self::outcome::Projection;
pub(crate) use self::outcome::Repair;
pub(crate) use self::projector::Projector;
pub(crate) use self::stiffened::Blocks;
