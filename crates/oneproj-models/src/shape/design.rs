//! The sparse matrices of a fit: how they are assembled, and the one that maps effects to scores.

use oneproj::{Context, Matrix, Positions};

use super::cells::Locator;
use crate::data::Frame;
use crate::error::{Error, Result};
use crate::wire::{Axis, Basis};

/// What it costs to find a value among knots, in multiplications.
pub const LOCATING: f64 = 10.0;

/// A compressed matrix that grows row by row. Columns must rise within a row.
pub struct Rows {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Rows {
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, indices: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    pub fn push(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) {
        for (col, value) in entries {
            self.indices.push(col as u32);
            self.values.push(value);
        }
        self.starts.push(self.values.len());
    }

    pub fn finish(self, cols: usize) -> Result<Matrix<'static>> {
        Ok(Matrix::sparse(cols, self.starts, self.indices, self.values)?)
    }
}

impl Basis {
    /// For each row, the weight of each effect in its score. The last column is the intercept's.
    pub fn matrix(
        &self,
        frame: &Frame,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Matrix<'static>> {
        let (Self { columns, layout, dim }, rows) = (self, frame.rows);
        let (cells, mut axes) = (frame.cells(columns, layout.axes())?, Vec::<&Axis>::new());
        let mut tables = Vec::new();
        for (term, &start) in layout.terms.iter().zip(&layout.starts) {
            let places = term.axes.iter().map(|axis| {
                let known =
                    axes.iter().position(|known| known.column == axis.column && known.scale == axis.scale);
                known.unwrap_or_else(|| {
                    axes.push(axis);
                    axes.len() - 1
                })
            });
            tables.push((start, places.collect()));
        }
        tables.push((dim - 1, Vec::new()));
        let positions = |at: usize| {
            let (axis, locator) = (axes[at], Locator::new(&cells[axes[at].column], axes[at]));
            // A row without weight may hold a level that no coordinate stands for.
            let place = |row: usize| match weights.is_none_or(|weights| weights[row] > 0.0) {
                true => locator.locate(row),
                false => (0, 0.0),
            };
            Positions::new(axis.fitted(), axis.count(), (0..rows).map(place)).map_err(|row| {
                let name = columns.name(axis.column);
                Error::Row {
                    row,
                    cause: format!("\"{name}\" has a value that it lacked when the rows were first read"),
                }
            })
        };
        let positions = context.map(axes.len(), LOCATING * (rows * axes.len()) as f64, positions);
        Ok(Matrix::coded(rows, *dim, positions.into_iter().collect::<Result<_>>()?, &tables)?)
    }
}
