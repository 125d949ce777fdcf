//! The sparse matrices of a fit: how they are assembled, and the one that maps effects to scores.

use oneproj::Matrix;

use crate::data::Frame;
use crate::error::Result;
use crate::wire::Basis;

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
    pub fn matrix(&self, frame: &Frame, weights: Option<&[f64]>) -> Result<Matrix<'static>> {
        let (Self { columns, layout, dim }, rows) = (self, frame.rows);
        let cells = frame.cells(columns, layout.axes())?;
        let mut design = Rows::with_capacity(rows, rows * layout.row_length);
        let mut entries = Vec::new();
        for row in 0..rows {
            // A row without weight may hold a level that no coordinate stands for.
            let terms =
                if weights.is_none_or(|weights| weights[row] > 0.0) { &layout.terms[..] } else { &[] };
            for (term, &start) in terms.iter().zip(&layout.starts) {
                term.push_weights(|column| cells[column].spot(row), start, &mut entries);
            }
            design.push(entries.drain(..).chain([(dim - 1, 1.0)]));
        }
        design.finish(*dim)
    }
}
