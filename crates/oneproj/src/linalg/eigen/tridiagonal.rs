//! The lowest eigenpair of a small tridiagonal matrix, by bisection and inverse iteration.

use crate::linalg::vector::{max_abs, norm, scale};

/// The halvings of the interval. They leave the shift within 1e-9 of the matrix's norm from the eigenvalue.
const HALVINGS: usize = 32;
const ITERATIONS: usize = 3;

#[derive(Default)]
pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// `couplings[j]` joins rows `j` and `j + 1`. None is negative, and the last is not part of the matrix.
    pub couplings: Vec<f64>,
    /// The unit eigenvector that [`lowest`](Self::lowest) found.
    pub vector: Vec<f64>,
    pivots: Vec<f64>,
}

impl Tridiagonal {
    /// The Rayleigh quotient of the vector that this leaves in `vector`.
    pub fn lowest(&mut self) -> f64 {
        let count = self.diagonal.len();
        let size = (max_abs(&self.diagonal) + 2.0 * max_abs(&self.couplings)).max(f64::MIN_POSITIVE.sqrt());
        let (mut below, mut above) = (-2.0 * size, size);
        for _ in 0..HALVINGS {
            let middle = below.midpoint(above);
            *(if self.factor(middle) { &mut below } else { &mut above }) = middle;
        }
        self.factor(below);

        // With such couplings, the lowest eigenvector alternates in sign, so this start has a share of it.
        self.vector.clear();
        self.vector.extend((0..count).map(|at| if at % 2 == 0 { 1.0 } else { -1.0 }));
        let Self { diagonal, couplings, vector, pivots } = self;
        for _ in 0..ITERATIONS {
            (1..count).for_each(|at| vector[at] -= couplings[at - 1] / pivots[at - 1] * vector[at - 1]);
            vector.iter_mut().zip(&*pivots).for_each(|(value, pivot)| *value *= size / pivot);
            (1..count).rev().for_each(|at| vector[at - 1] -= couplings[at - 1] / pivots[at - 1] * vector[at]);
            let length = norm(vector);
            scale(vector, length.recip());
        }
        let coupled: f64 = (1..count).map(|at| couplings[at - 1] * vector[at - 1] * vector[at]).sum();
        2.0 * coupled + (0..count).map(|at| diagonal[at] * vector[at] * vector[at]).sum::<f64>()
    }

    /// Finds the `D` of `T - shift I = L D L'`, and says whether it is positive: whether `shift` is below every eigenvalue.
    fn factor(&mut self, shift: f64) -> bool {
        self.pivots.clear();
        let mut taken = 0.0;
        self.diagonal.iter().zip(&self.couplings).all(|(entry, coupling)| {
            let pivot = entry - shift - taken;
            self.pivots.push(pivot);
            taken = coupling * (coupling / pivot);
            pivot > 0.0
        })
    }
}
