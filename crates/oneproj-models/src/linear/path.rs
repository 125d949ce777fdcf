//! The weights along a falling sequence of L1 penalties.

use oneproj::{Context, Direction, Objective, Path, Report, Settings, Solution, Status};

use crate::error::Result;
use crate::fit::Watch;

/// The penalties of a path that the user leaves open: so many, down to this share of the first.
const LENGTH: usize = 100;
const DEPTH: f64 = 1e-2;
/// The share to which the first is found, where constraints or kinks keep the gradient from telling it.
const PRECISION: f64 = 1e-2;
/// The most solves that finding it may take in either direction.
const MOST_TRIALS: usize = 12;

/// The optima under several L1 penalties.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct L1Path {
    /// The penalties.
    pub l1s: Vec<f64>,
    /// All weights under the first, then under the second, and so on.
    pub weights: Vec<f64>,
    /// One for each penalty.
    pub intercepts: Vec<f64>,
}

/// One problem on its way down a path, under the limits of the whole fit.
pub(super) struct Walk<'a> {
    path: Path<'a>,
    settings: Settings,
    /// The last solve that did not converge, or else the last.
    pub worst: Option<Solution>,
    pub passes: f64,
}

pub(super) struct Stop {
    pub weights: Vec<f64>,
    pub intercept: f64,
    pub point: Vec<f64>,
}

impl Stop {
    fn size(&self) -> f64 {
        self.weights.iter().map(|weight| weight.abs()).sum()
    }
}

impl<'a> Walk<'a> {
    pub fn new(path: Path<'a>, settings: &Settings) -> Self {
        let mut settings = settings.clone();
        settings.start = None;
        Self { path, settings, worst: None, passes: 0.0 }
    }

    /// `None` if there is no optimum, or the fit has to stop.
    pub fn to(&mut self, l1: f64, watch: &mut Watch) -> Result<Option<Stop>> {
        let mut solution = self.path.solve(l1, &watch.remaining(&self.settings), &mut watch.deputy())?;
        let Report { status, passes, .. } = &mut solution.report;
        let stop = watch.reason_to_stop(*passes).filter(|_| status.has_solution());
        (*status, self.passes) = (stop.unwrap_or(*status), *passes);
        let is_sound = status.has_solution() && stop.is_none();
        let ((weights, intercept), point) =
            (self.path.objective().coefficients(&solution.point), solution.point.clone());
        if !is_sound || self.worst.as_ref().is_none_or(|worst| worst.report.status == Status::Converged) {
            self.worst = Some(solution);
        }
        Ok(is_sound.then_some(Stop { weights, intercept, point }))
    }

    /// The gradient of the loss along each of the `count` weights at `point`.
    pub fn slopes(&mut self, point: Option<&[f64]>, count: usize) -> Result<Vec<f64>> {
        let (objective, mut context) = (self.path.objective(), Context::new(0, self.settings.threads)?);
        objective.glm().set_l1(0.0)?;
        let start = objective.start();
        Ok(match objective.sample_gradient(point.unwrap_or(&start), usize::MAX, &mut context)? {
            Direction::Dense(slopes) => slopes[..count].to_vec(),
            _ => unreachable!("the gradient of a linear model is dense"),
        })
    }

    /// The least penalty under which the `count` weights are as small as they can be, and their optimum there.
    /// That is zero, unless the constraints forbid it.
    pub fn top(&mut self, count: usize, watch: &mut Watch) -> Result<Option<(f64, Stop)>> {
        let steepest = |slopes: Vec<f64>| slopes.into_iter().fold(0.0, |most, slope| slope.abs().max(most));
        let mut top =
            Some(2.0 * steepest(self.slopes(None, count)?)).filter(|top| top.is_normal()).unwrap_or(1.0);
        let Some(mut least) = self.to(top, watch)? else { return Ok(None) };
        let tol = self.settings.tol;
        let is_same = |size: f64, least: f64| size <= least * (1.0 + tol.sqrt());
        for _ in 0..MOST_TRIALS {
            let Some(next) = (least.size() > 0.0).then(|| self.to(4.0 * top, watch)).transpose()?.flatten()
            else {
                break;
            };
            if is_same(least.size(), next.size()) {
                break;
            }
            (top, least) = (4.0 * top, next);
        }

        // Without constraints or kinks, the steepest slope is the answer, and the first two trials show it.
        let slope = steepest(self.slopes(Some(&least.point), count)?);
        let (mut high, mut low, mut margin, size) = (top, None, 1e-9, least.size());
        let mut trial = slope * (1.0 + margin);
        for _ in 0..2 * MOST_TRIALS {
            if !(trial.is_normal() && trial < high) || low.is_some_and(|low| high <= low * (1.0 + PRECISION))
            {
                break;
            }
            let Some(stop) = self.to(trial, watch)? else { return Ok(None) };
            if is_same(stop.size(), size) {
                (high, least) = (trial, stop)
            } else {
                low = Some(trial)
            }
            margin *= 1e3;
            trial = match low {
                None if margin < 1e-3 => high / (1.0 + PRECISION),
                None if high < DEPTH * DEPTH * slope => {
                    return Ok(self.to(slope, watch)?.map(|stop| (slope, stop)));
                }
                None => high / 2.0,
                Some(low) if margin < 1.0 && low > slope => low * (1.0 + margin),
                Some(low) => (low * high).sqrt(),
            };
        }
        Ok(Some((high, least)))
    }

    /// The optima under `l1s` or else the usual penalties, as far as the fit gets, for `count` weights.
    pub fn along(&mut self, l1s: Option<&[f64]>, count: usize, watch: &mut Watch) -> Result<L1Path> {
        let (mut first, mut path) = (None, L1Path::default());
        let l1s = match l1s {
            Some(l1s) => l1s.to_vec(),
            None => {
                let Some((top, least)) = self.top(count, watch)? else { return Ok(path) };
                first = Some(least);
                (0..LENGTH).map(|at| top * DEPTH.powf(at as f64 / (LENGTH - 1) as f64)).collect()
            }
        };
        let (mut order, mut stops): (Vec<usize>, Vec<_>) = ((0..l1s.len()).collect(), Vec::new());
        order.sort_by(|&a, &b| l1s[b].total_cmp(&l1s[a]));
        for at in order {
            let Some(stop) = first.take().map_or_else(|| self.to(l1s[at], watch), |first| Ok(Some(first)))?
            else {
                break;
            };
            stops.push((at, stop));
        }
        stops.sort_by_key(|stop| stop.0);
        for (at, stop) in stops {
            path.l1s.push(l1s[at]);
            path.weights.extend(stop.weights);
            path.intercepts.push(stop.intercept);
        }
        Ok(path)
    }
}
