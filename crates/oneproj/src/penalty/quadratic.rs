//! Quadratic penalties.

use super::contract::{Curvature, Penalty};
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Matrix, Row};
use crate::objective::Evaluation;

fn smooth(value: f64) -> Evaluation {
    Evaluation { value, smoothed: value, scale: value, ..Evaluation::default() }
}

/// `strength |w|^2 / 2`, for a positive strength.
pub struct Ridge(pub f64);

impl Penalty for Ridge {
    fn is_kinked(&self) -> bool {
        false
    }

    fn evaluate(&self, weights: &[f64], _: f64, gradient: &mut [f64]) -> Evaluation {
        add_scaled(gradient, self.0, weights);
        smooth(0.5 * self.0 * dot(weights, weights))
    }

    fn curvature(&self, weights: &[f64], _: f64) -> Curvature<'_> {
        Curvature::Diagonal(vec![self.0; weights.len()])
    }

    fn modulus(&self) -> f64 {
        self.0
    }

    fn hold(&self, direction: &mut [f64]) {
        direction.fill(0.0);
    }
}

/// `|P w|^2 / 2`, for compressed rows `P`.
pub struct Tikhonov(pub Matrix<'static>);

impl Tikhonov {
    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.0.rows()).map(|row| self.0.row(row))
    }
}

impl Penalty for Tikhonov {
    fn is_kinked(&self) -> bool {
        false
    }

    fn evaluate(&self, weights: &[f64], _: f64, gradient: &mut [f64]) -> Evaluation {
        smooth(self.rows().fold(0.0, |sum, row| {
            let value = row.dot(weights);
            row.add_to(value, gradient);
            sum + 0.5 * value * value
        }))
    }

    fn curvature(&self, _: &[f64], _: f64) -> Curvature<'_> {
        Curvature::Root(self.0.view())
    }

    fn modulus(&self) -> f64 {
        0.0
    }

    fn hold(&self, direction: &mut [f64]) {
        self.rows().flat_map(Row::entries).for_each(|(col, _)| direction[col] = 0.0);
    }
}
