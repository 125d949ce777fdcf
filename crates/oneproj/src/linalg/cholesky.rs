//! Cholesky factors by dense panels, within an *envelope*: for each column, the row from which it and all earlier
//! columns are zero. The factor is zero there too, so blocks along a diagonal cost only their own factors.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut};

use super::eigen;
use super::vector::{add_scaled, dot};
use crate::context::{Context, Stopped};

/// The columns that are factored between two looks at the run's limits.
pub const PANEL: usize = 256;
/// Those of a band. Each adds to the rows that its panel updates.
const BAND_PANEL: usize = 64;

/// That of a `lower` triangle.
pub fn envelope(lower: &Mat<f64>) -> Vec<usize> {
    let mut end = 0;
    let extend = |col: usize| {
        end = usize::max(end, col + 1);
        end +=
            lower.col_as_slice(col)[end..].iter().rposition(|&entry| entry != 0.0).map_or(0, |last| last + 1);
        end
    };
    (0..lower.ncols()).map(extend).collect()
}

/// Overwrites the `lower` triangle with its factor, and says whether there is one.
pub fn factor(mut lower: MatMut<f64>, ends: &[usize], context: &Context) -> Result<bool, Stopped> {
    for (first, width, side) in panels(ends, PANEL) {
        if !eliminate(lower.rb_mut().submatrix_mut(first, first, side, side), width, context)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Applies `L^-1`, given each `column` of `L` from the diagonal to the envelope.
pub fn forward<'a>(column: impl Fn(usize) -> &'a [f64], vector: &mut [f64]) {
    for col in 0..vector.len() {
        if vector[col] != 0.0 {
            let column = column(col);
            let (pivot, below) = vector[col..][..column.len()].split_at_mut(1);
            pivot[0] /= column[0];
            add_scaled(below, -pivot[0], &column[1..]);
        }
    }
}

/// Applies `L'^-1`.
pub fn backward<'a>(column: impl Fn(usize) -> &'a [f64], vector: &mut [f64]) {
    for col in (0..vector.len()).rev() {
        let column = column(col);
        vector[col] = (vector[col] - dot(&column[1..], &vector[col + 1..col + column.len()])) / column[0];
    }
}

/// A lower triangle that stores little beyond its envelope. As in LAPACK's band storage, each column starts one row
/// further down than the last, so a square on the diagonal is a strided matrix, of which only the lower half is its own.
pub struct Band {
    ends: Vec<usize>,
    stride: usize,
    values: Vec<f64>,
}

impl Band {
    /// `None` if there is no room for it.
    pub fn new(ends: Vec<usize>) -> Option<Self> {
        let stride = panels(&ends, BAND_PANEL).map(|(.., side)| side).max()?;
        let (length, mut values) = (ends.len() * (stride + 1), Vec::new());
        values.try_reserve_exact(length).ok()?;
        values.resize(length, 0.0);
        Some(Self { ends, stride, values })
    }

    pub fn clear(&mut self) {
        self.values.fill(0.0);
    }

    /// The entry of a pair of coordinates within the envelope, in either order.
    pub fn entry(&mut self, one: usize, other: usize) -> &mut f64 {
        &mut self.values[one.min(other) * self.stride + one.max(other)]
    }

    /// As [`factor`].
    pub fn factor(&mut self, context: &Context) -> Result<bool, Stopped> {
        for (first, width, side) in panels(&self.ends, BAND_PANEL) {
            let values = &mut self.values[first * (self.stride + 1)..];
            let square = MatMut::from_column_major_slice_with_stride_mut(values, side, side, self.stride);
            if !eliminate(square, width, context)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Applies the inverse of the matrix that was factored.
    pub fn solve(&self, vector: &mut [f64]) {
        let column = |col: usize| &self.values[col * self.stride..][col..self.ends[col]];
        forward(column, vector);
        backward(column, vector);
    }
}

/// Of each panel: its first column, its width, and the side of the square that it updates.
fn panels(ends: &[usize], widest: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let panel = move |first: usize| {
        let width = widest.min(ends.get(first)? - first);
        Some((first, width, ends[first + width - 1] - first))
    };
    std::iter::successors(panel(0), move |&(first, width, _)| panel(first + width))
}

/// Factors the first columns of a `square`, and updates the rest. It writes only to the lower triangle.
fn eliminate(square: MatMut<f64>, width: usize, context: &Context) -> Result<bool, Stopped> {
    context.check()?;
    let work = (square.nrows().pow(2) * width) as f64 / 6.0;
    let (mut corner, _, mut below, trailing) = square.split_at_mut(width, width);
    Ok(context.threads.faer(work, |par| {
        let mut own = Mat::zeros(width, width);
        own.copy_from_triangular_lower(corner.rb());
        let is_definite = eigen::factor(&mut own, par);
        corner.copy_from_triangular_lower(&own);
        solve_lower_triangular_in_place(own.as_ref(), below.rb_mut().transpose_mut(), par);
        let (lower, whole, below) =
            (BlockStructure::TriangularLower, BlockStructure::Rectangular, below.rb());
        matmul(trailing, lower, Accum::Add, below, whole, below.transpose(), whole, -1.0, par);
        is_definite
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::vector::{difference, max_abs};

    #[test]
    fn a_band_and_a_square_solve_alike_within_any_envelope() {
        for (side, block, overlap) in [(1, 1, 0), (9, 1, 0), (9, 2, 1), (300, 100, 0), (600, 270, 70)] {
            let mut context = Context::new(7, 1).unwrap();
            let mut lower = Mat::from_fn(side, side, |row, col| match row.cmp(&col) {
                std::cmp::Ordering::Equal => side as f64,
                std::cmp::Ordering::Greater if row < (col / block + 1) * block + overlap => context.uniform(),
                _ => 0.0,
            });
            let (ends, truth) = (envelope(&lower), Vec::from_iter((0..side).map(|_| context.normal())));
            assert_eq!(ends[0], side.min(block + overlap));
            let product =
                |row: usize| (0..side).map(|col| lower[(row.max(col), row.min(col))] * truth[col]).sum();
            let mut vectors = [(); 2].map(|()| Vec::from_iter((0..side).map(product)));

            let mut band = Band::new(ends.clone()).unwrap();
            (0..side)
                .for_each(|col| (col..ends[col]).for_each(|row| *band.entry(row, col) = lower[(row, col)]));
            assert!(band.factor(&context).unwrap() && factor(lower.as_mut(), &ends, &context).unwrap());
            band.solve(&mut vectors[0]);
            let column = |col: usize| &lower.col_as_slice(col)[col..ends[col]];
            forward(column, &mut vectors[1]);
            backward(column, &mut vectors[1]);
            assert!(vectors.iter().all(|vector| max_abs(difference(vector, &truth)) < 1e-12), "side {side}");
        }
    }
}
