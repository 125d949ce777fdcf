//! A quadratic penalty whose strength may be left to the data.

use crate::linalg::vector::dot;
use crate::linalg::{Matrix, Row};

/// The penalty `strength |rows * w|^2 / 2`.
///
/// The rows must have full rank on the columns that they touch, and no other penalty may touch those.
#[derive(Clone, Debug)]
pub struct Roughness<'a> {
    pub(super) rows: Matrix<'a>,
    pub(super) strength: Option<f64>,
    pub(super) columns: Vec<usize>,
}

impl<'a> Roughness<'a> {
    /// A penalty of a given strength, or of one that is to be chosen.
    pub fn new(rows: Matrix<'a>, strength: Option<f64>) -> Self {
        let entries = (0..rows.rows()).flat_map(|row| rows.row(row).nonzeros());
        let mut columns: Vec<usize> = entries.map(|entry| entry.0).collect();
        columns.sort_unstable();
        columns.dedup();
        Self { rows, strength, columns }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows.rows()).map(|row| self.rows.row(row))
    }

    /// `|rows * point|^2`.
    pub(super) fn at(&self, point: &[f64]) -> f64 {
        self.rows().map(|row| row.dot(point).powi(2)).sum()
    }

    /// The strength at which the penalty has the trace that the loss has on its columns.
    pub(super) fn par(&self, diagonal: &[f64]) -> f64 {
        let of_loss: f64 = self.columns.iter().map(|&col| diagonal[col]).sum();
        let own: f64 = self.rows().map(|row| dot(row.values, row.values)).sum();
        Some(of_loss / own).filter(|par| par.is_normal()).unwrap_or(1.0)
    }
}
