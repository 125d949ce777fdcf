//! The weighted mean multinomial loss of rows in memory or in passes, plus each score's penalties.

use std::cell::OnceCell;
use std::sync::Arc;

use faer::Mat;

use super::blocks::{Score, add_block, columns_of, joined, zero_hessian};
use super::diagonal::{self, Stiffness};
use super::inverse::Inverse;
use super::request::{Request, Sums, Wanted, entry};
use super::rows::Rows;
use super::softmax::Softmax;
use crate::context::{Context, Stopped};
use crate::cost;
use crate::glm::stream::Batch;
use crate::linalg::vector::{add_scaled, max_abs, scale};
use crate::linalg::{Basis, Hessian, Matrix, Preconditioner, RIDGE};
use crate::objective::{Correction, Evaluation, Hessians, Profile, SecondOrder};

/// The entries of a stream that are held as a sample, for a Hessian that is too large to be summed.
const SAMPLED: f64 = (1 << 23) as f64;

/// Rows of several classes that can answer a request any number of times.
pub trait Passes {
    /// The sums over all rows. `None` stops the run, and the rows remember why.
    fn pass(&mut self, request: &Request) -> Option<Sums>;
}

/// Rows whose targets are the positions of their classes.
pub enum Labelled<'a> {
    /// In memory.
    Held(Batch<'a>),
    /// In files, or on other machines.
    Read(&'a mut dyn Passes),
}

/// What first-order steps know of each score's own block of the Hessian.
enum Blocks {
    /// Its inverse, which suits free weights under a ridge.
    Inverse(Option<Box<Inverse>>),
    /// The block itself, or only its loss's diagonal.
    Metrics { are_dense: bool, each: Vec<Preconditioner> },
}

/// The multinomial objective.
pub struct Multinomial<'a> {
    /// One for each score of a smooth model, or one for all of a linear one. Their own losses are not used.
    scores: Vec<Score<'a>>,
    width: usize,
    labelled: Labelled<'a>,
    /// Its point is the one last evaluated.
    last: Request,
    /// Whether that point gets some row wrong.
    is_held: bool,
    /// The point of the last Hessian.
    anchor: Option<Vec<f64>>,
    /// All rows or a sample, with weights that sum to about one, once they were needed.
    at_hand: Option<Arc<Rows>>,
    blocks: Blocks,
    /// If each score has penalties of its own: those, and the sum of all.
    stiffness: OnceCell<(Vec<Stiffness>, Stiffness)>,
    /// The numbers in the rows.
    entries: f64,
    passes: usize,
}

impl<'a> Multinomial<'a> {
    /// The `scores` have the features of the `labelled` rows, which may outlive them.
    pub fn new<'r: 'a>(softmax: Softmax, scores: Vec<Score<'a>>, labelled: Labelled<'r>) -> Self {
        #[allow(clippy::needless_match, reason = "it shortens the lifetime of a trait object")]
        let labelled = match labelled {
            Labelled::Held(batch) => Labelled::Held(batch),
            Labelled::Read(rows) => Labelled::Read(rows),
        };
        let (width, centre) = (scores[0].width(), scores[0].centre().map(Vec::from));
        let last = Request { softmax, centre, basis: None, point: Vec::new(), wanted: Wanted::Gradient };
        let ((anchor, at_hand, stiffness), blocks) = (Default::default(), Blocks::Inverse(None));
        Self {
            scores,
            width,
            labelled,
            last,
            is_held: true,
            anchor,
            at_hand,
            blocks,
            stiffness,
            entries: 0.0,
            passes: 0,
        }
    }

    /// The number of scores.
    pub(crate) fn count(&self) -> usize {
        self.last.softmax.scores()
    }

    pub(crate) fn dim(&self) -> usize {
        self.count() * self.width
    }

    /// Whether the last column is all ones. A model that is smoothed has such a column of its own.
    fn has_intercepts(&self) -> bool {
        self.last.centre.is_some() || self.scores.len() > 1
    }

