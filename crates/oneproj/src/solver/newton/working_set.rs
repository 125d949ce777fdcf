//! The subproblem under bounds, L1 terms and a few general rows, on the coordinates that matter.
//!
//! Each pass gives the whole gradient, and so tells which of the coordinates that rest at a bound or at zero want to
//! move. Only the columns of those, and of the free ones, are read into the model. That is the paper's idea once more:
//! ask what is violated, and work on that alone.

use super::line_search::Iterate;
use crate::context::{Context, Stopped};
use crate::cost::{self, LEAST_GROWTH};
use crate::linalg::vector::dot;
use crate::linalg::{Hessian, Matrix, SparseRows};
use crate::objective::SecondOrder;
use crate::subproblem::coordinate::{Block, CoordinateDescent, Effort, Price, Separable, Term, penalty_root};

pub struct WorkingSet {
    pub separable: Separable,
    /// Of the general rows.
    pub multipliers: Vec<f64>,
    /// Whether coordinates that want to move were left out of the last step.
    pub is_partial: bool,
    /// Whether that step ran out of work, far from affording a factor.
    pub is_slow: bool,
    /// What the last step on this Hessian gained, if there was one.
    pub last_fall: Option<f64>,
    members: Vec<usize>,
    descent: Option<CoordinateDescent>,
    /// The diagonal of the whole Hessian, and what damping adds to it.
    diagonal: Vec<f64>,
    damping: Vec<f64>,
    /// The factor on each general row.
    roots: Vec<f64>,
    /// The factor on the Hessian under which it last matched the data. Curvature changes much more in size than in shape.
    stiffness: f64,
    /// `s' H s` along the last step.
    curvature: f64,
    /// Whether the last Hessian earned its Gram matrix.
    had_gram: bool,
}

impl WorkingSet {
    pub fn new(separable: Separable) -> Self {
        let multipliers = vec![0.0; separable.places.len()];
        let (is_partial, members, descent, diagonal, damping, roots) = Default::default();
        Self {
            separable,
            multipliers,
            is_partial,
            members,
            descent,
            diagonal,
            damping,
            roots,
            stiffness: 1.0,
            curvature: 0.0,
            had_gram: false,
            last_fall: None,
            is_slow: false,
        }
    }

    pub fn has_gram(&self) -> bool {
        self.descent.as_ref().is_some_and(CoordinateDescent::has_gram)
    }

    /// Lets go of the Hessian.
    pub fn clear(&mut self) {
        (self.had_gram, self.descent) = (self.has_gram(), None);
        (self.members, self.stiffness, self.last_fall) = (Vec::new(), 1.0, None);
    }

    /// Begins on a Hessian with this `diagonal`, of which the share `damping` is added. It is dense, or its columns are still to be read.
    pub fn renew(&mut self, hessian: Hessian, diagonal: Vec<f64>, damping: f64) {
        let rows = &self.separable.rows;
        self.roots = (0..rows.rows()).map(|row| penalty_root(rows.row(row), &diagonal)).collect();
        self.damping = diagonal.iter().map(|entry| damping * entry).collect();
        self.diagonal = diagonal;
        if let Hessian::Dense(lower) = hessian {
            self.members = (0..lower.nrows()).collect();
            let block = Block { shift: self.damping.clone(), ..Block::of_gram(lower) };
            self.descent = Some(CoordinateDescent::new(block, self.links()));
        }
    }

