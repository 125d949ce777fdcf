//! The inverse of `M = S + Q C Q'`.
//!
//! Let the *modes* `W` be a basis of `S^-1 Q` with `W' S W = I`, and `N = W' M W`. Then
//!
//! ```text
//! M^-1 = S^-1 + W (N^-1 - I) W'
//! ```
//!
//! The modes bend to the penalty, however stiff it is. Those that it all but removes are left out.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::pivoted::Pivoted;
use super::split::Split;
use crate::context::{Context, Stopped};
use crate::linalg::ldl::Ldl;
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Matrix, Preconditioner, RIDGE, SparseRows};

/// A row of a penalty with more entries than this, such as a mean over all levels, would fill the sparse factors.
pub const LONGEST_ROW: usize = 128;
/// The share of a mode's curvature that must be the loss's.
const NEGLIGIBLE: f64 = 1e-5;
/// The ridges on `N` that are tried in turn. Stiff penalties leave it fewer digits.
const RIDGES: [f64; 3] = [RIDGE, 1e-6, 1e-3];

/// Terms that the penalty ties together.
pub(super) struct Group {
    terms: Vec<usize>,
    pub columns: Vec<usize>,
    /// The upper triangle of its block of `S`, and the factor of that.
    upper: Matrix<'static>,
    pub factor: Ldl,
    /// `W'`, with a column for each coordinate, and `Q' W`.
    pub modes: Mat<f64>,
    images: Mat<f64>,
}

/// Under one penalty.
pub struct Inverse {
    pub(super) groups: Vec<Group>,
    /// Where each group's modes begin among all, and their number.
    pub(super) firsts: Vec<usize>,
    /// The group of each coordinate, and its place in that.
    pub(super) places: Vec<(usize, usize)>,
    /// The factor of `N`.
    pub(super) coupling: Preconditioner,
}

impl Inverse {
    /// Under the `penalty` with both these triangles. `None` if the numbers break down. What has not changed is taken
    /// from an `earlier` inverse, which must be of the same `split`.
    pub fn new(
        split: &Split,
        penalty: &Matrix,
        earlier: Option<Self>,
        context: &Context,
    ) -> Result<Option<Self>, Stopped> {
        let (blocks, mut places) = (&split.partition.blocks, vec![(0, 0); penalty.rows()]);
        let mut known: Vec<Option<Group>> = blocks.iter().map(|_| None).collect();
        for group in earlier.into_iter().flat_map(|earlier| earlier.groups) {
            let first = group.terms[0];
            known[first] = Some(group);
        }
        let (mut groups, mut firsts) = (Vec::new(), vec![0]);
        for (at, terms) in tied(split, penalty).into_iter().enumerate() {
            context.check()?;
            let columns: Vec<usize> = terms.iter().flat_map(|&term| &blocks[term].columns).copied().collect();
            columns.iter().enumerate().for_each(|(place, &col)| places[col] = (at, place));
            let upper = upper_triangle([&split.own, penalty], &columns, &places);
            let group = match known[terms[0]].take().filter(|known| known.terms == terms) {
                Some(known) if known.upper == upper => known,
                known => {
                    let alike = known.filter(|known| known.upper.has_pattern_of(&upper));
                    let factor =
                        alike.map(|known| known.factor.with_entries(&upper)).or_else(|| Ldl::new(&upper));
                    let Some(factor) = factor else { return Ok(None) };
                    Group::new(split, (terms, columns), upper, factor, context)?
                }
            };
            firsts.push(firsts[at] + group.modes.nrows());
            groups.push(group);
        }
        let (products, ones) = (products(split, &groups, &firsts), vec![1.0; firsts[groups.len()]]);
        let coupling =
            RIDGES.into_iter().find_map(|ridge| Preconditioner::factored(&products, &ones, ridge, context));
        context.check().map(|()| coupling.map(|coupling| Self { groups, firsts, places, coupling }))
    }

    /// Applies `M^-1`.
    pub fn solve(&self, vector: &mut [f64]) {
        let (mut along, mut own) = (vec![0.0; self.firsts[self.groups.len()]], Vec::new());
        for (Group { columns, factor, modes, .. }, span) in self.groups.iter().zip(self.firsts.windows(2)) {
            own.clear();
            own.extend(columns.iter().map(|&col| vector[col]));
            for (at, &value) in own.iter().enumerate() {
                add_scaled(&mut along[span[0]..span[1]], value, modes.col_as_slice(at));
            }
            factor.solve(&mut own);
            columns.iter().zip(&own).for_each(|(&col, &value)| vector[col] = value);
        }
        let mut change = along.clone();
        self.coupling.solve(&mut change);
        add_scaled(&mut change, -1.0, &along);
        for (Group { columns, modes, .. }, span) in self.groups.iter().zip(self.firsts.windows(2)) {
            for (at, &col) in columns.iter().enumerate() {
                vector[col] += dot(modes.col_as_slice(at), &change[span[0]..span[1]]);
            }
        }
    }

    /// `vector' M^-1 vector`.
    pub fn square(&self, vector: &[f64]) -> f64 {
        let mut solved = vector.to_vec();
        self.solve(&mut solved);
        dot(vector, &solved)
    }
}

