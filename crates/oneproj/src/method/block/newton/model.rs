//! The Hessian of a quadratic model, with an unconstrained last coordinate minimised out.
//!
//! That coordinate is an intercept, and it is correlated with every column. Keeping it at its best
//! value centres the data implicitly, which removes the largest eigenvalue that sparse data have.

use crate::context::Context;
use crate::linalg::Hessian;
use crate::linalg::vector::{add_scaled, dot, norm};

/// Power steps that estimate the largest eigenvalue. Gradient steps correct it if they meet more.
const POWER_STEPS: usize = 5;
/// Curvature below this is none: its inverse would overflow.
const NO_CURVATURE: f64 = 1e-290;

pub struct Model {
    pub hessian: Hessian,
    pub intercept: Option<Intercept>,
    spare: Vec<f64>,
}

/// The Hessian's last column.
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
    pub fn new(hessian: Hessian, dim: usize, is_last_free: bool, context: &Context) -> Self {
        let mut model = Self { hessian, intercept: None, spare: Vec::new() };
        if is_last_free {
            let (mut unit, mut column) = (vec![0.0; dim], vec![0.0; dim]);
            unit[dim - 1] = 1.0;
            model.multiply(&mut unit, &mut column, context);
            model.intercept = (column[dim - 1] > NO_CURVATURE).then_some(Intercept(column));
        }
        model
    }

    /// Lets the intercept of `step` follow its other coordinates, and writes the change of the gradient.
    pub fn multiply(&mut self, step: &mut [f64], change: &mut [f64], context: &Context) {
        self.hessian.multiply(step, change, &mut self.spare, &context.threads);
        if let (Some(intercept), Some(last)) = (&self.intercept, step.last_mut()) {
            *last += intercept.minimise(change).0;
        }
    }

    /// The curvature along each coordinate, with the intercept following.
    pub fn diagonal(&self) -> Vec<f64> {
        let mut diagonal = positive_diagonal(&self.hessian);
        if let Some((last, column)) = self.intercept.as_ref().and_then(|intercept| intercept.0.split_last()) {
            // A column that the intercept all but replaces keeps a part of its own, clear of rounding.
            diagonal
                .iter_mut()
                .zip(column)
                .for_each(|(entry, shared)| *entry = (*entry - shared * shared / last).max(1e-3 * *entry));
        }
        diagonal
    }

    /// The largest curvature relative to `diagonal`, from below.
    pub fn largest_eigenvalue(&mut self, diagonal: &[f64], context: &mut Context) -> f64 {
        // Data are often positive, and then so is the top eigenvector.
        let mut vector: Vec<f64> = diagonal.iter().map(|_| 0.5 + context.uniform()).collect();
        let (mut product, mut largest) = (vec![0.0; diagonal.len()], 0.0);
        for _ in 0..POWER_STEPS {
            let length = norm(&vector).max(NO_CURVATURE.sqrt());
            vector.iter_mut().zip(diagonal).for_each(|(value, entry)| *value /= length * entry.sqrt());
            self.multiply(&mut vector, &mut product, context);
            largest = dot(&vector, &product);
            vector
                .iter_mut()
                .zip(&product)
                .zip(diagonal)
                .for_each(|((value, product), entry)| *value = product / entry.sqrt());
        }
        largest
    }
}

/// The Hessian's diagonal. A coordinate without curvature still needs a unit, and borrows a small one.
pub fn positive_diagonal(hessian: &Hessian) -> Vec<f64> {
    let mut diagonal = hessian.diagonal();
    let mut positive: Vec<f64> = diagonal.iter().copied().filter(|&entry| entry > NO_CURVATURE).collect();
    let decile = positive.len() / 10;
    let small =
        if positive.is_empty() { 1.0 } else { *positive.select_nth_unstable_by(decile, f64::total_cmp).1 };
    diagonal.iter_mut().filter(|entry| **entry <= NO_CURVATURE).for_each(|entry| *entry = small);
    diagonal
}
