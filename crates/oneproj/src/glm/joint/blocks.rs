//! One score as a block of a joint problem: its model, and its place in a Hessian, a basis and a polytope.

use std::ops::Range;

use faer::Mat;

use crate::error::Result;
use crate::glm::objective::Glm;
use crate::glm::source::Source;
use crate::linalg::blocks::mirror;
use crate::linalg::vector::add_scaled;
use crate::linalg::{Basis, Elimination, Hessian, Matrix, Null, SparseRows};
use crate::objective::{Evaluation, SecondOrder};
use crate::set::Polytope;

/// A model of one score, whatever its source of rows.
pub struct Score<'a>(pub(super) &'a mut dyn Block);

/// What a joint objective needs of a [`Glm`] beside its loss.
pub(super) trait Block: SecondOrder {
    fn width(&self) -> usize;
    fn centre(&self) -> Option<&[f64]>;
    /// An ordinary change of the score.
    fn unit(&self) -> f64;
    /// The penalties at `point`. Their gradient is added to `gradient`.
    fn penalties(&self, point: &[f64], gradient: &mut [f64]) -> Evaluation;
    /// Their Hessian, as a root.
    fn stiffness(&self) -> Hessian;
    /// `direction` on the coordinates that no penalty holds.
    fn free_part(&self, direction: &[f64]) -> Vec<f64>;
    /// Changes the coordinates of the penalties, and leaves the rows alone.
    fn rebase_penalties(&mut self, basis: Option<&Basis>);
}

impl<S: Source> Glm<S> {
    /// As one of several scores.
    pub fn as_score(&mut self) -> Score<'_> {
        Score(self)
    }
}

impl Score<'_> {
    /// The number of its coordinates.
    pub fn width(&self) -> usize {
        self.0.width()
    }

    /// With an intercept, the row whose score is the last coordinate.
    pub fn centre(&self) -> Option<&[f64]> {
        self.0.centre()
    }
}

impl<S: Source> Block for Glm<S> {
    fn width(&self) -> usize {
        self.source.shape().1
    }

    fn centre(&self) -> Option<&[f64]> {
        self.source.centre()
    }

    fn unit(&self) -> f64 {
        Some(self.source.targets().unit()).filter(|unit| unit.is_normal()).unwrap_or(1.0)
    }

    fn penalties(&self, point: &[f64], gradient: &mut [f64]) -> Evaluation {
        self.penalise(point, gradient)
    }

    fn stiffness(&self) -> Hessian {
        let mut hessian = Hessian::Root { parts: Vec::new(), shift: vec![0.0; self.width()] };
        self.add_curvature(&mut hessian);
        hessian
    }

    fn free_part(&self, direction: &[f64]) -> Vec<f64> {
        self.unheld(direction)
    }

    fn rebase_penalties(&mut self, basis: Option<&Basis>) {
        self.basis = basis.cloned();
    }
}

/// One list from that of each score, padded with zeros to the scores' `width`.
pub fn joined(each: impl Iterator<Item = Vec<f64>>, width: usize) -> Vec<f64> {
    each.flat_map(|own| own.into_iter().chain(std::iter::repeat(0.0)).take(width)).collect()
}

/// The entries of `rows` in some `columns`, counted from the first of those.
pub fn columns_of(rows: &Matrix, columns: Range<usize>) -> Matrix<'static> {
    let mut own = SparseRows::default();
    for row in 0..rows.rows() {
        let entries = rows.row(row).nonzeros().filter(|entry| columns.contains(&entry.0));
        own.push_row(entries.map(|(col, value)| (col - columns.start, value)));
    }
    own.finish(columns.len())
}

fn push_moved(into: &mut SparseRows, rows: &Matrix, first: usize) {
    (0..rows.rows())
        .for_each(|row| into.push_row(rows.row(row).nonzeros().map(|(col, it)| (first + col, it))));
}

/// The zero matrix of this side.
pub fn zero_hessian(dense: bool, dim: usize) -> Hessian {
    match dense {
        true => Hessian::Dense(Mat::zeros(dim, dim)),
        false => Hessian::Root { parts: Vec::new(), shift: vec![0.0; dim] },
    }
}