/// The terms of each group.
fn tied(split: &Split, penalty: &Matrix) -> Vec<Vec<usize>> {
    let (blocks, places) = (&split.partition.blocks, &split.partition.places);
    let (mut groups, mut is_placed) = (Vec::new(), vec![false; blocks.len()]);
    for first in 0..blocks.len() {
        let (mut terms, mut open) = (Vec::new(), vec![first]);
        while let Some(term) = open.pop() {
            if !std::mem::replace(&mut is_placed[term], true) {
                let others = blocks[term].columns.iter().flat_map(|&col| penalty.row(col).entries());
                open.extend(others.map(|entry| places[entry.0].0).filter(|&other| !is_placed[other]));
                terms.push(term);
            }
        }
        terms.sort_unstable();
        groups.extend((!terms.is_empty()).then_some(terms));
    }
    groups
}

/// That of the sum of two `matrices`, on these `columns`.
pub(super) fn upper_triangle(
    matrices: [&Matrix; 2],
    columns: &[usize],
    places: &[(usize, usize)],
) -> Matrix<'static> {
    let (mut upper, mut entries) = (SparseRows::default(), Vec::new());
    for (at, &col) in columns.iter().enumerate() {
        entries.clear();
        entries.push((at, 0.0));
        let all = matrices.iter().flat_map(|matrix| matrix.row(col).entries());
        entries.extend(all.map(|(other, value)| (places[other].1, value)).filter(|entry| entry.0 >= at));
        entries.sort_unstable_by_key(|entry| entry.0);
        let sums = entries.chunk_by(|a, b| a.0 == b.0);
        upper.push_row(sums.map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum())));
    }
    upper.finish(columns.len())
}

/// Of the matrix with this `upper` triangle, for which `ldl` has been prepared.
pub(super) fn factor(mut ldl: Ldl, upper: &Matrix, context: &Context) -> Result<Ldl, Stopped> {
    // A coordinate that nothing depends on has no gradient either, so any unit serves.
    let diagonal = (0..upper.rows()).map(|at| upper.row(at).values[0]);
    let diagonal = diagonal.map(|entry| if entry > 0.0 { (1.0 + RIDGE) * entry } else { 1.0 });
    ldl.factor(&diagonal.collect::<Vec<_>>(), context).map(|()| ldl)
}

impl Group {
    fn new(
        split: &Split,
        (terms, columns): (Vec<usize>, Vec<usize>),
        upper: Matrix<'static>,
        pattern: Ldl,
        context: &Context,
    ) -> Result<Self, Stopped> {
        let factor = factor(pattern, &upper, context)?;
        let loadings = || terms.iter().map(|&term| &split.loadings[term]);
        let count: usize = loadings().map(Mat::nrows).sum();
        let (mut solved, mut squares) = (vec![0.0; count * columns.len()], Mat::zeros(count, count));
        let (mut row, mut col) = (0, 0);
        for own in loadings() {
            for at in 0..own.ncols() {
                solved[(col + at) * count + row..][..own.nrows()].copy_from_slice(own.col_as_slice(at));
            }
            (row, col) = (row + own.nrows(), col + own.ncols());
        }
        factor.solve_many(&mut solved, count);
        let whole = MatRef::from_column_major_slice(&solved, count, columns.len());
        (row, col) = (0, 0);
        for own in loadings() {
            let (out, left) = (squares.subcols_mut(row, own.nrows()), whole.subcols(col, own.ncols()));
            matmul(out, Accum::Replace, left, own.transpose(), 1.0, Par::Seq);
            (row, col) = (row + own.nrows(), col + own.ncols());
        }
        let pivoted = Pivoted::new(squares.as_ref(), |_| NEGLIGIBLE);
        let modes = pivoted.whitened(columns.len(), |at| &solved[at * count..][..count]);
        Ok(Self { modes, images: pivoted.factor, terms, columns, upper, factor })
    }

    /// For each term, where its coarse functions are among all, and its rows of `Q' W`.
    fn images<'g>(&'g self, split: &'g Split) -> impl Iterator<Item = (usize, MatRef<'g, f64>)> {
        self.terms.iter().scan(0, |row, &term| {
            let span = &split.spans[term];
            *row += span.len();
            Some((span.start, self.images.subrows(*row - span.len(), span.len())))
        })
    }
}

/// The lower triangle of `N = I + W' Q C Q' W`.
fn products(split: &Split, groups: &[Group], firsts: &[usize]) -> Mat<f64> {
    let (count, functions) = (firsts[groups.len()], split.correlations.nrows());
    let (mut half, mut products) = (Mat::zeros(functions, count), Mat::identity(count, count));
    for (at, group) in groups.iter().enumerate() {
        let span = firsts[at]..firsts[at + 1];
        // Only this group and the later ones have a part in its columns.
        let from = split.spans[group.terms[0]].start;
        for (first, images) in group.images(split) {
            let correlations = split.correlations.get(from.., first..first + images.nrows());
            matmul(half.get_mut(from.., span.clone()), Accum::Add, correlations, images, 1.0, Par::Seq);
        }
        for (first, images) in group.images(split) {
            let known = half.get(first..first + images.nrows(), ..span.end);
            matmul(
                products.get_mut(span.clone(), ..span.end),
                Accum::Add,
                images.transpose(),
                known,
                1.0,
                Par::Seq,
            );
        }
    }
    products
}