    fn each(&self) -> impl Iterator<Item = &Score<'a>> {
        self.scores.iter().cycle().take(self.last.softmax.scores())
    }

    /// The means that are `wanted` at the point last evaluated.
    fn ask(&mut self, wanted: Wanted, context: &Context) -> Result<Sums, Stopped> {
        self.last.wanted = wanted;
        let sums = match &mut self.labelled {
            Labelled::Read(rows) => rows.pass(&self.last).ok_or(Stopped)?,
            Labelled::Held(_) => {
                let rows = self.at_hand(context)?;
                self.last.answer(&rows, context)?
            }
        };
        self.passes += 1;
        Ok(sums.into_means())
    }

    fn at_hand(&mut self, context: &Context) -> Result<Arc<Rows>, Stopped> {
        if let Some(rows) = &self.at_hand {
            return Ok(Arc::clone(rows));
        }
        let (centre, basis) = (self.last.centre.clone(), self.last.basis.clone());
        let rows = if let Labelled::Held(batch) = &self.labelled {
            let largest = batch.weights.as_deref().map_or(1.0, max_abs);
            let shares = batch.weights.as_ref().map(|all| all.iter().map(|weight| weight / largest).sum());
            let unit = largest * shares.unwrap_or(batch.targets.len() as f64);
            Rows::new(batch, centre.as_deref(), basis.as_ref(), unit.min(f64::MAX))
        } else {
            let Sums { sample, weight, .. } =
                self.ask(Wanted::Sample(1f64.min(SAMPLED / self.entries)), context)?;
            let batch = sample.batch(self.width - usize::from(centre.is_some())).or(Err(Stopped))?;
            Rows::new(
                &Batch { features: batch.features.compact(), ..batch },
                centre.as_deref(),
                basis.as_ref(),
                weight,
            )
        };
        Ok(Arc::clone(self.at_hand.insert(Arc::new(rows))))
    }

    /// The lower triangle of the Hessian that a `table` over so many columns stands for.
    fn assemble(&self, table: &[f64], width: usize) -> Mat<f64> {
        let softmax = self.last.softmax;
        let (count, pairs, first) = (softmax.scores(), softmax.pairs(), usize::from(softmax.is_ordered));
        let (mut lower, mut own) =
            (Mat::zeros(count * width, count * width), Mat::zeros(softmax.classes, softmax.classes));
        for (col, row) in (0..width).flat_map(|col| (0..width).map(move |row| (col, row))) {
            softmax.hessian(&table[entry(row.max(col), row.min(col)) * pairs..][..pairs], &mut own);
            for left in 0..count {
                let column = lower.col_as_slice_mut(left * width + col);
                for top in left + usize::from(row < col)..count {
                    column[top * width + row] = own[(first + top, first + left)];
                }
            }
        }
        lower
    }

    /// Chooses the form of the blocks, given the cost of a `pass` and each score's `constraints`. Returns what they add
    /// to the cost of a step.
    pub(crate) fn plan_blocks(&mut self, pass: f64, constraints: usize) -> f64 {
        let is_smooth = self.scores.len() > 1;
        if constraints == 0 && !is_smooth {
            return 0.0;
        }
        let are_dense = diagonal::suits_dense(self.count(), self.width, (pass, constraints), is_smooth);
        self.blocks = Blocks::Metrics { are_dense, each: Vec::new() };
        self.dim() as f64 * if are_dense { 2.0 * self.width as f64 } else { cost::PER_ENTRY }
    }

    /// Forms them at the point last evaluated. False if the numbers broke down.
    pub(crate) fn renew_blocks(&mut self, context: &Context) -> Result<bool, Stopped> {
        let (rows, softmax) = (self.at_hand(context)?, self.last.softmax);
        let mut shares = rows.probabilities(&softmax.map(&self.last.point), context)?;
        let are_dense = match &mut self.blocks {
            Blocks::Inverse(inverse) => {
                let ridges = || self.scores[0].0.stiffness().diagonal();
                let inverse = inverse
                    .get_or_insert_with(|| Inverse::new(&rows, softmax.classes, ridges(), context).into());
                return Ok(!rows.labels.is_empty() && inverse.fit(&rows, &shares, context)?);
            }
            Blocks::Metrics { are_dense, each } => {
                each.clear();
                *are_dense
            }
        };
        let (diagonals, mut each) = (self.ask(Wanted::Diagonal, context)?.vector, Vec::new());
        shares.chunks_mut(softmax.classes).for_each(|own| _ = softmax.pull(own));
        for (at, (score, own)) in self.each().zip(diagonals.chunks(self.width)).enumerate() {
            context.check()?;
            let shares = shares.iter().skip(at + usize::from(softmax.is_ordered)).step_by(softmax.classes);
            let curvatures =
                shares.zip(&rows.weights).map(|(share, weight)| weight * share * (1.0 - share).max(0.0));
            let lower = are_dense.then(|| diagonal::of_rows(&rows, &curvatures.collect::<Vec<_>>(), context));
            each.extend(diagonal::metric(own, lower, &score.0.stiffness(), context));
        }
        self.blocks = Blocks::Metrics { are_dense, each };
        context.check().map(|()| self.blocks().len() == self.count())
    }

    /// The metric of each score, under constraints.
    pub(crate) fn blocks(&self) -> &[Preconditioner] {
        if let Blocks::Metrics { each, .. } = &self.blocks { each } else { &[] }
    }

    /// Multiplies those by `factor`.
    pub(crate) fn stiffen(&mut self, factor: f64) {
        if let Blocks::Metrics { each, .. } = &mut self.blocks {
            each.iter_mut().for_each(|metric| scale(&mut metric.scales, factor.sqrt()));
        }
    }

    fn stiffness(&self) -> Option<&(Vec<Stiffness>, Stiffness)> {
        let factored = || {
            let (each, mut sum): (Vec<_>, _) =
                (self.each().map(|it| it.0.stiffness()).collect(), zero_hessian(false, self.width));
            each.iter().for_each(|own| add_block(&mut sum, 0, own));
            (each.into_iter().map(Stiffness::new).collect(), Stiffness::new(sum))
        };
        (self.scores.len() > 1).then(|| self.stiffness.get_or_init(factored))
    }

    /// A `gradient` times the inverse of the blocks.
    ///
    /// The loss does not see what the weights of all classes have in common, and the blocks cannot know that. So along
    /// those directions the step is Newton's for the penalties alone, which under a ridge is none.
    pub(crate) fn precondition(&self, mut gradient: Vec<f64>, context: &Context) -> Vec<f64> {
        let sum = |vector: &[f64], share: f64| {
            let mut sum = vec![0.0; self.width];
            vector.chunks(self.width).for_each(|own| add_scaled(&mut sum, share, own));
            sum
        };
        let common = self
            .stiffness()
            .filter(|_| !self.last.softmax.is_ordered)
            .map(|it| it.1.solve(&sum(&gradient, 1.0)));
        let common = match &self.blocks {
            Blocks::Inverse(inverse) => {
                inverse.iter().for_each(|inverse| inverse.apply(&mut gradient, context));
                Some(sum(&gradient, -1.0 / self.count() as f64))
            }
            Blocks::Metrics { each, .. } => {
                each.iter().zip(gradient.chunks_mut(self.width)).for_each(|(metric, own)| metric.solve(own));
                common
            }
        };
        common
            .iter()
            .for_each(|common| gradient.chunks_mut(self.width).for_each(|own| add_scaled(own, 1.0, common)));
        gradient
    }

    /// Zeroes the part of a dual `residual` that [`correct`](SecondOrder::correct) removes by itself.
    pub(crate) fn ignore_intercepts(&self, residual: &mut [f64]) {
        residual
            .chunks_mut(self.width)
            .filter(|_| self.has_intercepts())
            .for_each(|own| own[self.width - 1] = 0.0);
    }

    /// Lets smoothness penalties absorb a dual `residual`, as a ridge would, and returns what that adds to the gap.
    pub(crate) fn absorb(&self, residual: &mut [f64], context: &Context) -> f64 {
        let each = self.stiffness().into_iter().flat_map(|it| &it.0).zip(residual.chunks_mut(self.width));
        each.map(|(stiffness, own)| stiffness.absorb(own, context)).sum()
    }

    /// Adds to `step` the move of the intercepts that removes their `residual`, by the `table` of a column of ones.
    fn settle_intercepts(
        &self,
        table: &[f64],
        residual: &[f64],
        step: &mut [f64],
        context: &Context,
    ) -> Option<()> {
        let lower = self.assemble(table, 1);
        let diagonal: Vec<f64> =
            (0..lower.nrows()).map(|at| lower[(at, at)].max(f64::MIN_POSITIVE)).collect();
        let mut moves: Vec<f64> = residual.chunks(self.width).map(|own| own[self.width - 1]).collect();
        Preconditioner::factored(&lower, &diagonal, RIDGE, context)?.solve(&mut moves);
        step.chunks_mut(self.width).zip(moves).for_each(|(own, change)| own[self.width - 1] -= change);
        Some(())
    }
}

