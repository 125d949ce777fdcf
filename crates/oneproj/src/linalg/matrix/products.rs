//! Products with many rows at once: the inner loops of every pass over the data.
//!
//! A compressed row does two loads and one multiplication an entry, so a bounds check on each is a
//! large part of its cost. These loops check the vector's length once instead.

#![allow(unsafe_code)]

use std::ops::Range;

use faer::Mat;

use super::{Matrix, Pattern, Row};
use crate::linalg::vector::{four_dots, vectorised};

/// The entries that take a small part of the second cache, and those that the last is likely to hold.
const NEAR: usize = 1 << 12;
const CACHED: usize = 1 << 21;
/// Codes are read an axis at a time, and memory keeps up only with runs of so many rows.
const CODED: usize = 2048;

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

/// Asks for the cache line `ahead` entries past the start of `values`, which may lie anywhere.
#[inline(always)]
fn prefetch<T>(values: &[T], ahead: usize) {
    let _address = values.as_ptr().wrapping_add(ahead);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch of any address is harmless.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// Adds four dense rows to `sum`, which is written only once, and fetches what lies so far `ahead` of them.
#[inline]
fn add_four(rows: [&[f64]; 4], [p, q, r, s]: [f64; 4], sum: &mut [f64], ahead: usize) {
    let ((lines, rest), [a, b, c, d]) = (sum.as_chunks_mut::<8>(), rows.map(<[f64]>::as_chunks::<8>));
    vectorised(
        #[inline(always)]
        || {
            for ((((sum, a), b), c), d) in lines.iter_mut().zip(a.0).zip(b.0).zip(c.0).zip(d.0) {
                [a, b, c, d].into_iter().for_each(|line| prefetch(line, ahead));
                *sum = std::array::from_fn(|at| sum[at] + (p * a[at] + q * b[at]) + (r * c[at] + s * d[at]));
            }
        },
    );
    for (at, sum) in rest.iter_mut().enumerate() {
        *sum = *sum + (p * a.1[at] + q * b.1[at]) + (r * c.1[at] + s * d.1[at]);
    }
}

impl Matrix<'_> {
    /// `rows`, if they are compressed. Panics unless every column lies within `length`.
    #[inline(always)]
    fn unchecked(&self, rows: Range<usize>, length: usize) -> Option<impl Iterator<Item = Unchecked<'_>>> {
        assert!(self.cols <= length);
        let Matrix { values, pattern, .. } = self.plain();
        let Pattern { starts, indices } = pattern.as_ref()?;
        let (indices, values): (&[u32], &[f64]) = (indices, values);
        let spans = starts[rows.start..=rows.end].windows(2);
        Some(spans.map(move |span| Unchecked {
            indices: &indices[span[0]..span[1]],
            values: &values[span[0]..span[1]],
        }))
    }

    /// `<row, vector>`.
    #[inline(always)]
    pub(crate) fn dot_row(&self, row: usize, vector: &[f64]) -> f64 {
        match self.unchecked(row..row + 1, vector.len()).and_then(|mut rows| rows.next()) {
            // SAFETY: as in `dot_rows`.
            Some(row) => unsafe { row.dot(vector) },
            None => self.row(row).dot(vector),
        }
    }

    /// `sum += factor * row`.
    #[inline(always)]
    pub(crate) fn add_row(&self, row: usize, factor: f64, sum: &mut [f64]) {
        match self.unchecked(row..row + 1, sum.len()).and_then(|mut rows| rows.next()) {
            // SAFETY: as in `dot_rows`.
            Some(row) => unsafe { row.add_to(factor, sum) },
            None => self.row(row).add_to(factor, sum),
        }
    }

    /// Asks for the start of a `row` that will soon be read out of order, if there is one.
    #[inline(always)]
    pub(crate) fn fetch(&self, row: usize) {
        if let Some(Row { values, indices: Some(indices) }) = (row < self.rows).then(|| self.row(row)) {
            (0..4).for_each(|line| prefetch(indices, 16 * line));
            (0..8).for_each(|line| prefetch(values, 8 * line));
        }
    }

    /// `out[i] = <row i, vector>` for `rows`.
    pub(crate) fn dot_rows(&self, rows: Range<usize>, vector: &[f64], out: &mut [f64]) {
        if let Some(codes) = self.codes() {
            return codes.dot_rows(rows, vector, out);
        }
        match self.unchecked(rows.clone(), vector.len()) {
            // SAFETY: a pattern's indices are below `cols`, which `unchecked` compared with the length.
            Some(rows) => rows.zip(out).for_each(|(row, out)| *out = unsafe { row.dot(vector) }),
            None => {
                let (fours, rest) = out[..rows.len()].as_chunks_mut::<4>();
                for (out, first) in fours.iter_mut().zip(rows.clone().step_by(4)) {
                    *out = four_dots(self.four_rows(first), &vector[..self.cols]);
                }
                rest.iter_mut().rev().zip(rows.rev()).for_each(|(out, row)| *out = self.row(row).dot(vector));
            }
        }
    }

    /// `sum += factors[i] * row i` for `rows`.
    ///
    /// A pass has just read these rows for their scores, and memory would now lie idle. So the next ones are fetched.
    pub(crate) fn add_rows(&self, rows: Range<usize>, factors: &[f64], sum: &mut [f64]) {
        if let Some(codes) = self.codes() {
            return codes.add_rows(rows, factors, sum);
        }
        let ahead = self
            .pattern
            .as_ref()
            .filter(|_| self.stored() > CACHED)
            .map(|pattern| pattern.starts[rows.end] - pattern.starts[rows.start]);
        match self.unchecked(rows.clone(), sum.len()) {
            Some(rows) => rows.zip(factors).for_each(|(row, &factor)| {
                if let Some(ahead) = ahead {
                    prefetch(row.indices, ahead);
                    prefetch(row.values, ahead);
                    prefetch(row.values, ahead + 8);
                }
                // SAFETY: as in `dot_rows`.
                unsafe { row.add_to(factor, sum) }
            }),
            None => {
                let ((fours, rest), ahead) = (factors[..rows.len()].as_chunks::<4>(), rows.len() * self.cols);
                for (&factors, first) in fours.iter().zip(rows.clone().step_by(4)) {
                    add_four(self.four_rows(first), factors, &mut sum[..self.cols], ahead);
                }
                rest.iter()
                    .rev()
                    .zip(rows.rev())
                    .for_each(|(&factor, row)| self.row(row).add_to(factor, sum));
            }
        }
    }

    #[inline(always)]
    fn four_rows(&self, first: usize) -> [&[f64]; 4] {
        std::array::from_fn(|at| &self.values[(first + at) * self.cols..][..self.cols])
    }

    /// The rows, up to `most`, that stay in the second cache between their scores and their part of the gradient.
    pub(crate) fn rows_in_cache(&self, most: usize) -> usize {
        if self.codes.is_some() {
            return most.min(CODED);
        }
        (NEAR * self.rows / self.stored().max(1)).next_multiple_of(4).clamp(4, most)
    }

    /// Adds the lower triangle of `self' * self` to `lower`. Panics unless the rows are compressed.
    ///
    /// Two entries of a row go through the rest of it together. They share its loads, and their misses of the cache overlap.
    pub(crate) fn add_gram(&self, lower: &mut Mat<f64>) {
        let rows =
            self.unchecked(0..self.rows, lower.nrows().min(lower.ncols())).expect("the rows are compressed");
        let (stride, first) = (lower.col_stride() as usize, lower.as_ptr_mut());
        let add = |row: u32, col: u32, term: f64| {
            // SAFETY: both are among a pattern's indices, which are below `cols` and so within `lower`.
            unsafe { *first.add(col as usize * stride + row as usize) += term };
        };
        for Unchecked { mut indices, mut values } in rows {
            while let (&[i, j, ..], &[a, b, ..]) = (indices, values) {
                add(i, i, a * a);
                for (&row, value) in indices[1..].iter().zip(&values[1..]) {
                    add(row, i, a * value);
                    add(row, j, b * value);
                }
                (indices, values) = (&indices[2..], &values[2..]);
            }
            indices.iter().zip(values).for_each(|(&last, value)| add(last, last, value * value));
        }
    }

    /// `sum += self' * self * vector`, reading each row from memory once.
    pub(crate) fn add_gram_product(&self, vector: &[f64], sum: &mut [f64]) {
        let mut scores = [0.0; 32];
        let count = self.rows_in_cache(scores.len());
        for first in (0..self.rows).step_by(count) {
            let rows = first..self.rows.min(first + count);
            self.dot_rows(rows.clone(), vector, &mut scores);
            self.add_rows(rows, &scores, sum);
        }
    }
}
