//! The Hessian `sum_i c_i x_i x_i' + l2 I + P' P`, as a dense matrix or through its square root.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};

use super::Linear;
use crate::context::Context;
use crate::glm::family::{BLOCK, Block, Prediction};
use crate::linalg::vector::vectorised;
use crate::linalg::{Hessian, Matrix, SparseRows, Threads};
use crate::objective::Objective;

/// A row, and the square root of its coefficient `c_i`.
type Term = (usize, f64);

/// The rows of one rank update: enough for GEMM to run at its peak.
const PANEL: usize = 256;
/// The entries of the compressed rows that are scaled at once: few enough to stay in the second cache.
const PANEL_ENTRIES: f64 = 24_000.0;
/// The memory that the threads' own copies of a dense Hessian may take, in entries.
const COPIES_BUDGET: usize = 1 << 24;

impl Linear<'_> {
    /// The terms of all rows or of a sample, at the point last evaluated.
    pub(super) fn hessian_terms(&mut self, count: Option<usize>, context: &mut Context) -> Vec<Term> {
        let mut terms = self.weighted_rows(count, context);
        if let Some(kinked) = self.loss.kink() {
            self.predictions.resize(self.rows(), Prediction::default());
            for (row, weight) in &mut terms {
                let residual = self.scores[*row] - self.targets[*row];
                *weight = (*weight
                    * kinked.newton_curvature(residual, self.width, &mut self.predictions[*row]))
                .sqrt();
            }
            return terms;
        }
        let length = terms.len().div_ceil(context.threads.share(20.0 * terms.len() as f64));
        context.threads.for_each(terms.chunks_mut(length.max(1)), |terms| {
            let (mut block, mut scores, mut targets) = (Block::new(), [0.0; BLOCK], [0.0; BLOCK]);
            for terms in terms.chunks_mut(BLOCK) {
                for (at, &(row, _)) in terms.iter().enumerate() {
                    (scores[at], targets[at]) = (self.scores[row], self.targets[row]);
                }
                self.loss.at_block(&scores[..terms.len()], &targets, 0.0, &mut block);
                terms
                    .iter_mut()
                    .zip(block.curvature)
                    .for_each(|(term, curvature)| term.1 = (term.1 * curvature).sqrt());
            }
        });
        terms
    }

    /// The Hessian as the rows `sqrt(c_i) x_i`.
    pub(super) fn root(&self, terms: &[Term], threads: &Threads) -> Hessian {
        let work = 2.0 * terms.len() as f64 * self.features.stored() as f64 / self.rows() as f64;
        let mut parts =
            threads.map(threads.ranges(terms.len(), work), |range| match self.features.is_sparse() {
                true => self.sparse_rows(&terms[range]),
                false => {
                    let mut values = vec![0.0; range.len() * self.dim()];
                    self.write_dense_rows(&terms[range], &mut values);
                    Matrix::dense_unchecked(self.dim(), values)
                }
            });
        parts.extend(self.penalty.is_some().then(|| self.sparse_penalty()));
        let mut shift = vec![self.l2; self.features.cols()];
        shift.resize(self.dim(), 0.0);
        Hessian::Root { parts, shift }
    }

    /// The Hessian as a dense matrix.
    pub(super) fn gram(&self, terms: &[Term], threads: &Threads) -> Hessian {
        let dim = self.dim();
        let length = self.features.stored() as f64 / self.rows() as f64;
        let work = terms.len() as f64 * length * length / 2.0;
        let sum = |terms: &[Term], par: Par| {
            let mut lower = Mat::zeros(dim, dim);
            match self.features.is_sparse() {
                true => terms
                    .chunks((PANEL_ENTRIES / (length + 1.0)) as usize + 1)
                    .for_each(|terms| self.sparse_rows(terms).add_gram(&mut lower)),
                false => self.add_dense_products(terms, &mut lower, par),
            }
            lower
        };
        let mut lower = if threads.share(work) * dim * dim > COPIES_BUDGET {
            threads.faer(work, |par| sum(terms, par))
        } else {
            let parts = threads.map(threads.ranges(terms.len(), work), |range| sum(&terms[range], Par::Seq));
            parts.into_iter().reduce(|total, part| total + part).unwrap_or_else(|| Mat::zeros(dim, dim))
        };
        (0..self.features.cols()).for_each(|col| lower[(col, col)] += self.l2);
        self.sparse_penalty().add_gram(&mut lower);
        Hessian::Dense(lower)
    }

    /// `P`, compressed and as wide as a point.
    fn sparse_penalty(&self) -> Matrix<'static> {
        let mut rows = SparseRows::default();
        self.penalty_rows().for_each(|row| rows.push_row(row.entries().filter(|entry| entry.1 != 0.0)));
        rows.finish(self.dim())
    }

    fn add_dense_products(&self, terms: &[Term], lower: &mut Mat<f64>, par: Par) {
        let dim = self.dim();
        let mut buffer = vec![0.0; dim * PANEL.min(terms.len())];
        for terms in terms.chunks(PANEL) {
            let values = &mut buffer[..dim * terms.len()];
            self.write_dense_rows(terms, values);
            let (panel, whole) =
                (MatRef::from_column_major_slice(values, dim, terms.len()), BlockStructure::Rectangular);
            matmul(
                lower.as_mut(),
                BlockStructure::TriangularLower,
                Accum::Add,
                panel,
                whole,
                panel.transpose(),
                whole,
                1.0,
                par,
            );
        }
    }

    fn write_dense_rows(&self, terms: &[Term], out: &mut [f64]) {
        vectorised(
            #[inline(always)]
            || {
                for (&(row, root), out) in terms.iter().zip(out.chunks_exact_mut(self.dim())) {
                    let values = self.features.row(row).values;
                    let Some(centre) = &self.centre else {
                        out.iter_mut().zip(values).for_each(|(out, value)| *out = root * value);
                        continue;
                    };
                    out.iter_mut()
                        .zip(values)
                        .zip(centre)
                        .for_each(|((out, value), centre)| *out = root * (value - centre));
                    out[values.len()] = root;
                }
            },
        );
    }

    fn sparse_rows(&self, terms: &[Term]) -> Matrix<'static> {
        let entries = terms.iter().map(|term| self.features.row(term.0).values.len() + 1).sum();
        let mut rows = SparseRows::with_capacity(terms.len(), entries);
        for &(row, root) in terms {
            let entries = self.features.row(row).entries();
            match &self.centre {
                None => rows.push_row(entries.map(|(col, value)| (col, root * value))),
                Some(centre) => {
                    let centred = entries.map(|(col, value)| (col, root * (value - centre[col])));
                    rows.push_row(centred.chain([(centre.len(), root)]));
                }
            }
        }
        rows.finish(self.dim())
    }
}