impl SecondOrder for Multinomial<'_> {
    fn profile(&mut self, context: &Context) -> Profile {
        let (own, softmax) = (self.scores[0].0.profile(context), self.last.softmax);
        let (classes, is_read) = (softmax.classes as f64, matches!(self.labelled, Labelled::Read(_)));
        // The loops over classes and over their pairs are vectorised, or are inside GEMM.
        let (per_class, per_pair) =
            if own.is_sparse { (cost::VECTOR, cost::VECTOR) } else { (cost::BLOCKED / cost::VECTOR, 1.0) };
        self.entries = if is_read { own.entries / cost::READING } else { own.entries };
        Profile {
            entries: own.entries + self.entries * classes * per_class,
            hessian_products: own.hessian_products * (1.0 + softmax.pairs() as f64 * per_pair),
            hessians: Hessians::Dense,
            value_at_zero: classes.ln(),
            ..own
        }
    }

    fn evaluate(
        &mut self,
        point: &[f64],
        _: f64,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Result<Evaluation, Stopped> {
        self.last.point = point.to_vec();
        let Sums { value, vector, is_held, .. } = self.ask(Wanted::Gradient, context)?;
        self.is_held = is_held;
        gradient.copy_from_slice(&vector);
        let mut evaluation = Evaluation { value, smoothed: value, scale: value, ..Evaluation::default() };
        for (score, (point, gradient)) in
            self.each().zip(point.chunks(self.width).zip(gradient.chunks_mut(self.width)))
        {
            evaluation += score.0.penalties(point, gradient);
        }
        Ok(evaluation)
    }

    fn hessian(&mut self, _: bool, _: Option<usize>, context: &mut Context) -> Result<Hessian, Stopped> {
        self.blocks = Blocks::Inverse(None);
        let table = self.ask(Wanted::Hessian, context)?.table;
        let mut sum = Hessian::Dense(self.assemble(&table, self.width));
        self.each()
            .enumerate()
            .for_each(|(at, score)| add_block(&mut sum, at * self.width, &score.0.stiffness()));
        self.anchor = Some(self.last.point.clone());
        Ok(sum)
    }

    /// No ridge absorbs what is left along the intercepts. So unless `step` came from a factor, they move further.
    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped> {
        let anchor = self.anchor.as_ref().unwrap_or(&self.last.point).clone();
        let mut step = step.to_vec();
        let mut sums =
            self.ask(Wanted::Correction { anchor: anchor.clone(), step: step.clone() }, context)?;
        if self.anchor.is_none() && self.has_intercepts() {
            add_scaled(&mut sums.vector, 1.0, residual);
            self.settle_intercepts(&sums.table, &sums.vector, &mut step, context);
            sums = self.ask(Wanted::Correction { anchor, step: step.clone() }, context)?;
        }
        add_scaled(residual, 1.0, &sums.vector);
        let each = self.each().zip(step.chunks(self.width).zip(residual.chunks_mut(self.width)));
        // A quadratic form is its own model.
        let of_penalties: f64 =
            each.map(|(score, (step, residual))| score.0.penalties(step, residual).smoothed).sum();
        Ok(Correction { gap: sums.value + of_penalties, is_on_tail: sums.is_on_tail })
    }

    fn l1(&self) -> Vec<f64> {
        let strengths = joined(self.each().map(|score| score.0.l1()), self.width);
        if strengths.iter().any(|&strength| strength > 0.0) { strengths } else { Vec::new() }
    }

    fn moduli(&self) -> Vec<f64> {
        joined(self.each().map(|score| score.0.moduli()), self.width)
    }

    fn sizes(&mut self, context: &Context) -> Vec<f64> {
        self.scores[0].0.sizes(context).repeat(self.last.softmax.scores())
    }

    /// Costs a pass, so it is tried only where the last point gets every row right.
    fn escapes(&mut self, direction: &[f64], context: &mut Context) -> Result<bool, Stopped> {
        if self.is_held {
            return Ok(false);
        }
        let each = self.each().zip(direction.chunks(self.width)).map(|(score, own)| score.0.free_part(own));
        let free = joined(each, self.width);
        if free.chunks(self.width).all(|own| max_abs(&own[..self.width - 1]) == 0.0) && self.width > 1 {
            return Ok(false);
        }
        let point = std::mem::replace(&mut self.last.point, free);
        let sums = self.ask(Wanted::Gradient, context);
        self.last.point = point;
        Ok(!sums?.is_held)
    }

    fn condition(
        &mut self,
        constraints: &Matrix,
        is_literal: bool,
        context: &mut Context,
    ) -> Result<Option<Basis>, Stopped> {
        let basis =
            self.scores[0].0.condition(&columns_of(constraints, 0..self.width), is_literal, context)?;
        Ok(basis.map(|basis| Basis::of_scores(self.each().map(|_| basis.clone()), self.width)))
    }

    fn rebase(&mut self, basis: Option<&Basis>) {
        self.last.basis = basis.map(|basis| basis.of_score(0, self.width));
        self.scores.iter_mut().for_each(|score| score.0.rebase_penalties(self.last.basis.as_ref()));
        (self.anchor, self.at_hand) = (None, None);
    }

    fn passes(&self) -> f64 {
        self.passes as f64 + self.scores.iter().map(|score| score.0.passes()).sum::<f64>()
    }
}
