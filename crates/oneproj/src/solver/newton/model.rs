//! The Hessian of a quadratic model, and the preconditioner of the steps on it.

use super::plan::Tier;
use crate::context::Context;
use crate::linalg::vector::add_scaled;
use crate::linalg::{Hessian, Preconditioner};
use crate::subproblem::Blocks;

/// Curvature below this is none: its inverse would overflow.
pub const NO_CURVATURE: f64 = 1e-290;

pub struct Model {
    pub hessian: Hessian,
    pub preconditioner: Preconditioner,
    /// Under a diagonal preconditioner, if the last coordinate is free.
    pub intercept: Option<Intercept>,
    /// Under their tier. The preconditioner is then only the diagonal.
    pub blocks: Option<Blocks>,
    spare: Vec<f64>,
}

/// The Hessian's last column, for an unconstrained last coordinate.
///
/// That coordinate is correlated with every column. Keeping it at its best value centres the data implicitly, which
/// removes the largest eigenvalue that sparse data have.
pub struct Intercept(Vec<f64>);

impl Intercept {
    /// Updates `gradient` for the move of the intercept that makes its slope zero. Returns that
    /// move, and how far the model falls by it.
    pub fn minimise(&self, gradient: &mut [f64]) -> (f64, f64) {
        let last = gradient.len() - 1;
        let change = -gradient[last] / self.0[last];
        add_scaled(gradient, change, &self.0);
        gradient[last] = 0.0;
        (change, 0.5 * change * change * self.0[last])
    }
}

impl Model {
    /// What stands in before the first Hessian.
    pub fn identity(dim: usize) -> Self {
        let (preconditioner, shift) = (Preconditioner::identity(dim), vec![1.0; dim]);
        Self {
            hessian: Hessian::Root { parts: Vec::new(), shift },
            preconditioner,
            intercept: None,
            blocks: None,
            spare: Vec::new(),
        }
    }

    /// `None` if the Hessian has no factor. A coordinate without curvature borrows a small one from `units`, the
    /// diagonal of the run's first Hessian. The `ridge` is a share of the diagonal (Levenberg and Marquardt), for
    /// which that is at least `floors`.
    pub fn new(
        hessian: Hessian,
        tier: Tier,
        ridge: f64,
        is_last_free: bool,
        units: &[f64],
        floors: impl Iterator<Item = f64>,
        context: &Context,
    ) -> Option<Self> {
        let (mut diagonal, mut spare, mut intercept) = (hessian.diagonal(), Vec::new(), None);
        let mut known: Vec<f64> = units.iter().copied().filter(|&entry| entry > NO_CURVATURE).collect();
        // A light coordinate slows Hildreth's sweeps, but only one that is lighter than all others follows them freely.
        let rank = if tier == Tier::Diagonal { known.len() / 10 } else { 0 };
        let small =
            if known.is_empty() { 1.0 } else { *known.select_nth_unstable_by(rank, f64::total_cmp).1 };
        diagonal.iter_mut().filter(|entry| **entry <= NO_CURVATURE).for_each(|entry| *entry = small);
        diagonal.iter_mut().zip(floors).for_each(|(entry, floor)| *entry = entry.max(floor));

        if tier == Tier::Diagonal && is_last_free {
            let last = diagonal.len() - 1;
            let (mut unit, mut column) = (vec![0.0; last + 1], vec![0.0; last + 1]);
            unit[last] = 1.0;
            hessian.multiply(&unit, &mut column, &mut spare, &context.threads);
            if column[last] > NO_CURVATURE {
                // A column that the intercept all but replaces keeps a part of its own, clear of rounding.
                for (entry, shared) in diagonal[..last].iter_mut().zip(&column) {
                    *entry = (*entry - shared * shared / column[last]).max(1e-3 * *entry);
                }
                intercept = Some(Intercept(column));
            }
        }
        let preconditioner = match &hessian {
            _ if matches!(tier, Tier::Diagonal | Tier::Coordinate | Tier::Blocks) => {
                Preconditioner::diagonal(&diagonal)
            }
            _ if hessian.is_diagonal_above(NO_CURVATURE) => {
                let own = hessian.diagonal().into_iter().zip(&diagonal);
                Preconditioner::diagonal(&own.map(|(own, floored)| own + ridge * floored).collect::<Vec<_>>())
            }
            Hessian::Dense(lower) => Preconditioner::factored(lower, &diagonal, ridge, context)?,
            Hessian::Sparse(_) | Hessian::Root { .. } => Preconditioner::sparse(&hessian, &diagonal, ridge),
        };
        Some(Self { hessian, preconditioner, intercept, blocks: None, spare })
    }

    /// Lets the intercept of `step` follow its other coordinates, and writes the change of the gradient.
    pub fn multiply(&mut self, step: &mut [f64], change: &mut [f64], context: &Context) {
        self.hessian.multiply(step, change, &mut self.spare, &context.threads);
        self.settle_intercept(step, change);
    }

    /// Moves the intercept of `point` to its best value, and updates the `gradient` there.
    pub fn settle_intercept(&self, point: &mut [f64], gradient: &mut [f64]) {
        if let (Some(intercept), Some(last)) = (&self.intercept, point.last_mut()) {
            *last += intercept.minimise(gradient).0;
        }
    }
}
