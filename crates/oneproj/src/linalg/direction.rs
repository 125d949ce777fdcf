//! Gradients and subgradients, as views into their owner's workspace.

use super::vector::{add_scaled, dot};
use crate::error::{Result, ensure};

/// A borrowed vector in whichever form is cheapest, so that a step allocates nothing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Direction<'a> {
    /// Every coordinate.
    Dense(&'a [f64]),
    /// The coordinates that are not zero.
    Sparse {
        /// Their places, each at most once.
        indices: &'a [u32],
        /// Their values.
        values: &'a [f64],
    },
    /// The rank-one matrix `scale * left * right'`, laid out row after row.
    Outer {
        /// The factor on the whole.
        scale: f64,
        /// One number for each row.
        left: &'a [f64],
        /// One number for each column.
        right: &'a [f64],
    },
}

impl Direction<'_> {
    /// Adds `factor` times this to `point`. Panics if it does not fit.
    pub fn add_to(self, factor: f64, point: &mut [f64]) {
        match self {
            Self::Dense(values) => add_scaled(point, factor, values),
            Self::Sparse { indices, values } => {
                indices.iter().zip(values).for_each(|(&at, value)| point[at as usize] += factor * value);
            }
            Self::Outer { scale, left, right } => {
                for (row, weight) in point.chunks_exact_mut(right.len()).zip(left) {
                    add_scaled(row, factor * scale * weight, right);
                }
            }
        }
    }

    /// The square of the Euclidean (or Frobenius) norm.
    pub fn squared_norm(self) -> f64 {
        match self {
            Self::Dense(values) | Self::Sparse { values, .. } => dot(values, values),
            Self::Outer { scale, left, right } => scale * scale * dot(left, left) * dot(right, right),
        }
    }

    /// Checks that a caller's `what` fits points of length `dim`.
    pub(crate) fn check(self, dim: usize, what: &str) -> Result<()> {
        let length = match self {
            Self::Dense(values) => values.len(),
            Self::Outer { left, right, .. } => left.len() * right.len(),
            Self::Sparse { indices, values } => {
                ensure!(
                    indices.len() == values.len(),
                    "the {what} has {} indices but {} values",
                    indices.len(),
                    values.len()
                );
                indices.iter().fold(dim, |length, &index| length.max(index as usize + 1))
            }
        };
        ensure!(length == dim, "the {what} has {length} coordinates, but the point has {dim}");
        Ok(())
    }
}
