//! [`Linear`] over rows that are not in memory: each evaluation is one pass over them.
//!
//! `block` sees an ordinary objective with a Hessian, so its rounds, its stopping rule and its one
//! projection are those of a fit in memory. Only the [sums](sums) of a pass are ever held.

mod running;
mod sketch;
mod sums;

use std::ops::ControlFlow;

pub use self::running::Running;
use self::sketch::Sample;
pub use self::sums::{Batch, Request, Scoring, Sums};
use self::sums::{Census, Wants};
use super::Linear;
use super::means::Means;
use super::smoothness::{self, Moments, Penalty, Searched, Smoothness};
use crate::context::Context;
use crate::error::Result;
use crate::glm::family::Loss;
use crate::linalg::vector::add_scaled;
use crate::linalg::{Direction, Hessian, Matrix};
use crate::objective::{Curved, Evaluation, Objective, Survey};

/// What reading a number from a file costs, in multiplications.
const READING: f64 = 50.0;
/// What a round of messages between machines costs, in multiplications.
const LATENCY: f64 = 1e8;

/// Where rows are, which decides what a pass costs beside its arithmetic.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// In files.
    Files,
    /// In the memory of other processes.
    Workers,
    /// In this memory, or nowhere but in a [`Running`] model.
    Memory,
}

/// Rows that can answer a request any number of times.
pub trait Passes {
    /// The sums over all rows. `None` abandons the run, and the rows remember why.
    fn pass(&mut self, request: &Request) -> Option<Sums>;

    /// Where the rows are.
    fn place(&self) -> Place;
}

/// The weighted mean loss of rows that are read in passes, plus quadratic penalties.
pub struct Streamed<'a> {
    rows: &'a mut dyn Passes,
    scoring: Scoring,
    /// The penalties, as an objective whose one row has no weight.
    shell: Linear<'a>,
    census: Census,
    value_at_zero: f64,
    wants: Wants,
    /// The last evaluation.
    last: (Request, Sums),
    /// The last one at which a Hessian was formed.
    anchor: Option<(Request, Sums)>,
    sample: Option<Sample>,
    passes: usize,
    is_abandoned: bool,
}

impl<'a> Streamed<'a> {
    /// Takes stock of the rows, in one pass. `None` if that is abandoned.
    pub fn new(rows: &'a mut dyn Passes, scoring: Scoring, l2: f64) -> Result<Option<Self>> {
        /// A Hessian of so few coordinates costs less than the pass that it may save.
        const NARROW: usize = 128;
        let nothing = Matrix::sparse(scoring.cols, vec![0, 0], Vec::new(), Vec::new())?;
        let shell = Linear::new(nothing, &[0.0], Loss::Squared)?.with_l2(l2)?;
        let shell = Linear { weights: Some(vec![0.0]), centre: scoring.centre.clone(), ..shell };

        let hessian =
            starts_at_zero(scoring.loss) && scoring.dim() <= NARROW && rows.place() != Place::Memory;
        let request =
            scoring.at(vec![0.0; scoring.dim()], 0.0, Wants { census: true, hessian, ..Wants::default() });
        let Some(mut sums) = rows.pass(&request) else { return Ok(None) };
        let census = std::mem::take(&mut sums.census);
        // A pass brings its Hessian along, unless that costs more than another pass would.
        let hessian = match rows.place() {
            Place::Memory => false,
            _ if scoring.is_wide() => true,
            Place::Files => census.hessian_cost <= READING * census.entries,
            Place::Workers => census.hessian_cost <= LATENCY + 2.0 * census.entries,
        };
        let most = Means::largest_sane_value(|| census.means, scoring.loss);
        Ok(Some(Self {
            rows,
            scoring,
            shell,
            census,
            value_at_zero: (sums.value / sums.weight).min(most),
            wants: Wants { hessian, ..Wants::default() },
            last: (request, sums),
            anchor: None,
            sample: None,
            passes: 1,
            is_abandoned: false,
        }))
    }

    /// As [`Linear::with_penalty`].
    pub fn with_penalty(self, rows: Matrix<'a>) -> Result<Self> {
        Ok(Self { shell: self.shell.with_penalty(rows)?, ..self })
    }

    /// As [`Linear::choose_smoothness`].
    pub fn choose_smoothness(
        &mut self,
        penalties: &[Penalty],
        start: Vec<f64>,
        context: &mut Context,
        proceed: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Smoothness> {
        self.wants.moments = true;
        let found = smoothness::choose(self, penalties, start, context, proceed);
        self.wants.moments = false;
        found
    }

    /// The weighted mean of each feature.
    pub fn column_means(&self) -> Vec<f64> {
        self.census.columns.iter().map(|sum| sum / self.last.1.weight).collect()
    }

    /// A constant score close to the best one.
    pub fn typical_score(&self) -> f64 {
        self.census.means.typical_score(self.scoring.loss)
    }

    /// Whether a pass was refused, so that whatever came after it means nothing.
    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned
    }

