//! The two halves of a step: a gradient from a batch that grows, and the way back towards the set.

use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, distance, dot, norm};
use crate::problem::{Problem, or_one};
use crate::report::Status;
use crate::run::{Outcome, Run};
use crate::settings::{Method, Settings};
use crate::solver::incumbent::Incumbent;

/// The first batch over data. A smaller one costs little less, since every step pays for a repair.
const FIRST_ROWS: usize = 64;
/// Rows drawn at random cost about this many times as much as rows read in order.
const PRICE_OF_SAMPLING: usize = 4;
/// How far a batch may grow where it will never be exact. Beyond that, steps are a better use of draws.
const MOST_GROWTH: usize = 32;
/// Descent that has come this many times as far as its start lay from zero is taken to go on for ever.
const HORIZON: f64 = 1e100;
/// From this many times as far, it is suspected of that.
const FAR_OUT: f64 = 1e12;
/// The most trials in the search for a first step. Each is four times as long or as short as the last.
const TRIALS: usize = 20;

pub struct Oracles<'a> {
    pub problem: Problem<'a>,
    pub incumbent: Incumbent,
    /// The steps between two projections, where those take the repairs' place whatever they cost.
    project_every: Option<u64>,
    /// Momentum needs a smooth objective, and the same treatment of every step.
    pub may_accelerate: bool,
    /// Whether the set is one of matrices, and large enough to track.
    pub is_dear: bool,
    batch: usize,
    is_fixed: bool,
    /// The batch that is all the data, if there is an end to them.
    whole: Option<usize>,
}

