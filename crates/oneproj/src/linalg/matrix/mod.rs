//! A matrix that is read by rows, dense, compressed or coded, owned or borrowed.

mod codes;
mod columns;
mod products;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use faer::MatRef;

pub(crate) use self::codes::Codes;
pub use self::codes::Positions;
use super::Direction;
use super::vector::{add_scaled, dot, vectorised};
use crate::error::{Error, Result, ensure};

/// Below this share of nonzeros, indexed rows beat contiguous ones.
const SPARSE_BELOW: f64 = 0.25;

/// A matrix of finite numbers, stored by rows: dense, or compressed (CSR).
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<'a> {
    rows: usize,
    cols: usize,
    values: Cow<'a, [f64]>,
    pattern: Option<Pattern<'a>>,
    /// These take the place of the values and the pattern.
    codes: Option<Arc<Codes>>,
}

/// Row `i` owns `indices[starts[i]..starts[i + 1]]`, which rise strictly and stay below `cols`.
#[derive(Clone, Debug, PartialEq)]
struct Pattern<'a> {
    starts: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
}

/// One row of a [`Matrix`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) values: &'a [f64],
    pub(crate) indices: Option<&'a [u32]>,
}

/// Whether `indices` stay below `cols`, and fail to rise only where a row starts. Short rows need no loop of their own.
fn is_pattern(cols: usize, starts: &[usize], indices: &[u32]) -> bool {
    let (falls, most) = vectorised(
        #[inline(always)]
        || {
            let falls =
                indices.iter().zip(indices.get(1..).unwrap_or_default()).map(|(a, b)| usize::from(a >= b));
            (falls.sum::<usize>(), indices.iter().fold(0, |most, &col| col.max(most)))
        },
    );
    let is_fall =
        |&&[start, end]: &&[usize; 2]| 0 < start && start < end && indices[start - 1] >= indices[start];
    (most as usize) < cols && starts.array_windows().filter(is_fall).count() == falls
}

impl<'a> Matrix<'a> {
    /// A dense matrix from its entries, row after row.
    pub fn dense(rows: usize, cols: usize, values: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let values = values.into();
        ensure!(
            rows.checked_mul(cols) == Some(values.len()),
            "{} values do not fill a {rows} x {cols} matrix",
            values.len()
        );
        Self { rows, cols, values, pattern: None, codes: None }.checked()
    }

    /// A compressed matrix. Row `i` holds entries `starts[i]..starts[i + 1]` of `indices` and
    /// `values`, in rising order of column.
    pub fn sparse(
        cols: usize,
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        let (starts, indices, values) = (starts.into(), indices.into(), values.into());
        ensure!(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last() == Some(&values.len())
                && indices.len() == values.len(),
            "the row starts of a sparse matrix must rise from 0 to its number of entries"
        );
        let suspects = if is_pattern(cols, &starts, &indices) { &[] } else { &starts[..] };
        for (row, span) in suspects.windows(2).enumerate() {
            let columns = &indices[span[0]..span[1]];
            if !columns.is_sorted_by(|a, b| a < b) {
                let cause = "its column indices repeat or are out of order".into();
                return Err(Error::Row { row, cause });
            }
            if let Some(last) = columns.last().filter(|&&last| last as usize >= cols) {
                let cause = format!("column {last} is beyond the matrix's {cols} columns");
                return Err(Error::Row { row, cause });
            }
        }
        let rows = starts.len() - 1;
        Self { rows, cols, values, pattern: Some(Pattern { starts, indices }), codes: None }.checked()
    }

