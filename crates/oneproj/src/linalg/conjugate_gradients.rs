//! The preconditioned method of conjugate gradients.

use super::vector::{add_scaled, dot};

/// Minimises `<gradient, step> + step' H step / 2`, an iteration at a time.
pub struct ConjugateGradients {
    pub step: Vec<f64>,
    /// `gradient + H step`.
    pub residual: Vec<f64>,
    /// The squared norm of the residual before the last iteration, in the inverse of the preconditioner.
    pub size: f64,
    direction: Vec<f64>,
}

impl ConjugateGradients {
    pub fn new(gradient: Vec<f64>) -> Self {
        let zeros = vec![0.0; gradient.len()];
        Self { step: zeros.clone(), residual: gradient, size: f64::INFINITY, direction: zeros }
    }

    /// `precondition` applies the inverse of the preconditioner, and `multiply` writes a product with `H`.
    /// False if the [size](Self::size) is at most `least`, or there is nothing left to gain.
    pub fn iterate(
        &mut self,
        precondition: impl FnOnce(&mut [f64]),
        multiply: impl FnOnce(&[f64], &mut [f64]),
        least: f64,
    ) -> bool {
        let mut next = self.residual.clone();
        precondition(&mut next);
        let before = std::mem::replace(&mut self.size, dot(&self.residual, &next));
        if self.size <= least {
            return false;
        }
        add_scaled(&mut next, self.size / before, &self.direction);
        let mut product = std::mem::replace(&mut self.direction, next);
        multiply(&self.direction, &mut product);
        let length = self.size / dot(&self.direction, &product);
        let gains = length > 0.0 && length.is_finite();
        if gains {
            add_scaled(&mut self.step, -length, &self.direction);
            add_scaled(&mut self.residual, -length, &product);
        }
        gains
    }
}
