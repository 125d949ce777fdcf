//! The inverse Hessian that the last few steps imply: limited-memory BFGS, in single precision.
//!
//! Vectors may grow at their end. Older ones then count as zero there.

use std::collections::VecDeque;

use crate::linalg::blocks::add_multiple;
use crate::linalg::vector::vectorised;

/// The steps that are remembered. Each holds two vectors.
const MEMORY: usize = 6;

struct Secant {
    step: Vec<f32>,
    /// The change of the gradient, and its inner product with the step.
    change: Vec<f32>,
    cross: f64,
}

#[derive(Default)]
pub struct Secants(VecDeque<Secant>);

impl Secants {
    /// Remembers a step and returns true, unless the slope along it has risen by no more than `least`.
    pub fn push(&mut self, step: Vec<f32>, change: Vec<f32>, least: f64) -> bool {
        let cross = inner(&step, &change);
        let is_curved = cross > least.max(0.0);
        if is_curved {
            self.0.truncate(MEMORY - 1);
            self.0.push_front(Secant { step, change, cross });
        }
        is_curved
    }

    /// The newest change of the gradient, and its inner product with its step.
    pub fn newest(&self) -> Option<(&[f32], f64)> {
        self.0.front().map(|secant| (&secant.change[..], secant.cross))
    }

    /// Multiplies `vector` by the inverse Hessian, of which `guess` applies what was known without the steps.
    pub fn solve(&self, vector: &mut [f32], guess: impl FnOnce(&mut [f32])) {
        let mut shares = [0.0; MEMORY];
        for (Secant { step, change, cross }, share) in self.0.iter().zip(&mut shares) {
            *share = inner(step, vector) / cross;
            add_multiple(vector, -*share as f32, change);
        }
        guess(vector);
        for (Secant { step, change, cross }, share) in self.0.iter().zip(shares).rev() {
            add_multiple(vector, (share - inner(change, vector) / cross) as f32, step);
        }
    }
}

/// `<a, b>` over the length of the shorter, summed in double precision.
pub fn inner(a: &[f32], b: &[f32]) -> f64 {
    const LANES: usize = 16;
    let length = a.len().min(b.len());
    let ((a, a_tail), (b, b_tail)) = (a[..length].as_chunks::<LANES>(), b[..length].as_chunks::<LANES>());
    let term = |(&a, &b): (&f32, &f32)| f64::from(a) * f64::from(b);
    vectorised(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, pair)| *sum += term(pair));
            }
            sums.into_iter().chain(a_tail.iter().zip(b_tail).map(term)).sum()
        },
    )
}
