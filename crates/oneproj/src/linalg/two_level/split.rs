//! A loss's Hessian as each term's own block, and the correlations between the terms' coarse functions.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use super::partition::{Block, Partition};
use super::pivoted::Pivoted;
use crate::context::{Context, Stopped};
use crate::cost;
use crate::linalg::blocks::{add_lower, for_each_pair, mirror};
use crate::linalg::vector::add_scaled;
use crate::linalg::{Hessian, Matrix, Row, SparseRows};

/// A coarse function depends on others if they explain all but this share of its square.
const DEPENDENT: f64 = 1e-9;
/// The rows whose products are summed at once.
const PANEL: usize = 256;

/// What the inverse needs of a loss's Hessian, under any penalty.
pub struct Split {
    pub(super) partition: Arc<Partition>,
    /// Both triangles of the own blocks.
    pub(super) own: Matrix<'static>,
    /// For each term, its block of `Q'`: the products of its orthonormal coarse functions with its coordinates.
    pub(super) loadings: Vec<Mat<f64>>,
    /// Where each term's functions are among all.
    pub(super) spans: Vec<Range<usize>>,
    /// `C`, which is zero within a term.
    pub(super) correlations: Mat<f64>,
}

impl Split {
    pub(crate) fn new(
        hessian: &Hessian,
        partition: Arc<Partition>,
        context: &Context,
    ) -> Result<Self, Stopped> {
        let own = own_blocks(hessian, &partition);
        let (mut loadings, mut factors, mut spans) = (Vec::new(), Vec::new(), Vec::<Range<usize>>::new());
        let mut entries = Vec::new();
        for Block { columns, coarse } in &partition.blocks {
            let (mut products, mut squares) =
                (Mat::zeros(coarse.cols(), columns.len()), Mat::zeros(coarse.cols(), coarse.cols()));
            for (at, &col) in columns.iter().enumerate() {
                let column = products.col_as_slice_mut(at);
                own.row(col)
                    .for_each(|other, value| coarse.row(partition.places[other].1).add_to(value, column));
                coarse.row(at).for_each(|function, value| {
                    add_scaled(squares.col_as_slice_mut(function), value, column)
                });
            }
            let factor = Pivoted::new(squares.as_ref(), |at| DEPENDENT * squares[(at, at)]);
            let first = spans.last().map_or(0, |span| span.end);
            let mut places = vec![None; coarse.cols()];
            factor.pivots.iter().zip(first..).for_each(|(&pivot, place)| places[pivot] = Some(place));
            for (at, &col) in columns.iter().enumerate() {
                let kept = coarse.row(at).entries();
                entries.extend(kept.filter_map(|(function, value)| Some((col, places[function]?, value))));
            }
            spans.push(first..first + factor.pivots.len());
            loadings.push(factor.whitened(columns.len(), |at| products.col_as_slice(at)));
            factors.push(factor);
        }
        let count = spans.last().map_or(0, |span| span.end);
        let coarse =
            Matrix::from_triplets(own.rows(), count, entries).expect("the entries are shares of one");
        let mut correlations = congruent(hessian, &coarse, context)?;
        for (factor, span) in factors.iter().zip(&spans) {
            correlations.get_mut(span.clone(), span.clone()).fill(0.0);
            factor.whiten(correlations.get_mut(span.clone(), ..span.start));
            factor.whiten(correlations.get_mut(span.end.., span.clone()).transpose_mut());
        }
        mirror(&mut correlations);
        Ok(Self { partition, own, loadings, spans, correlations })
    }

    pub(crate) fn diagonal(&self) -> Vec<f64> {
        (0..self.own.rows()).map(|at| self.own.row(at).at(at)).collect()
    }
}