    /// Goes on without the rows: calls `run` on the quadratic model at the last Hessian, if there was one.
    /// Nothing could check a step down that model, so it keeps its slope only where such steps seldom overshoot.
    pub(crate) fn without_rows<T>(
        self,
        run: impl FnOnce(&mut Streamed, Vec<f64>) -> Result<T>,
    ) -> Result<Option<T>> {
        let keeps_slope = starts_at_zero(self.scoring.loss) && !self.scoring.is_wide();
        let Self { scoring, mut shell, anchor, .. } = self;
        let Some((Request { point, .. }, mut sums)) = anchor else { return Ok(None) };
        let context = Context::new(0, 1)?;
        if !keeps_slope {
            shell.evaluate(&point, 0.0, &mut sums.gradient, &context);
            sums.gradient.iter_mut().for_each(|slope| *slope *= -sums.weight);
        }
        let model = Running::frozen(scoring.clone(), point.clone(), sums);
        let mut rows = model.with(&[], context);
        Streamed::new(&mut rows, scoring, 0.0)?
            .map(|it| run(&mut Streamed { shell, ..it }, point))
            .transpose()
    }

    fn is_kinked(&self) -> bool {
        self.scoring.loss.kink().is_some()
    }

    fn pass(&mut self, request: &Request) -> Option<Sums> {
        let sums = if self.is_abandoned { None } else { self.rows.pass(request) };
        self.is_abandoned = sums.is_none();
        self.passes += usize::from(sums.is_some());
        sums
    }

    /// Makes `point` the last evaluation, by a pass unless that already has what is wanted.
    fn visit(&mut self, point: &[f64], width: f64, wants: Wants) -> Option<()> {
        let last = &self.last.0;
        let is_here = last.point == point && last.width == width;
        if is_here && last.wants.hessian >= wants.hessian && last.wants.moments >= wants.moments {
            return Some(());
        }
        let earlier = |request: &Request| (request.point.clone(), request.width);
        let from = match self.scoring.loss {
            _ if self.is_kinked() => self.anchor.as_ref().map(|anchor| earlier(&anchor.0)),
            Loss::Squared => None,
            _ if is_here => last.from.clone(),
            _ => Some(earlier(last)),
        };
        let request = Request { from, ..self.scoring.at(point.to_vec(), width, wants) };
        let sums = self.pass(&request)?;
        self.last = (request, sums);
        Some(())
    }

    /// The rows' Hessian at the last point, added to that of the penalties.
    fn add_hessian(&mut self, hessian: &mut Hessian, context: &mut Context) -> Option<()> {
        let Request { point, width, .. } = self.last.0.clone();
        match &self.anchor {
            Some(anchor) if self.scoring.is_quadratic() => self.last.1.hessian.clone_from(&anchor.1.hessian),
            _ => self.visit(&point, width, Wants { hessian: true, ..self.last.0.wants.without_census() })?,
        }
        self.anchor = Some(self.last.clone());
        let (weight, chance) = (self.last.1.weight, (sketch::ENTRIES / self.census.entries).min(1.0));
        if let Hessian::Dense(lower) = hessian {
            for (col, column) in sums::columns(&self.last.1.hessian, point.len()) {
                add_scaled(&mut lower.col_as_slice_mut(col)[col..], weight.recip(), column);
            }
        } else if let Hessian::Root { parts, shift } = hessian {
            if self.sample.is_none() {
                let request = self.scoring.at(point, width, Wants { sample: chance, ..Wants::default() });
                self.sample = Some(self.pass(&request)?.sample);
            }
            let diagonal = self.last.1.hessian.iter().map(|sum| sum / weight).collect();
            let (rows, rest) =
                self.sample.as_ref()?.hessian(&self.last.0, (weight, chance), diagonal, context).ok()?;
            parts.retain(|part| part.rows() > 0);
            parts.extend(rows);
            add_scaled(shift, 1.0, &rest);
        }
        Some(())
    }
}

impl Wants {
    fn without_census(self) -> Self {
        Self { census: false, ..self }
    }
}

/// Whether Newton's steps from zero are as good as from a typical score, so that the census can be the first.
fn starts_at_zero(loss: Loss) -> bool {
    matches!(loss, Loss::Squared | Loss::Logistic)
}