    /// A compressed matrix from `(row, column, value)` entries in any order. Repeats are summed.
    pub fn from_triplets(rows: usize, cols: usize, mut entries: Vec<(usize, usize, f64)>) -> Result<Self> {
        ensure!(cols < u32::MAX as usize, "{cols} columns are too many: the limit is 2^32 - 2");
        entries.sort_by_key(|&(row, col, _)| (row, col));
        let mut builder = SparseRows::default();
        for repeats in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (row, col, _) = repeats[0];
            ensure!(row < rows && col < cols, "entry ({row}, {col}) lies outside a {rows} x {cols} matrix");
            builder.end_rows(row);
            builder.push(col, repeats.iter().map(|entry| entry.2).sum());
        }
        builder.end_rows(rows);
        builder.finish(cols).checked()
    }

    /// A design of interpolated `tables`, each with its first column and its places among the `axes`. One without axes is a
    /// column of ones. It passes for a compressed matrix, and makes a compressed copy if a single row is ever read.
    #[doc(hidden)]
    pub fn coded(
        rows: usize,
        cols: usize,
        axes: Vec<Positions>,
        tables: &[(usize, Vec<usize>)],
    ) -> Result<Self> {
        let codes = Some(Arc::new(Codes::new((rows, cols), axes, tables)?));
        Self { cols, codes, ..Self::empty(rows) }.checked()
    }

    pub(crate) fn codes(&self) -> Option<&Codes> {
        self.codes.as_deref()
    }

    fn checked(self) -> Result<Self> {
        ensure!(self.cols < u32::MAX as usize, "{} columns are too many: the limit is 2^32 - 2", self.cols);
        // No early exit, so that the common case vectorises.
        if vectorised(
            #[inline(always)]
            || self.values.iter().fold(true, |finite, value| finite & value.is_finite()),
        ) {
            return Ok(self);
        }
        for row in 0..self.rows {
            if let Some((col, value)) = self.row(row).entries().find(|entry| !entry.1.is_finite()) {
                let cause = format!("column {col} is {value}, not a finite number");
                return Err(Error::Row { row, cause });
            }
        }
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The number of entries in memory.
    pub fn stored(&self) -> usize {
        self.codes().map_or(self.values.len(), |codes| self.rows * codes.row_length())
    }

    /// Whether the rows are compressed.
    pub fn is_sparse(&self) -> bool {
        self.pattern.is_some() || self.codes.is_some()
    }

    /// Row `index`. Panics if there is none.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        let Matrix { values, pattern, .. } = self.plain();
        match pattern {
            None => Row { values: &values[index * self.cols..][..self.cols], indices: None },
            Some(Pattern { starts, indices }) => {
                let span = starts[index]..starts[index + 1];
                Row { values: &values[span.clone()], indices: Some(&indices[span]) }
            }
        }
    }

    /// The same matrix, dense or compressed.
    #[inline(always)]
    fn plain(&self) -> &Matrix<'a> {
        if let Some(codes) = &self.codes { codes.expanded() } else { self }
    }

    /// Visits each stored entry of `rows`, with the row's place among them and the column. Rows may take turns.
    #[inline(always)]
    pub(crate) fn for_each_entry(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        match self.codes() {
            Some(codes) => codes.for_each_entry(rows, visit),
            None => rows
                .enumerate()
                .for_each(|(at, row)| self.row(row).for_each(|col, value| visit(at, col, value))),
        }
    }

    /// The chosen `rows`, each times its factor, compressed.
    pub(crate) fn scaled_rows(&self, rows: &[(usize, f64)]) -> Matrix<'static> {
        if let Some(codes) = self.codes() {
            return codes.compressed(rows);
        }
        let entries = rows.iter().map(|row| self.row(row.0).values.len()).sum();
        let mut scaled = SparseRows::with_capacity(rows.len(), entries);
        for &(row, factor) in rows {
            scaled.push_row(self.row(row).entries().map(|(col, value)| (col, factor * value)));
        }
        scaled.finish(self.cols)
    }

    /// Whether the two store the same places.
    pub(crate) fn has_pattern_of(&self, other: &Self) -> bool {
        (self.rows, self.cols) == (other.rows, other.cols) && self.plain().pattern == other.plain().pattern
    }

    /// The same matrix, borrowed.
    pub fn view(&self) -> Matrix<'_> {
        let pattern = self.pattern.as_ref().map(|pattern| Pattern {
            starts: Cow::Borrowed(&pattern.starts),
            indices: Cow::Borrowed(&pattern.indices),
        });
        Matrix {
            rows: self.rows,
            cols: self.cols,
            values: Cow::Borrowed(&self.values),
            pattern,
            codes: self.codes.clone(),
        }
    }

    /// The matrix with zero columns added on the right, up to `cols`.
    #[doc(hidden)]
    pub fn widen(self, cols: usize) -> Result<Self> {
        ensure!(cols >= self.cols, "a matrix of {} columns does not fit in {cols}", self.cols);
        if cols == self.cols {
            return Ok(self);
        }
        let sparse = if self.pattern.is_some() { self } else { self.compressed(cols) };
        Self { cols, ..sparse }.checked()
    }

    /// The matrix in the layout that suits it: compressed if it is mostly zeros, else dense.
    /// The choice depends on the entries alone, so a result does not depend on a file's format.
    pub fn compact(self) -> Self {
        if self.codes.is_some() {
            return self;
        }
        let (enough, mut nonzeros) =
            ((SPARSE_BELOW * self.rows as f64 * self.cols as f64).ceil() as usize, 0);
        for values in self.values.chunks(1 << 12) {
            nonzeros += vectorised(
                #[inline(always)]
                || values.iter().map(|&value| usize::from(value != 0.0)).sum::<usize>(),
            );
            if nonzeros >= enough {
                break;
            }
        }
        if nonzeros < enough {
            let is_tight = self.is_sparse() && nonzeros == self.stored();
            return if is_tight { self } else { self.compressed(self.cols) };
        }
        self.densified()
    }

    pub(crate) fn densified(self) -> Self {
        if !self.is_sparse() {
            return self;
        }
        let mut values = vec![0.0; self.rows * self.cols];
        for row in 0..self.rows {
            for (col, value) in self.row(row).entries() {
                values[row * self.cols + col] = value;
            }
        }
        Self { values: values.into(), pattern: None, codes: None, ..self }
    }

    /// The first `cols` columns of a matrix whose others are zero.
    pub(crate) fn narrowed(&self, cols: usize) -> Matrix<'static> {
        self.compressed(cols).compact()
    }

    /// A dense matrix whose entries the caller vouches for.
    pub(crate) fn dense_unchecked(cols: usize, values: Vec<f64>) -> Self {
        Self { rows: values.len() / cols, cols, values: values.into(), pattern: None, codes: None }
    }

    /// A matrix of so many `rows` and no columns.
    pub(crate) fn empty(rows: usize) -> Self {
        Self { rows, cols: 0, values: Vec::new().into(), pattern: None, codes: None }
    }

    pub(crate) fn as_dense(&self) -> Option<MatRef<'_, f64>> {
        (!self.is_sparse()).then(|| MatRef::from_row_major_slice(&self.values, self.rows, self.cols))
    }

    /// Adds the rows of `more`, which is no wider, below. The result is compressed if either is.
    pub(crate) fn append(&mut self, more: &Matrix) {
        assert!(more.cols <= self.cols);
        if self.codes.is_some()
            || (more.rows > 0 && !self.is_sparse() && (more.is_sparse() || more.cols < self.cols))
        {
            *self = self.compressed(self.cols);
        }
        let values = self.values.to_mut();
        match &mut self.pattern {
            None => values.extend_from_slice(&more.values),
            Some(Pattern { starts, indices }) => {
                for row in (0..more.rows).map(|row| more.row(row)) {
                    indices.to_mut().extend(row.nonzeros().map(|entry| entry.0 as u32));
                    values.extend(row.nonzeros().map(|entry| entry.1));
                    starts.to_mut().push(values.len());
                }
            }
        }
        self.rows += more.rows;
    }

    /// A compressed copy without stored zeros, as wide as `cols`.
    pub(crate) fn compressed(&self, cols: usize) -> Matrix<'static> {
        let mut builder = SparseRows::default();
        for row in 0..self.rows {
            builder.push_row(self.row(row).nonzeros());
        }
        builder.finish(cols)
    }
}

