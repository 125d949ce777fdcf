//! The inverse of `H + P`, where `H` couples all terms of an additive model and `P` is sparse, in about linear time.
//!
//! Each term's own block of `H` is sparse, and is kept as it is. Between two terms, each is seen through its least-squares
//! projection on a few [coarse](partition) functions. Rough functions of different columns are all but uncorrelated, and
//! the penalty outweighs them besides, so little is lost. Where all terms are narrow, nothing is.
//!
//! ```text
//! M = S + Q C Q',    S = P + the own blocks
//! ```
//!
//! `Q` and the correlations `C` [follow from `H` alone](split). [The inverse](inverse) takes a sparse factor for each group of
//! terms that `P` ties together, and one dense factor of the size of `C`. It preconditions conjugate gradients, and its
//! [traces](variances) are degrees of freedom.

mod alone;
mod inverse;
mod partition;
mod pivoted;
mod split;
#[cfg(test)]
mod tests;
mod variances;

pub(crate) use self::alone::Alone;
pub(crate) use self::inverse::{Inverse, LONGEST_ROW};
pub(crate) use self::partition::Partition;
pub use self::partition::Side;
pub use self::split::Split;
pub(crate) use self::variances::Variances;