    /// The members' entries in the scaled general rows.
    fn links(&self) -> Matrix<'static> {
        let (columns, mut links) = (self.separable.rows.transposed(), SparseRows::default());
        for &col in &self.members {
            links.push_row(columns.row(col).entries().map(|(row, value)| (row, value * self.roots[row])));
        }
        links.finish(self.roots.len())
    }

    /// The general rows, scaled: their limits, their values at `point` and their multipliers.
    fn rows(&self, point: &[f64], stiffness: f64) -> Vec<(Term, f64, f64)> {
        let Separable { rows, limits, .. } = &self.separable;
        let scaled = |(row, root): (usize, &f64)| {
            let limits = Term::between(root * limits[row].lower, root * limits[row].upper);
            (limits, root * rows.row(row).dot(point), self.multipliers[row] / (root * stiffness))
        };
        self.roots.iter().enumerate().map(scaled).collect()
    }

    /// The coordinates that are to join: all free ones, and those that most want to move or are nearest to it.
    fn candidates(&self, Iterate { point, gradient, .. }: &Iterate, is_sparse: bool) -> (Vec<usize>, bool) {
        let forces = self.rows(point, 1.0).into_iter().zip(&self.roots);
        let forces: Vec<f64> =
            forces.map(|((limits, value, y), root)| root * (value + y - limits.clamp(value + y))).collect();
        let (slopes, terms, dim) =
            (self.separable.pressed(gradient, &forces), &self.separable.terms, point.len());
        let score = |col: usize| terms[col].violation(point[col], slopes[col]) / self.diagonal[col].sqrt();
        let mut is_outside = vec![true; dim];
        self.members.iter().for_each(|&col| is_outside[col] = false);
        let urgency =
            |col: usize| (if terms[col].is_free(point[col]) { f64::INFINITY } else { score(col) }, col);
        let mut outside: Vec<(f64, usize)> = (0..dim).filter(|&col| is_outside[col]).map(urgency).collect();

        // As in the strong rule of Tibshirani et al., a slope is expected to change by at most the largest violation.
        let margin = (0..dim).map(score).fold(0.0, f64::max);
        let over = |level: f64| outside.iter().filter(|entry| entry.0 > level).count();
        let (violated, free) = (over(0.0), self.separable.free(point));
        // Reading any columns costs about a pass, and so does copying such a share of them.
        let most = over(f64::MAX) + (2 * free).max(LEAST_GROWTH).max(dim / if is_sparse { 8 } else { 16 });
        let spare = (self.members.len().max(free) / 8).max(LEAST_GROWTH / 4);
        let mut count =
            if over(-margin) > 0 || self.members.is_empty() { most.min(violated + spare) } else { 0 };
        if 16 * outside.len().saturating_sub(count) <= dim && count > 0 {
            count = outside.len();
        }
        if count < outside.len() {
            outside.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        }
        let mut chosen: Vec<usize> = outside.into_iter().take(count).map(|entry| entry.1).collect();
        chosen.sort_unstable();
        (chosen, violated > count)
    }

    /// Reads the columns that matter at the iterate.
    pub fn admit(
        &mut self,
        objective: &mut dyn SecondOrder,
        iterate: &Iterate,
        is_sparse: bool,
        context: &Context,
    ) {
        let chosen;
        (chosen, self.is_partial) = self.candidates(iterate, is_sparse);
        let Some((columns, mut shift)) =
            (!chosen.is_empty()).then(|| objective.columns(&chosen, context)).flatten()
        else {
            return;
        };
        shift.iter_mut().zip(&chosen).for_each(|(shift, &col)| *shift += self.damping[col]);
        let mut block = Block::of_columns(columns, shift);
        if let Some(known) = self.descent.take() {
            let more = std::mem::replace(&mut block, known.into_block());
            block.gram.take_if(|_| {
                LEAST_GROWTH.max(3 * self.separable.free(&iterate.point)) < self.members.len() + chosen.len()
            });
            block.extend(more, &context.threads);
        }
        if std::mem::take(&mut self.had_gram) {
            block.form_gram_within(f64::INFINITY, &context.threads);
        }
        self.members.extend(chosen);
        self.descent = Some(CoordinateDescent::new(block, self.links()));
    }

    /// Poses the model at the iterate, with its Hessian times `stiffness`, by dividing all else by that.
    fn pose(&mut self, iterate: &Iterate, stiffness: f64) -> (&mut CoordinateDescent, &[usize], &[f64]) {
        let (rows, terms, inverse) =
            (self.rows(&iterate.point, stiffness), &self.separable.terms, stiffness.recip());
        let descent = self.descent.as_mut().expect("some coordinates have been admitted");
        let each =
            |&col: &usize| (terms[col].times(inverse), iterate.point[col], inverse * iterate.gradient[col]);
        descent.pose(self.members.iter().map(each), rows.into_iter());
        (descent, &self.members, &self.roots)
    }

    /// Descends on the model. Returns where to, the square of the residual that it left, and the work.
    pub fn minimise(
        &mut self,
        iterate: &Iterate,
        effort: &Effort,
        context: &mut Context,
    ) -> Result<(Vec<f64>, f64, f64), Stopped> {
        let stiffness = self.stiffness;
        let (descent, members, roots) = self.pose(iterate, stiffness);
        let (mut point, before) = (iterate.point.clone(), descent.work);
        let (left, work) = (descent.minimise(effort, context)?, descent.work - before);
        members.iter().zip(descent.point()).for_each(|(&col, &value)| point[col] = value);
        let is_slow = work >= effort.most && cost::PATIENCE.powi(2) * descent.face_price() > descent.work;
        (self.curvature, self.multipliers) = (
            descent.curvature(),
            descent.multipliers().zip(roots).map(|(y, root)| y * root * stiffness).collect(),
        );
        self.is_slow = is_slow;
        Ok((point, left * stiffness * stiffness, work))
    }

    /// Matches the model to the data's `curvature` along the last step. Returns the relative change.
    pub fn rescale(&mut self, curvature: f64) -> f64 {
        let (before, found) = (self.stiffness, curvature / self.curvature);
        self.stiffness = if found.is_normal() { found.clamp(0.25, 4.0) } else { before };
        (self.stiffness / before - 1.0).abs()
    }

    /// The square of the residual along the members alone. The model is not to blame for the others.
    pub fn residual(&self, Iterate { point, gradient, .. }: &Iterate) -> f64 {
        let (slopes, terms) = (self.separable.pressed(gradient, &self.multipliers), &self.separable.terms);
        let square = |&col: &usize| {
            terms[col].violation(point[col], slopes[col]).max(0.0).powi(2) / self.diagonal[col]
        };
        self.members.iter().map(square).sum()
    }

    /// The rate at which the Lagrangian of the general rows starts to fall along `step`, or less.
    pub fn promise(&self, from: &Iterate, step: &[f64]) -> f64 {
        let terms = self.separable.terms.iter().zip(&from.point).zip(step);
        let of_terms: f64 = terms.map(|((term, &x), step)| term.value(x) - term.value(x + step)).sum();
        of_terms - dot(&self.separable.pressed(&from.gradient, &self.multipliers), step)
    }

    /// A step on the iterate's face that removes its residual, with multipliers for the general rows.
    /// It is refined until `price`, of what is left along each coordinate, is at most one.
    pub fn correction(
        &mut self,
        iterate: &Iterate,
        spare: f64,
        price: &Price,
        context: &Context,
    ) -> Result<(Vec<f64>, Vec<f64>), Stopped> {
        let (descent, members, roots) = self.pose(iterate, 1.0);
        let last = members.iter().position(|&col| col + 1 == iterate.point.len());
        let price = |left: &mut dyn Iterator<Item = (usize, f64)>| {
            price(&mut left.map(|(at, slope)| (members[at], slope)))
        };
        let (own, mut step) =
            (descent.correction(spare, last, &price, context)?, vec![0.0; iterate.point.len()]);
        members.iter().zip(own).for_each(|(&col, value)| step[col] = value);
        Ok((step, descent.multipliers().zip(roots).map(|(y, root)| y * root).collect()))
    }
}