impl<'a> Row<'a> {
    /// The stored `(column, value)` entries, in rising order of column.
    #[inline(always)]
    pub fn entries(self) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + 'a {
        let column = move |at: usize| self.indices.map_or(at, |indices| indices[at] as usize);
        self.values.iter().enumerate().map(move |(at, &value)| (column(at), value))
    }

    /// Visits each of the [`entries`](Self::entries), in a loop that suits the layout.
    #[inline(always)]
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self.indices {
            None => self.values.iter().enumerate().for_each(
                #[inline(always)]
                |(col, &value)| visit(col, value),
            ),
            Some(indices) => indices.iter().zip(self.values).for_each(
                #[inline(always)]
                |(&col, &value)| visit(col as usize, value),
            ),
        }
    }

    /// Where column `col` is stored, if it is.
    pub(crate) fn place(self, col: usize) -> Option<usize> {
        self.indices.map_or(Some(col).filter(|&col| col < self.values.len()), |indices| {
            indices.binary_search(&(col as u32)).ok()
        })
    }

    /// The entry in column `col`.
    #[inline]
    pub(crate) fn at(self, col: usize) -> f64 {
        match self.pair() {
            Some([(own, value), _] | [_, (own, value)]) if own == col => value,
            _ => self.place(col).map_or(0.0, |place| self.values[place]),
        }
    }

    /// The entries of a compressed row that stores exactly two.
    #[inline(always)]
    pub(crate) fn pair(self) -> Option<[(usize, f64); 2]> {
        let (&[first, second], &[a, b]) = (self.indices?, self.values) else { return None };
        Some([(first as usize, a), (second as usize, b)])
    }

    /// The entries that are not zero.
    #[inline(always)]
    pub(crate) fn nonzeros(self) -> impl Iterator<Item = (usize, f64)> + Clone + 'a {
        self.entries().filter(|entry| entry.1 != 0.0)
    }

    /// The inner product with `vector`. Panics if that is shorter than the row.
    #[inline(always)]
    pub fn dot(self, vector: &[f64]) -> f64 {
        match self.indices {
            None => dot(self.values, &vector[..self.values.len()]),
            Some(indices) => indices
                .iter()
                .zip(self.values)
                .fold(0.0, |sum, (&col, value)| sum + value * vector[col as usize]),
        }
    }

    /// Adds `factor` times the row to `vector`.
    #[inline(always)]
    pub(crate) fn add_to(self, factor: f64, vector: &mut [f64]) {
        match self.indices {
            None => add_scaled(&mut vector[..self.values.len()], factor, self.values),
            Some(indices) => indices
                .iter()
                .zip(self.values)
                .for_each(|(&col, value)| vector[col as usize] += factor * value),
        }
    }

    /// The norm of the row with each entry multiplied by its column's `factors`.
    #[inline]
    pub(crate) fn scaled_norm(self, factors: &[f64]) -> f64 {
        if self.indices.is_some() {
            return self.entries().map(|(col, value)| (value * factors[col]).powi(2)).sum::<f64>().sqrt();
        }
        // Separate sums let the loop vectorise.
        let ((fours, rest), factors) =
            (self.values.as_chunks::<4>(), factors[..self.values.len()].as_chunks::<4>());
        let sums = fours.iter().zip(factors.0).fold([0.0; 4], |sums, (values, factors)| {
            std::array::from_fn(|at| sums[at] + (values[at] * factors[at]).powi(2))
        });
        let rest = rest.iter().zip(factors.1).map(|(value, factor)| (value * factor).powi(2));
        sums.into_iter().chain(rest).sum::<f64>().sqrt()
    }

    /// The entries of a compressed row from the `first` one on.
    #[inline(always)]
    pub(crate) fn from(self, first: usize) -> Self {
        Self { values: &self.values[first..], indices: self.indices.map(|indices| &indices[first..]) }
    }

    pub(crate) fn direction(self) -> Direction<'a> {
        match self.indices {
            None => Direction::Dense(self.values),
            Some(indices) => Direction::Sparse { indices, values: self.values },
        }
    }
}

/// Builds a compressed matrix row by row, from columns that rise within each row.
pub(crate) struct SparseRows {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Default for SparseRows {
    fn default() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }
}

impl SparseRows {
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, indices: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    pub fn stored(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn push(&mut self, col: usize, value: f64) {
        self.indices.push(col as u32);
        self.values.push(value);
    }

    /// Closes rows until there are `rows` of them.
    pub fn end_rows(&mut self, rows: usize) {
        self.starts.resize(rows + 1, self.values.len());
    }

    #[inline]
    pub fn push_row(&mut self, entries: impl Iterator<Item = (usize, f64)>) {
        entries.for_each(|(col, value)| self.push(col, value));
        self.starts.push(self.values.len());
    }

    pub fn finish(self, cols: usize) -> Matrix<'static> {
        // The unchecked products rest on this.
        assert!(self.indices.iter().copied().max().is_none_or(|last| (last as usize) < cols));
        let rows = self.starts.len() - 1;
        let pattern = Pattern { starts: self.starts.into(), indices: self.indices.into() };
        Matrix { rows, cols, values: self.values.into(), pattern: Some(pattern), codes: None }
    }
}