pub(super) fn own_blocks(hessian: &Hessian, Partition { blocks, places }: &Partition) -> Matrix<'static> {
    let mut own = SparseRows::default();
    match hessian {
        Hessian::Dense(lower) => {
            for (col, &(block, _)) in places.iter().enumerate() {
                let entries =
                    blocks[block].columns.iter().map(|&row| (row, lower[(row.max(col), row.min(col))]));
                own.push_row(entries.filter(|entry| entry.1 != 0.0));
            }
        }
        Hessian::Sparse(matrix) => (0..places.len()).for_each(|col| {
            own.push_row(matrix.row(col).nonzeros().filter(|entry| places[entry.0].0 == places[col].0));
        }),
        Hessian::Root { parts, shift } => {
            // A coordinate has few neighbours in its own term, so a list of them is searched.
            let mut sums: Vec<Vec<(usize, f64)>> =
                shift.iter().copied().enumerate().map(|it| vec![it]).collect();
            let mut seen: Vec<Vec<(usize, f64)>> = vec![Vec::new(); blocks.len()];
            for row in rows_of(parts) {
                for (col, value) in row.nonzeros() {
                    let (earlier, sums) = (&mut seen[places[col].0], &mut sums[col]);
                    sums[0].1 += value * value;
                    for &(other, factor) in &*earlier {
                        match sums.iter_mut().find(|sum| sum.0 == other) {
                            Some(sum) => sum.1 += value * factor,
                            None => sums.push((other, value * factor)),
                        }
                    }
                    earlier.push((col, value));
                }
                row.for_each(|col, _| seen[places[col].0].clear());
            }
            for col in 0..sums.len() {
                sums[col].sort_unstable_by_key(|sum| sum.0);
                let (earlier, own) = sums.split_at_mut(col);
                own[0].iter().rev().skip(1).for_each(|&(other, sum)| earlier[other].push((col, sum)));
            }
            sums.into_iter().for_each(|sums| own.push_row(sums.into_iter()));
        }
    }
    own.finish(places.len())
}

fn rows_of<'p>(parts: &'p [Matrix]) -> impl Iterator<Item = Row<'p>> {
    parts.iter().flat_map(|part| (0..part.rows()).map(|row| part.row(row)))
}

/// The lower triangle of `coarse' H coarse`, which need be right only between terms.
fn congruent(hessian: &Hessian, coarse: &Matrix, context: &Context) -> Result<Mat<f64>, Stopped> {
    let (dim, count) = (coarse.rows(), coarse.cols());
    let mut half = Mat::zeros(count, count);
    if let Hessian::Root { parts, .. } = hessian {
        let sums = context.threads.map(parts, |part| products(part, coarse, context));
        return sums.into_iter().try_fold(half, |total, sum| Ok(total + sum?));
    }
    // With `H = L + L'`, this is `coarse' L coarse`.
    let mut image = vec![0.0; count];
    for col in 0..dim {
        image.fill(0.0);
        match hessian {
            Hessian::Sparse(matrix) => {
                let below = matrix.row(col).entries().filter(|entry| entry.0 > col);
                below.for_each(|(row, value)| coarse.add_row(row, value, &mut image));
            }
            Hessian::Dense(lower) => coarse.add_rows(col..dim, &lower.col_as_slice(col)[col..], &mut image),
            Hessian::Root { .. } => {}
        }
        coarse
            .row(col)
            .for_each(|function, value| add_scaled(half.col_as_slice_mut(function), value, &image));
    }
    for_each_pair(count, |row, col| half[(row, col)] += half[(col, row)]);
    Ok(half)
}

/// The lower triangle of the products of the columns of `rows * coarse`.
fn products(rows: &Matrix, coarse: &Matrix, context: &Context) -> Result<Mat<f64>, Stopped> {
    let (count, one) = (coarse.cols(), crate::linalg::Threads::one());
    let (mut sum, mut panel) = (Mat::zeros(count, count), Mat::zeros(count, PANEL));
    for first in (0..rows.rows()).step_by(PANEL) {
        context.check()?;
        let (width, mut images) = (PANEL.min(rows.rows() - first), SparseRows::default());
        panel.fill(0.0);
        for at in 0..width {
            let image = panel.col_as_slice_mut(at);
            rows.row(first + at).for_each(|col, value| coarse.add_row(col, value, image));
        }
        let nonzeros = panel.col_as_slice(0).iter().filter(|&&value| value != 0.0).count();
        if cost::gram(count, 1, nonzeros, true) > cost::gram(count, 1, count, false) {
            add_lower(&mut sum, 1.0, panel.subcols(0, width), panel.subcols(0, width), &one);
            continue;
        }
        for image in (0..width).map(|at| panel.col_as_slice(at)) {
            images.push_row(image.iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
        }
        images.finish(count).add_gram(&mut sum);
    }
    Ok(sum)
}
