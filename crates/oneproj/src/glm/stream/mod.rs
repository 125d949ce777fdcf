//! Rows that are not in memory: each evaluation is one pass over them, and only its [sums] are ever held.

mod batch;
mod passes;
mod running;
mod sketch;
mod sums;

pub use self::batch::Batch;
pub(crate) use self::batch::Sample;
pub use self::passes::{Passes, Place, Stream};
pub use self::running::Running;
pub use self::sums::{Request, Scoring, Sums};
