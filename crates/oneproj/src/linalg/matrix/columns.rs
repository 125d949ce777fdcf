//! Columns, laid out as rows.

use super::{Matrix, SparseRows};
use crate::linalg::Threads;

/// The dense rows that are read together, so that each write fills whole lines of the cache.
const TILE: usize = 32;

impl Matrix<'_> {
    /// The transpose, compressed.
    pub(crate) fn transposed(&self) -> Matrix<'static> {
        let (rows, cols): (Vec<_>, Vec<_>) =
            ((0..self.rows).map(|row| (row, 1.0)).collect(), (0..self.cols).collect());
        self.sparse_columns(&rows, &cols, &[])
    }

    /// The chosen `cols` of the chosen `rows`, transposed, less their `centre` if there is one, and with each row times
    /// its factor. The column after the last is one of ones. Where rows are compressed, only full columns may have a centre.
    pub(crate) fn columns(
        &self,
        rows: &[(usize, f64)],
        cols: &[usize],
        centre: &[f64],
        threads: &Threads,
    ) -> Matrix<'static> {
        if self.is_sparse() || rows.is_empty() {
            return self.sparse_columns(rows, cols, centre);
        }
        let mut values = vec![0.0; cols.len() * rows.len()];
        let part = cols.len().div_ceil(threads.share(values.len() as f64)).max(1);
        threads.for_each(cols.chunks(part).zip(values.chunks_mut(part * rows.len())), |(cols, values)| {
            for (tile, first) in rows.chunks(TILE).zip((0..).step_by(TILE)) {
                for (&col, column) in cols.iter().zip(values.chunks_exact_mut(rows.len())) {
                    let (cells, centre) =
                        (column[first..].iter_mut().zip(tile), centre.get(col).copied().unwrap_or(0.0));
                    match col < self.cols {
                        true => cells.for_each(|(out, (row, factor))| {
                            *out = factor * (self.values[row * self.cols + col] - centre)
                        }),
                        false => cells.for_each(|(out, (_, factor))| *out = *factor),
                    }
                }
            }
        });
        Matrix::dense_unchecked(rows.len(), values)
    }

    /// Each row, followed by the row of `other` that `which` names for it.
    pub(crate) fn beside(&self, other: &Matrix, which: &[usize]) -> Matrix<'static> {
        let mut rows = SparseRows::default();
        for (row, &chosen) in which.iter().enumerate() {
            let more = other.row(chosen).entries().map(|(col, value)| (self.cols + col, value));
            rows.push_row(self.row(row).entries().chain(more));
        }
        let joined = rows.finish(self.cols + other.cols);
        if self.is_sparse() { joined } else { joined.densified() }
    }

    fn sparse_columns(&self, rows: &[(usize, f64)], cols: &[usize], centre: &[f64]) -> Matrix<'static> {
        const SKIPPED: usize = usize::MAX;
        let (mut counts, mut next) = (vec![0u32; self.cols + 1], vec![SKIPPED; self.cols + 1]);
        for &(row, _) in rows {
            self.row(row).for_each(|col, _| counts[col] += 1);
        }
        counts[self.cols] = rows.len() as u32;
        let mut starts = vec![0];
        for (at, &col) in cols.iter().enumerate() {
            next[col] = starts[at];
            starts.push(starts[at] + counts[col] as usize);
        }
        let (mut indices, mut values) = (vec![0; starts[cols.len()]], vec![0.0; starts[cols.len()]]);
        let mut chosen = Vec::new();
        for (at, &(row, factor)) in rows.iter().enumerate() {
            // Which entries are wanted cannot be predicted, so they are picked without a branch.
            let (row, mut count) = (self.row(row), 0);
            chosen.resize(chosen.len().max(row.values.len() + 1), (0, 0.0));
            row.for_each(|col, value| {
                chosen[count] = (col, value);
                count += usize::from(next[col] != SKIPPED);
            });
            chosen[count] = (self.cols, 1.0);
            for &(col, value) in &chosen[..count + usize::from(next[self.cols] != SKIPPED)] {
                let place = next[col];
                (indices[place], values[place]) =
                    (at as u32, factor * (value - centre.get(col).unwrap_or(&0.0)));
                next[col] += 1;
            }
        }
        SparseRows { starts, indices, values }.finish(rows.len())
    }
}
