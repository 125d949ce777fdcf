//! The Hessian `sum_i c_i x_i x_i'`, as a dense matrix or through its square root, and the dual point that it predicts.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};

use super::Memory;
use crate::context::{Context, Stopped};
use crate::glm::family::{BLOCK, Block, Prediction};
use crate::glm::source::Source;
use crate::linalg::vector::{add_scaled, vectorised};
use crate::linalg::{Hessian, Matrix, SparseRows, Threads};
use crate::objective::Correction;

/// A row, and the square root of its coefficient `c_i`.
pub type Term = (usize, f64);

/// The rows of one rank update: enough for GEMM to run at its peak.
const PANEL: usize = 256;
/// The entries of the compressed rows that are scaled at once: few enough to stay in the second cache.
const PANEL_ENTRIES: f64 = 24_000.0;
/// The memory that the threads' own copies of a dense Hessian may take, in entries.
const COPIES_BUDGET: usize = 1 << 24;

impl Memory<'_> {
    /// Makes the terms those of all rows or of a sample, at the point last evaluated.
    pub fn weigh_terms(&mut self, count: Option<usize>, context: &mut Context) {
        self.terms = Vec::new();
        let (mut terms, damping) = (self.weighted_rows(count, context), std::mem::take(&mut self.damping));
        if let Some(kinked) = self.loss.kink().filter(|_| !self.inquiry.is_final) {
            self.predictions.resize(self.rows(), Prediction::default());
            for (row, weight) in &mut terms {
                let residual = self.scores[*row] - self.targets[*row];
                *weight = (*weight
                    * kinked.newton_curvature(residual, self.width, &mut self.predictions[*row]))
                .sqrt();
            }
            self.terms = terms;
            return;
        }
        let length = terms.len().div_ceil(context.threads.share(20.0 * terms.len() as f64));
        context.threads.for_each(terms.chunks_mut(length.max(1)), |terms| {
            let (mut block, mut scores, mut targets) = (Block::new(), [0.0; BLOCK], [0.0; BLOCK]);
            for terms in terms.chunks_mut(BLOCK) {
                for (at, &(row, _)) in terms.iter().enumerate() {
                    (scores[at], targets[at]) = (self.scores[row], self.targets[row]);
                }
                self.loss.at_block(&scores[..terms.len()], &targets, self.width, &mut block);
                if damping > 0.0 {
                    for ((curvature, slope), value) in
                        block.curvature.iter_mut().zip(block.slope).zip(block.value)
                    {
                        // That is `slope^2 / value`, but never so much that the score moves by less than one.
                        *curvature = curvature.max(damping * slope.abs() * (slope / value).abs().min(1.0));
                    }
                }
                if self.inquiry.is_final {
                    self.loss.expect(&scores[..terms.len()], &mut block.curvature);
                }
                terms
                    .iter_mut()
                    .zip(block.curvature)
                    .for_each(|(term, curvature)| term.1 = (term.1 * curvature).sqrt());
            }
        });
        self.terms = terms;
    }

    /// Changes each term's slope by its coefficient times the change of its score along `step`.
    pub(super) fn move_duals(&self, step: &[f64], residual: &mut [f64], threads: &Threads) -> Correction {
        let ((weights, intercept), is_kinked) = (self.split(step), self.loss.kink().is_some());
        let parts = threads.map(threads.ranges(self.terms.len(), self.work()), |range| {
            let (mut correction, mut sum, mut total) =
                (Correction::default(), vec![0.0; residual.len()], 0.0);
            let (mut moves, most) = (vec![0.0; self.stride()], self.stride());
            // Codes are gathered, since a sample has no runs of rows.
            let is_run = |a: &Term, b: &Term| self.codes().is_some() || a.0 + 1 == b.0;
            for terms in self.terms[range].chunk_by(is_run).flat_map(|run| run.chunks(most)) {
                let gathered = self.codes().map(|codes| codes.gathered(terms.iter().map(|term| term.0)));
                let (features, first) = gathered.as_ref().map_or((self.features(), terms[0].0), |it| (it, 0));
                let rows = first..first + terms.len();
                features.dot_rows(rows.clone(), weights, &mut moves);
                for (&(row, root), slot) in terms.iter().zip(&mut moves) {
                    let (score, target, weight, moved) =
                        (self.scores[row], self.targets[row], self.weight(row), *slot + intercept);
                    let dual = self.loss.conjugate(score, target, self.width, root * root * moved / weight);
                    let before =
                        if is_kinked { self.loss.conjugate(score, target, self.width, 0.0).gap } else { 0.0 };
                    *slot = weight * dual.change;
                    total += *slot;
                    correction.gap += weight * (dual.gap - before);
                    // Newton's step on an exponential tail moves the score by one, however small the loss.
                    correction.is_on_tail |= self.loss.escape(target) * moved > 0.5;
                }
                features.add_rows(rows, &moves, &mut sum);
            }
            self.add_intercept(total, &mut sum);
            (correction, sum)
        });
        parts.into_iter().fold(Correction::default(), |all, (part, sum)| {
            add_scaled(residual, 1.0, &sum);
            Correction { gap: all.gap + part.gap, is_on_tail: all.is_on_tail || part.is_on_tail }
        })
    }

    /// The multiplications of a pass over the terms.
    fn work(&self) -> f64 {
        2.0 * self.terms.len() as f64 * self.features().stored() as f64 / self.rows() as f64
    }

    /// The Hessian as the rows `sqrt(c_i) x_i`.
    pub(super) fn root(&self, threads: &Threads) -> Hessian {
        let (terms, work) = (&self.terms, self.work());
        let parts =
            threads.map(threads.ranges(terms.len(), work), |range| match self.features().is_sparse() {
                true => self.sparse_rows(&terms[range]),
                false => {
                    let mut values = vec![0.0; range.len() * self.dim()];
                    self.write_dense_rows(&terms[range], &mut values);
                    Matrix::dense_unchecked(self.dim(), values)
                }
            });
        Hessian::Root { parts, shift: vec![0.0; self.dim()] }
    }

    /// The Hessian as a dense matrix.
    pub(super) fn dense_hessian(&self, context: &Context) -> Result<Hessian, Stopped> {
        let (terms, dim, threads) = (&self.terms, self.dim(), &context.threads);
        let length = self.features().stored() as f64 / self.rows() as f64;
        let work = terms.len() as f64 * length * length / 2.0;
        let sum = |terms: &[Term], par: Par| {
            let mut lower = Mat::zeros(dim, dim);
            match self.features().is_sparse() {
                _ if let Some(codes) = self.codes() => {
                    codes.add_gram(terms, &mut lower, || context.check().is_ok())
                }
                true => terms
                    .chunks((PANEL_ENTRIES / (length + 1.0)) as usize + 1)
                    .take_while(|_| context.check().is_ok())
                    .for_each(|terms| self.sparse_rows(terms).add_gram(&mut lower)),
                false => self.add_dense_products(terms, &mut lower, par, context),
            }
            lower
        };
        let lower = if threads.share(work) * dim * dim > COPIES_BUDGET {
            threads.faer(work, |par| sum(terms, par))
        } else {
            let parts = threads.map(threads.ranges(terms.len(), work), |range| sum(&terms[range], Par::Seq));
            parts.into_iter().reduce(|total, part| total + part).unwrap_or_else(|| Mat::zeros(dim, dim))
        };
        context.check().map(|()| Hessian::Dense(lower))
    }

    fn add_dense_products(&self, terms: &[Term], lower: &mut Mat<f64>, par: Par, context: &Context) {
        let dim = self.dim();
        let mut buffer = vec![0.0; dim * PANEL.min(terms.len())];
        for terms in terms.chunks(PANEL).take_while(|_| context.check().is_ok()) {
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
                    let values = self.features().row(row).values;
                    let Some(centre) = self.centre() else {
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
        let Some(centre) = self.centre() else { return self.features().scaled_rows(terms) };
        let entries = terms.iter().map(|term| self.features().row(term.0).values.len() + 1).sum();
        let mut rows = SparseRows::with_capacity(terms.len(), entries);
        for &(row, root) in terms {
            let entries = self.features().row(row).entries();
            let centred = entries.map(|(col, value)| (col, root * (value - centre[col])));
            rows.push_row(centred.chain([(centre.len(), root)]));
        }
        rows.finish(self.dim())
    }
}