/// Adds `block` to the diagonal of `sum`, from coordinate `first` on. Only a dense sum can take a dense block.
pub fn add_block(sum: &mut Hessian, first: usize, block: &Hessian) {
    let (dim, width) = (sum.dim(), block.dim());
    let moved = |part: &Matrix| {
        let mut rows = SparseRows::default();
        push_moved(&mut rows, part, first);
        rows.finish(dim)
    };
    match (sum, block) {
        (Hessian::Dense(lower), Hessian::Dense(own)) => {
            for col in 0..width {
                let column = &mut lower.col_as_slice_mut(first + col)[first..first + width];
                add_scaled(&mut column[col..], 1.0, &own.col_as_slice(col)[col..]);
            }
        }
        (Hessian::Dense(lower), Hessian::Root { parts, shift }) => {
            (first..).zip(shift).for_each(|(at, entry)| lower[(at, at)] += entry);
            parts.iter().for_each(|part| moved(part).add_gram(lower));
        }
        (Hessian::Root { parts, shift }, Hessian::Root { parts: own, shift: diagonal }) => {
            add_scaled(&mut shift[first..first + width], 1.0, diagonal);
            // Each part gets a vector of its own in a product, so there must be few.
            for (at, part) in own.iter().map(moved).enumerate() {
                match parts.get_mut(at) {
                    Some(known) => known.append(&part),
                    None => parts.push(part),
                }
            }
        }
        _ => unreachable!("a score gives its Hessian as a root, or dense if that was asked for"),
    }
}

/// The matrix with these `blocks` along its diagonal, plus a `shift` of that diagonal, which may run on beyond them.
pub fn block_diagonal(blocks: Vec<Hessian>, shift: Vec<f64>, dense: bool) -> Hessian {
    let (dim, width) = (shift.len(), blocks[0].dim());
    if dense || !matches!(blocks[0], Hessian::Dense(_)) {
        let mut sum = zero_hessian(dense, dim);
        blocks.into_iter().enumerate().for_each(|(at, block)| add_block(&mut sum, at * width, &block));
        add_block(&mut sum, 0, &Hessian::Root { parts: Vec::new(), shift });
        return sum;
    }
    let (mut rows, mut first) = (SparseRows::default(), 0);
    for block in blocks {
        let Hessian::Dense(mut block) = block else { unreachable!("all blocks have one form") };
        mirror(&mut block);
        for col in 0..width {
            block[(col, col)] += shift[first + col];
            rows.push_row(
                (first..).zip(block.col_as_slice(col).iter().copied()).filter(|entry| entry.1 != 0.0),
            );
        }
        first += width;
    }
    (first..dim).for_each(|at| rows.push_row([(at, shift[at])].into_iter()));
    Hessian::Sparse(rows.finish(dim))
}

impl Basis {
    /// The same operations on other columns. Those of a column that has no `place` are dropped.
    fn moved(&self, place: impl Fn(usize) -> Option<usize>) -> Self {
        let elimination = |Elimination { column, terms }: &Elimination| {
            let terms = terms.iter().map(|&(other, factor)| Some((place(other)?, factor)));
            Some(Elimination { column: place(*column)?, terms: terms.collect::<Option<_>>()? })
        };
        let null = |Null { column, terms, direction }: &Null| {
            let direction = direction.iter().map(|&(col, entry, doubt)| Some((place(col)?, entry, doubt)));
            Some(Null {
                column: place(*column)?,
                terms: *terms,
                direction: direction.collect::<Option<_>>()?,
            })
        };
        Self {
            eliminations: self.eliminations.iter().filter_map(elimination).collect(),
            nulls: self.nulls.iter().filter_map(null).collect(),
        }
    }

    /// That of a joint point, from that of each score.
    pub(super) fn of_scores(each: impl Iterator<Item = Self>, width: usize) -> Self {
        let mut whole = Self::default();
        for (score, own) in each.enumerate() {
            let own = own.moved(|col| Some(score * width + col));
            whole.eliminations.extend(own.eliminations);
            whole.nulls.extend(own.nulls);
        }
        whole
    }

    /// The inverse of that.
    pub(super) fn of_score(&self, score: usize, width: usize) -> Self {
        self.moved(|col| (col / width == score).then_some(col % width))
    }
}

impl Polytope<'_> {
    /// The number of its rows.
    #[doc(hidden)]
    pub fn rows(&self) -> usize {
        self.constraints().len()
    }

    /// The joint points whose `count` scores each lie in this polytope, and at which no row of `links` is negative.
    /// Its rows are those of each score in turn, and then the links.
    #[doc(hidden)]
    pub fn for_scores(&self, count: usize, width: usize, links: &Matrix) -> Result<Polytope<'static>> {
        let (own, mut rows) = (self.constraints(), SparseRows::default());
        (0..count).for_each(|score| push_moved(&mut rows, &own.rows, score * width));
        push_moved(&mut rows, links, 0);
        let limits = |own: &[f64], of_link: f64| [own.repeat(count), vec![of_link; links.rows()]].concat();
        Polytope::new(rows.finish(links.cols()), limits(&own.lower, 0.0), limits(&own.upper, f64::INFINITY))
    }
}
