//! The Hessian `K = H + B' B` of the augmented Lagrangian, where the rows `B` have been scaled by their penalty.
//!
//! Its coordinates are those of a [`Block`], and then one slack for each of the rows.

use super::block::Block;
use crate::linalg::{Matrix, SparseRows};

pub struct AugmentedHessian {
    pub block: Block,
    /// Row `j` is column `j` of `B`.
    pub links: Matrix<'static>,
    /// The diagonal of `K`.
    pub diagonal: Vec<f64>,
}

/// The products of a step from which each entry of its product with `K` is quick to find.
#[derive(Clone, Default)]
pub struct Image {
    pub of_block: Vec<f64>,
    pub of_rows: Vec<f64>,
}

impl AugmentedHessian {
    pub fn new(block: Block, links: Matrix<'static>) -> Self {
        let (mut links, mut slacks) = (links, SparseRows::default());
        (0..links.cols()).for_each(|row| slacks.push_row([(row, -1.0)].into_iter()));
        links.append(&slacks.finish(links.cols()));
        let own = |at| if at < block.len() { block.square(at) + block.shift[at] } else { 0.0 };
        let linked = |at| links.row(at).values.iter().map(|value| value * value).sum::<f64>();
        Self { diagonal: (0..links.rows()).map(|at| own(at) + linked(at)).collect(), block, links }
    }

    pub fn rows(&self) -> usize {
        self.links.cols()
    }

    /// The length of a column of `R` over one of `B`.
    pub fn height(&self) -> usize {
        self.block.columns.cols() + self.rows()
    }

    /// The entries of `R` in the columns of these `members`.
    pub fn entries(&self, members: &[usize]) -> usize {
        let own = members.iter().filter(|&&at| at < self.block.len());
        own.map(|&at| self.block.columns.row(at).values.len()).sum()
    }

    /// `sum += factor * column`, for column `at` of `R` over `B`.
    pub fn add_column(&self, at: usize, factor: f64, sum: &mut [f64]) {
        let (above, below) = sum.split_at_mut(self.block.columns.cols());
        if at < self.block.len() {
            self.block.columns.add_row(at, factor, above);
        }
        self.links.add_row(at, factor, below);
    }

    /// The product of that column and `vector`.
    pub fn dot_column(&self, at: usize, vector: &[f64]) -> f64 {
        let (above, below) = vector.split_at(self.block.columns.cols());
        let own = if at < self.block.len() { self.block.columns.dot_row(at, above) } else { 0.0 };
        own + self.links.dot_row(at, below)
    }

    pub fn shift(&self, at: usize) -> f64 {
        self.block.shift.get(at).copied().unwrap_or(0.0)
    }

    /// That of no step.
    pub fn image(&self) -> Image {
        Image { of_block: vec![0.0; self.block.moves().cols()], of_rows: vec![0.0; self.rows()] }
    }

    /// Entry `at` of `K s`, from the `image` of `s` and that entry of `s`.
    #[inline(always)]
    pub fn slope(&self, at: usize, step: f64, image: &Image) -> f64 {
        let own = match self.block.shift.get(at) {
            Some(shift) => shift * step + self.block.slope(at, &image.of_block),
            None => 0.0,
        };
        if self.rows() > 0 { own + self.links.dot_row(at, &image.of_rows) } else { own }
    }

    /// Adds a move of coordinate `at` to `image`.
    #[inline(always)]
    pub fn add(&self, at: usize, step: f64, image: &mut Image) {
        if at < self.block.len() {
            self.block.moves().add_row(at, step, &mut image.of_block);
        }
        if self.rows() > 0 {
            self.links.add_row(at, step, &mut image.of_rows);
        }
    }

    /// As [`Block::costs`].
    #[inline(always)]
    pub fn costs(&self, at: usize) -> [f64; 2] {
        if at < self.block.len() { self.block.costs(at) } else { [1.0; 2] }
    }

    /// `out = K step`, within the `members`.
    pub fn multiply(&self, members: &[usize], step: &[f64], out: &mut [f64]) {
        let mut image = self.image();
        members.iter().zip(step).for_each(|(&at, &step)| self.add(at, step, &mut image));
        members.iter().zip(step).zip(out).for_each(|((&at, &step), out)| *out = self.slope(at, step, &image));
    }
}
