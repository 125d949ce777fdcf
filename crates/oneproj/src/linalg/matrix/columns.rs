//! Copies of parts of a matrix, in the layouts that coordinate descent reads.

use std::array::from_fn;

use super::{Matrix, Row, SparseRows};
use crate::linalg::Threads;

/// The dense rows that are read together, so that each write fills a line of the cache.
const TILE: usize = 8;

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
                // A last tile repeats its first row, and writes only its own.
                let each = |at: usize| tile.get(at).unwrap_or(&tile[0]);
                let sources: [&[f64]; TILE] =
                    from_fn(|at| &self.values[each(at).0 * self.cols..][..self.cols]);
                let factors: [f64; TILE] = from_fn(|at| each(at).1);
                for (&col, column) in cols.iter().zip(values.chunks_exact_mut(rows.len())) {
                    let (mut line, centre) = (factors, centre.get(col).copied().unwrap_or(0.0));
                    if col < self.cols {
                        for at in 0..TILE {
                            line[at] *= sources[at][col] - centre;
                        }
                    }
                    match column[first..].first_chunk_mut() {
                        Some(whole) => *whole = line,
                        None => column[first..].copy_from_slice(&line[..tile.len()]),
                    }
                }
            }
        });
        Matrix::dense_unchecked(rows.len(), values)
    }

    /// The chosen `rows`, with each entry changed to what `entry` makes of its column and its value.
    pub(crate) fn mapped(&self, rows: &[usize], entry: impl Fn(usize, f64) -> f64) -> Matrix<'static> {
        let length = rows.iter().map(|&row| self.row(row).values.len()).sum();
        let mut mapped = SparseRows::with_capacity(rows.len(), length);
        for row in rows.iter().map(|&row| self.row(row)) {
            mapped.indices.extend_from_slice(row.indices.unwrap_or_default());
            mapped.values.extend(row.entries().map(|(col, value)| entry(col, value)));
            mapped.starts.push(mapped.values.len());
        }
        if self.is_sparse() {
            mapped.finish(self.cols)
        } else {
            Matrix::dense_unchecked(self.cols.max(1), mapped.values)
        }
    }

    /// The entries of a square of this `side` whose first rows and columns are this dense square. The others mean
    /// nothing. It grows in place, since fresh pages cost more than moving the rows does.
    pub(crate) fn bordered(self, side: usize) -> Vec<f64> {
        let mut values = self.values.into_owned();
        values.resize(side * side, 0.0);
        (0..self.rows)
            .rev()
            .for_each(|row| values.copy_within(row * self.cols..(row + 1) * self.cols, row * side));
        values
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
        let (mut is_chosen, mut next) = (vec![false; self.cols + 1], vec![0; self.cols + 1]);
        cols.iter().for_each(|&col| is_chosen[col] = true);
        // The places of the chosen entries within their rows. They cannot be predicted, so they are picked without a branch.
        let (mut places, mut ends, mut count) =
            (vec![0u32; self.stored() + 1], Vec::with_capacity(rows.len()), 0);
        let column =
            |row: Row, place: u32| row.indices.map_or(place, |indices| indices[place as usize]) as usize;
        for row in rows.iter().map(|&(row, _)| self.row(row)) {
            let slots = &mut places[count..];
            let pick = |found: usize, (place, col): (u32, usize)| {
                slots[found] = place;
                found + usize::from(is_chosen[col])
            };
            let found = match row.indices {
                Some(indices) => (0..).zip(indices.iter().map(|&col| col as usize)).fold(0, pick),
                None => (0..).zip(0..self.cols).fold(0, pick),
            };
            places[count..][..found].iter().for_each(|&place| next[column(row, place)] += 1);
            count += found;
            ends.push(count);
        }
        next[self.cols] = rows.len();
        let mut starts = vec![0];
        for (at, &col) in cols.iter().enumerate() {
            starts.push(starts[at] + std::mem::replace(&mut next[col], starts[at]));
        }

        let (mut indices, mut values, mut first) =
            (vec![0; starts[cols.len()]], vec![0.0; starts[cols.len()]], 0);
        for (at, (&(row, factor), end)) in rows.iter().zip(ends).enumerate() {
            let row = self.row(row);
            let mut write = |col: usize, value: f64| {
                (indices[next[col]], values[next[col]]) =
                    (at as u32, factor * (value - centre.get(col).unwrap_or(&0.0)));
                next[col] += 1;
            };
            for &place in &places[std::mem::replace(&mut first, end)..end] {
                write(column(row, place), row.values[place as usize]);
            }
            if is_chosen[self.cols] {
                write(self.cols, 1.0);
            }
        }
        SparseRows { starts, indices, values }.finish(rows.len())
    }
}
