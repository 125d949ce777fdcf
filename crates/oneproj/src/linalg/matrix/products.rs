//! Products with many rows at once: the inner loops of every pass over the data.
//!
//! A compressed row does two loads and one multiplication an entry, so a bounds check on each is a
//! large part of its cost. These loops check the vector's length once instead.

#![allow(unsafe_code)]

use std::ops::Range;

use faer::Mat;

use super::{Matrix, Pattern};

/// A compressed row, for use with vectors that are as long as its matrix is wide.
#[derive(Clone, Copy)]
struct Unchecked<'a> {
    indices: &'a [u32],
    values: &'a [f64],
}

impl Unchecked<'_> {
    /// # Safety
    /// Every index must lie within `vector`.
    #[inline(always)]
    unsafe fn dot(self, vector: &[f64]) -> f64 {
        // SAFETY: the caller's promise.
        let at = |col: u32| unsafe { *vector.get_unchecked(col as usize) };
        let ((index_pairs, last_index), (value_pairs, last_value)) =
            (self.indices.as_chunks::<2>(), self.values.as_chunks::<2>());
        let last = last_index.iter().zip(last_value).fold(0.0, |_, (&col, value)| value * at(col));
        // Two sums halve the chain of dependent additions.
        let pairs = index_pairs.iter().zip(value_pairs);
        let (even, odd) =
            pairs.fold((last, 0.0), |(even, odd), (&[i, j], [a, b])| (even + a * at(i), odd + b * at(j)));
        even + odd
    }

    /// # Safety
    /// Every index must lie within `sum`.
    #[inline(always)]
    unsafe fn add_to(self, factor: f64, sum: &mut [f64]) {
        for (&col, value) in self.indices.iter().zip(self.values) {
            // SAFETY: the caller's promise.
            unsafe { *sum.get_unchecked_mut(col as usize) += factor * value };
        }
    }
}

impl Matrix<'_> {
    /// `rows`, if they are compressed. Panics unless every column lies within `length`.
    #[inline(always)]
    fn unchecked(&self, rows: Range<usize>, length: usize) -> Option<impl Iterator<Item = Unchecked<'_>>> {
        assert!(self.cols <= length);
        let Pattern { starts, indices } = self.pattern.as_ref()?;
        let (indices, values): (&[u32], &[f64]) = (indices, &self.values);
        let spans = starts[rows.start..=rows.end].windows(2);
        Some(spans.map(move |span| Unchecked {
            indices: &indices[span[0]..span[1]],
            values: &values[span[0]..span[1]],
        }))
    }

    /// `out[i] = <row i, vector>` for `rows`.
    pub(crate) fn dot_rows(&self, rows: Range<usize>, vector: &[f64], out: &mut [f64]) {
        match self.unchecked(rows.clone(), vector.len()) {
            // SAFETY: a pattern's indices are below `cols`, which `unchecked` compared with the length.
            Some(rows) => rows.zip(out).for_each(|(row, out)| *out = unsafe { row.dot(vector) }),
            None => rows.zip(out).for_each(|(row, out)| *out = self.row(row).dot(vector)),
        }
    }

    /// `sum += factors[i] * row i` for `rows`.
    pub(crate) fn add_rows(&self, rows: Range<usize>, factors: &[f64], sum: &mut [f64]) {
        match self.unchecked(rows.clone(), sum.len()) {
            // SAFETY: as in `dot_rows`.
            Some(rows) => rows.zip(factors).for_each(|(row, &factor)| unsafe { row.add_to(factor, sum) }),
            None => rows.zip(factors).for_each(|(row, &factor)| self.row(row).add_to(factor, sum)),
        }
    }

    /// Adds the lower triangle of `self' * self` to `lower`. Panics unless the rows are compressed.
    ///
    /// Row by row, the sums would land all over a matrix that no cache holds. So the entries are sorted by
    /// column first, and each column of `lower` takes all of its sums at once.
    pub(crate) fn add_gram(&self, lower: &mut Mat<f64>) {
        let Pattern { starts, indices } = self.pattern.as_ref().expect("the rows are compressed");
        assert!(self.cols <= lower.nrows());
        let (indices, values): (&[u32], &[f64]) = (indices, &self.values);
        let mut ends = vec![0; self.cols + 1];
        indices.iter().for_each(|&col| ends[col as usize + 1] += 1);
        (0..self.cols).for_each(|col| ends[col + 1] += ends[col]);
        // For each entry, the rest of its row. Filling them in moves each start in `ends` to its end.
        let mut tails = vec![(0, 0); indices.len()];
        for span in starts.windows(2) {
            for at in span[0]..span[1] {
                let end = &mut ends[indices[at] as usize];
                (tails[*end], *end) = ((at, span[1]), *end + 1);
            }
        }
        let mut start = 0;
        for (col, &end) in ends[..self.cols].iter().enumerate() {
            let sums = lower.col_as_slice_mut(col);
            for &(from, to) in &tails[std::mem::replace(&mut start, end)..end] {
                let tail = Unchecked { indices: &indices[from..to], values: &values[from..to] };
                // SAFETY: a pattern's indices are below `cols`, which is at most the length of a column.
                unsafe { tail.add_to(values[from], sums) };
            }
        }
    }

    /// `sum += self' * self * vector`, reading each row from memory once.
    pub(crate) fn add_gram_product(&self, vector: &[f64], sum: &mut [f64]) {
        let mut scores = [0.0; 32];
        for first in (0..self.rows).step_by(scores.len()) {
            let rows = first..self.rows.min(first + scores.len());
            self.dot_rows(rows.clone(), vector, &mut scores);
            self.add_rows(rows, &scores, sum);
        }
    }
}
