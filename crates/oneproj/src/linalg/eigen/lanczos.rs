//! The lowest eigenpair, by restarted Lanczos iteration from the last answer.
//!
//! The value returned is the Rayleigh quotient of the vector returned. So even where the
//! iteration stops short, the pair is a true cut of the PSD cone, if not quite the deepest.

use super::tridiagonal::Tridiagonal;
use crate::context::Context;
use crate::linalg::vector::{add_scaled, dot, norm, scale};

/// The vectors kept before a restart. More converge in fewer products, and cost more to orthogonalise.
const BASIS: usize = 48;
/// A bound on the restarts, since a tight cluster resolves slowly and any vector of it serves.
const RESTARTS: usize = 4;
/// The products between two looks at the residual. Each look solves the small eigenproblem.
const LOOK_EVERY: usize = 8;
/// The residual to stop at, relative to the matrix's norm. The value's error goes with its square.
const TOLERANCE: f64 = 1e-7;
/// The random part of a warm start. Without one, an eigenvector that is no longer the lowest would be kept for ever.
const JITTER: f64 = 1e-2;

#[derive(Default)]
pub(crate) struct Lanczos {
    vector: Vec<f64>,
    basis: Vec<f64>,
    /// The operator in that basis.
    small: Tridiagonal,
}

impl Lanczos {
    /// The unit vector of the last answer.
    pub fn vector(&self) -> &[f64] {
        &self.vector
    }

    /// The lowest eigenvalue of the symmetric operator `multiply(vector, product)` on `side`
    /// coordinates, or NaN if its products are not finite.
    pub fn lowest(
        &mut self,
        side: usize,
        multiply: impl Fn(&[f64], &mut [f64]),
        context: &mut Context,
    ) -> f64 {
        self.vector.resize(side, 0.0);
        let jitter = JITTER / (side as f64).sqrt();
        self.vector.iter_mut().for_each(|entry| *entry += jitter * (2.0 * context.uniform() - 1.0));
        let mut lowest = f64::NAN;
        for _ in 0..RESTARTS {
            let Some((value, is_settled)) = self.cycle(&multiply) else {
                self.vector.fill(0.0);
                return f64::NAN;
            };
            lowest = value;
            if is_settled {
                break;
            }
        }
        lowest
    }

    /// Grows a basis from the vector, and replaces that with the lowest Ritz vector.
    fn cycle(&mut self, multiply: impl Fn(&[f64], &mut [f64])) -> Option<(f64, bool)> {
        let side = self.vector.len();
        let (most, length) = (BASIS.min(side), norm(&self.vector));
        self.basis.clear();
        self.basis.extend(self.vector.iter().map(|entry| entry / length));
        self.small.diagonal.clear();
        self.small.couplings.clear();
        let mut size = 0.0f64;
        loop {
            let count = self.small.diagonal.len() + 1;
            self.basis.resize((count + 1) * side, 0.0);
            let (known, next) = self.basis.split_at_mut(count * side);
            let last = &known[(count - 1) * side..];
            multiply(last, next);
            self.small.diagonal.push(dot(last, next));
            size = size.max(norm(next));
            // The first round cancels so much that its rounding needs a second.
            for _ in 0..2 {
                known.chunks_exact(side).for_each(|vector| add_scaled(next, -dot(vector, next), vector));
            }
            let coupling = Some(norm(next)).filter(|coupling| coupling.is_finite())?;
            let is_closed = coupling <= f64::EPSILON * size || count == side;
            scale(next, coupling.recip());
            self.small.couplings.push(coupling);

            if is_closed || count == most || count.is_multiple_of(LOOK_EVERY) {
                let (value, weights) = (self.small.lowest(), &self.small.vector);
                let is_settled = is_closed || coupling * weights[count - 1].abs() <= TOLERANCE * size;
                if is_settled || count == most {
                    self.vector.fill(0.0);
                    for (vector, &weight) in self.basis.chunks_exact(side).zip(weights) {
                        add_scaled(&mut self.vector, weight, vector);
                    }
                    return Some((value, is_settled));
                }
            }
        }
    }
}
