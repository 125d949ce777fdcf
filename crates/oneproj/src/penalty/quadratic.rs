//! Quadratic penalties.

use super::contract::{Curvature, Penalty};
use crate::linalg::{Matrix, Row};

/// `|P w|^2 / 2` for the compressed rows `P`, in the simplest form that it has.
pub fn of_rows(rows: Matrix<'static>) -> Box<dyn Penalty> {
    let whole = Tikhonov(rows);
    if whole.rows().any(|row| row.values.len() > 1) {
        return Box::new(whole);
    }
    let mut strengths = vec![0.0; whole.0.cols()];
    whole.rows().flat_map(Row::entries).for_each(|(col, value)| strengths[col] += value * value);
    Box::new(Ridge(strengths))
}

/// `sum strength_j w_j^2 / 2`.
pub struct Ridge(pub Vec<f64>);

impl Penalty for Ridge {
    fn evaluate(&self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        self.0.iter().zip(weights).zip(gradient).fold(0.0, |sum, ((strength, weight), slope)| {
            *slope += strength * weight;
            sum + 0.5 * strength * weight * weight
        })
    }

    fn curvature(&self) -> Curvature<'_> {
        Curvature::Diagonal(&self.0)
    }

    fn hold(&self, direction: &mut [f64]) {
        direction.iter_mut().zip(&self.0).filter(|pair| *pair.1 > 0.0).for_each(|pair| *pair.0 = 0.0);
    }
}

struct Tikhonov(Matrix<'static>);

impl Tikhonov {
    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.0.rows()).map(|row| self.0.row(row))
    }
}

impl Penalty for Tikhonov {
    fn evaluate(&self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        self.rows().fold(0.0, |sum, row| {
            let value = row.dot(weights);
            row.add_to(value, gradient);
            sum + 0.5 * value * value
        })
    }

    fn curvature(&self) -> Curvature<'_> {
        Curvature::Root(self.0.view())
    }

    fn hold(&self, direction: &mut [f64]) {
        self.rows().flat_map(Row::entries).for_each(|(col, _)| direction[col] = 0.0);
    }
}