impl Objective for Streamed<'_> {
    fn dim(&self) -> usize {
        self.scoring.dim()
    }

    fn sample_gradient(&mut self, _: &[f64], _: usize, _: &mut Context) -> Result<Direction<'_>> {
        Err(crate::Error::Invalid("rows that are read in passes need the method block".into()))
    }

    fn start(&self) -> Vec<f64> {
        let mut point = vec![0.0; self.scoring.cols];
        // Residuals that are all far from zero would cost the gradient the digits of their spread.
        let typical = self.typical_score();
        let is_far =
            self.scoring.loss == Loss::Squared && typical * typical / 2.0 > 0.99 * self.value_at_zero;
        let score = if starts_at_zero(self.scoring.loss) && !is_far { 0.0 } else { typical };
        point.extend(self.scoring.centre.as_ref().map(|_| score));
        point
    }

    fn passes(&self) -> f64 {
        self.passes as f64
    }

    fn structure(&mut self) -> crate::objective::Structure<'_> {
        crate::objective::Structure::Curved(self)
    }
}

impl Curved for Streamed<'_> {
    fn survey(&mut self, _: &Context) -> Survey {
        let (is_wide, is_model) = (self.scoring.is_wide(), self.rows.place() == Place::Memory);
        Survey {
            // No rows can be sampled. Their number matters only where it is too small to settle the point.
            rows: Some(self.last.1.rows).filter(|&rows| rows < 2 * self.dim()).unwrap_or(0),
            // A pass is so dear that the best metric there is pays for itself.
            entries: if is_wide { self.census.entries } else { f64::MAX.sqrt() },
            hessian_products: if is_wide { f64::INFINITY } else { self.census.hessian_cost },
            is_sparse: false,
            is_quadratic: self.scoring.is_quadratic() && !is_model,
            is_kinked: self.is_kinked(),
            floor: if is_model { f64::NEG_INFINITY } else { 0.0 },
            value_at_zero: self.value_at_zero,
        }
    }

    fn evaluate(&mut self, point: &[f64], width: f64, gradient: &mut [f64], context: &Context) -> Evaluation {
        let penalty = self.shell.evaluate(point, 0.0, gradient, context).value;
        let is_known = self.scoring.is_quadratic() && self.anchor.is_some();
        if self
            .visit(point, width, Wants { hessian: self.wants.hessian && !is_known, ..self.wants })
            .is_none()
        {
            return Evaluation { value: f64::NAN, smoothed: f64::NAN, ..Evaluation::default() };
        }
        let Sums { weight, value, smoothed, slack, spread, .. } = self.last.1;
        add_scaled(gradient, weight.recip(), &self.last.1.gradient);
        Evaluation {
            value: value / weight + penalty,
            smoothed: smoothed / weight + penalty,
            slack: slack / weight,
            spread: spread / weight,
        }
    }

    fn hessian(&mut self, _: bool, _: Option<usize>, context: &mut Context) -> Hessian {
        let mut hessian = match self.scoring.is_wide() {
            true => self.shell.root(&[], &context.threads),
            false => self.shell.gram(&[], &context.threads),
        };
        // A dense metric cannot be made of this, and a diagonal one takes its next evaluation for the end.
        let nothing = |dim| Hessian::Root { parts: Vec::new(), shift: vec![1.0; dim] };
        self.add_hessian(&mut hessian, context).map_or_else(|| nothing(self.dim()), |()| hessian)
    }

    fn possible_fall(&self, residual: &[f64]) -> f64 {
        self.shell.possible_fall(residual)
    }

    fn drifts(&self, _: &[f64]) -> bool {
        self.last.1.drifts
    }

    /// Costs a pass, so it is tried only where the last point, or a lone intercept, escapes.
    fn escapes(&mut self, direction: &[f64]) -> bool {
        let is_penalised = self.shell.l2 > 0.0 || self.shell.penalty.is_some();
        if self.last.1.is_held || (is_penalised && !self.census.is_uniform()) {
            return false;
        }
        let request = self.scoring.at(self.shell.unheld(direction), 0.0, Wants::default());
        self.pass(&request).is_some_and(|sums| !sums.is_held)
    }
}

impl Searched for Streamed<'_> {
    fn loss(&self) -> Loss {
        self.scoring.loss
    }

    fn cols(&self) -> usize {
        self.scoring.cols
    }

    fn moments(&self) -> Moments {
        Moments::default().plus(self.last.1.weight.recip(), self.last.1.moments)
    }

    fn search_hessian(&mut self, context: &mut Context) -> Hessian {
        self.hessian(true, None, context)
    }
}