impl<'a> Oracles<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>) -> Self {
        let projects = settings.method == Method::Projected;
        let (every, whole) = (settings.project_every.unwrap_or(1), problem.objective.exact_batch());
        Self {
            incumbent: Incumbent::new(start),
            project_every: projects.then_some(every),
            may_accelerate: every == 1 && !problem.objective.has_kinks(),
            is_dear: problem.set.can_track() && !problem.set.is_cheap_to_project(),
            batch: settings.batch.unwrap_or(if whole.is_some() { FIRST_ROWS } else { 1 }),
            is_fixed: settings.batch.is_some(),
            whole,
            problem,
        }
    }

    pub fn is_exact(&self) -> bool {
        let cost = if self.is_fixed { self.batch } else { PRICE_OF_SAMPLING * self.batch };
        self.whole.is_some_and(|whole| cost >= whole)
    }

    pub fn batch(&self) -> usize {
        self.whole.filter(|_| self.is_exact()).unwrap_or(self.batch)
    }

    /// Enlarges the batch for the given stage. Exact gradients only repay their cost through
    /// momentum, so where that is out of reach the batch grows slowly and not far.
    pub fn grow(&mut self, stage: u32) {
        if self.is_fixed || self.is_exact() {
            return;
        }
        let most = MOST_GROWTH * if self.whole.is_some() { FIRST_ROWS } else { 1 };
        if self.whole.is_some() && self.may_accelerate {
            self.batch *= 4;
        } else if stage.is_multiple_of(2) {
            self.batch = most.min(2 * self.batch);
        }
    }

    pub fn gradient(&mut self, point: &[f64], out: &mut [f64], run: &mut Run) -> Result<()> {
        self.problem.gradient(point, self.batch(), out, run)
    }

    /// Whether every step is projected, for now.
    pub fn projects(&self) -> bool {
        self.project_every.map_or(self.problem.set.is_cheap_to_project(), |every| every == 1)
    }

    /// Whether the steps are repaired, by a repair that may be far from the projection.
    pub fn is_rough(&self) -> bool {
        self.project_every.is_none() && !self.projects() && !self.problem.set.can_track()
    }

    /// Whether the set is tracking its projection, for now.
    pub fn tracks(&self) -> bool {
        self.project_every.is_none() && !self.projects() && self.problem.set.can_track()
    }

    /// Projects every step from now on.
    pub fn confine(&mut self) {
        self.project_every.get_or_insert(1);
    }

    /// Whether a gradient that was not finite at `point` may be the repairs' fault. If so, they end.
    pub fn is_undefined_outside(&mut self, point: &[f64], run: &mut Run) -> Result<bool> {
        let is_outside = self.project_every.is_none() && self.problem.oracle(point, run)?.value >= 0.0;
        if is_outside {
            self.confine();
        }
        Ok(is_outside)
    }

    /// Whether the objective is known to fall for ever on the way to `point`, from the start or from `last`.
    pub fn escapes(&mut self, point: &[f64], last: &[f64]) -> bool {
        let Problem { objective, set } = &mut self.problem;
        let mut ways = [&self.incumbent.start, last].into_iter().map(|from| difference(point, from));
        ways.any(|way| set.runs_for_ever(&way) && objective.falls_for_ever(&way))
    }

    /// Whether descent has taken `point` past the horizon. Steps that are repaired can take too long to get there,
    /// so from a point that is far out, every so often, the objective is asked whether it still falls there.
    pub fn has_left(&mut self, point: &[f64], step: u64, run: &mut Run) -> Result<bool> {
        let reached = norm(point) / norm(&self.incumbent.start).max(1.0);
        let is_due = step.is_power_of_two() && self.is_rough() && self.is_exact();
        if !(is_due && (FAR_OUT..=HORIZON).contains(&reached)) {
            return Ok(reached > HORIZON);
        }
        let (way, mut far) = (difference(point, &self.incumbent.start), point.to_vec());
        if !self.problem.set.runs_for_ever(&way) {
            return Ok(false);
        }
        add_scaled(&mut far, HORIZON / reached, &way);
        let [mut here, mut there] = [(); 2].map(|()| vec![0.0; point.len()]);
        self.gradient(point, &mut here, run)?;
        self.gradient(&far, &mut there, run)?;
        // As much as a logarithm falls, give or take.
        Ok(dot(&there, &way) * HORIZON / reached < -0.5 * dot(&here, &way).abs())
    }

    pub fn project(&mut self, point: &mut [f64], run: &mut Run) -> Result<Outcome> {
        self.incumbent.project(&mut self.problem, point, run)
    }

    /// Tracks, repairs or projects the end of the given `step`.
    pub fn restore(&mut self, point: &mut [f64], step: u64, run: &mut Run) -> Result<Outcome> {
        if !norm(point).is_finite() {
            let cause = "a gradient or a step was not finite; the objective may have no minimum";
            return Ok(run.give_up(Status::Diverged, cause));
        }
        if self.is_rough() {
            return self.problem.repair(point, run).map(|()| Outcome::Continue);
        }
        let is_done = match self.project_every {
            Some(every) => !step.is_multiple_of(every),
            None => self.tracks() && self.problem.track(point, !self.is_exact(), run)?,
        };
        if is_done { Ok(Outcome::Continue) } else { self.project(point, run) }
    }

    /// [`restore`](Self::restore) for steps without momentum. Even a set that would rather project may estimate those.
    pub fn restore_plain(&mut self, point: &mut [f64], step: u64, run: &mut Run) -> Result<Outcome> {
        let may_estimate = self.project_every.is_none() && self.projects() && self.problem.set.can_track();
        if may_estimate && self.problem.track(point, false, run)? {
            return Ok(Outcome::Continue);
        }
        self.restore(point, step, run)
    }

    /// How far the objective keeps falling from `start`, where a `batch` gave this `gradient`, to within a factor
    /// of four. Where the steps are projected, so are the trials.
    pub fn reach(&mut self, start: &[f64], gradient: &[f64], batch: usize, run: &mut Run) -> Result<f64> {
        let (unit, steepness) = (or_one(norm(start)), norm(gradient));
        if self.project_every != Some(1) || !steepness.is_normal() {
            return self.problem.turning_distance(start, gradient, batch, run);
        }
        let (mut length, mut slope, mut last) = (unit, vec![0.0; start.len()], None);
        for _ in 0..TRIALS {
            let mut point = start.to_vec();
            add_scaled(&mut point, -length / steepness, gradient);
            if self.project(&mut point, run)? != Outcome::Continue {
                break;
            }
            self.problem.gradient(&point, batch, &mut slope, run)?;
            let (moved, falls) = (distance(&point, start), dot(&slope, &difference(&point, start)) < 0.0);
            match last.replace((moved, falls)) {
                _ if moved <= f64::EPSILON * length => break,
                // The objective has turned, or the set has ended.
                Some((before, fell)) if falls != fell || (falls && moved < 2.0 * before) => {
                    return Ok(moved.min(before));
                }
                _ => length *= if falls { 4.0 } else { 0.25 },
            }
        }
        Ok(unit)
    }
}
