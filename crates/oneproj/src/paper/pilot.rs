//! Estimates of the theorems' constants, from a short run that never projects.
//!
//! The run takes steps that need no constant themselves, `distance so far / sqrt(sum |h|^2)`
//! (DoG, by Ivgi, Hinder and Carmon), and repairs each. What it meets on its way is typical of the
//! problem, and is no bound: true bounds over a ball would make the steps needlessly short.

use std::time::Instant;

use crate::error::Result;
use crate::linalg::vector::{add_scaled, distance, dot, norm};
use crate::problem::{Problem, or_one};
use crate::run::Run;

/// The pilot takes this share of the run's steps, within the limits below.
const SHARE: f64 = 0.05;
const FEWEST_STEPS: f64 = 50.0;
const MOST_STEPS: f64 = 1000.0;
/// The share of a time limit that it may use.
const SHARE_OF_TIME: f64 = 0.2;
/// The radius, in multiples of the distance covered. Too small caps the accuracy; too large slows the run.
const RADIUS_MARGIN: f64 = 3.0;
/// The draws behind each gradient of a probe.
const PROBE_DRAWS: usize = 16;
/// The first step, as a share of the distance at which the objective turns.
const FIRST_STEP: f64 = 0.1;
/// A gradient that grows by more than this within the ball is exponential, and may overflow there.
const STEEPEST_RISE: f64 = 1e6;

#[derive(Clone, Copy)]
pub struct Pilot {
    pub radius: f64,
    pub gradient: f64,
    pub noise: f64,
    pub subgradient: f64,
    pub sharpness: f64,
    /// The positive part of `g` at the start.
    pub violation: f64,
}

/// Sums and extremes along the path.
#[derive(Default)]
struct Tally {
    steps: f64,
    /// Of two independent draws, `<a, b>` estimates `|grad f|^2` and `|a - b|^2 / 2` the variance.
    agreement: f64,
    variance: f64,
    subgradient: f64,
    violations: f64,
    repairs: f64,
}

impl Pilot {
    pub fn run(
        problem: &mut Problem,
        start: &[f64],
        steps: u64,
        batch: usize,
        max_time: Option<f64>,
        run: &mut Run,
    ) -> Result<Self> {
        let clock = Instant::now();
        let violation = problem.oracle(start, run)?.value.max(0.0);
        let mut steepest = vec![0.0; start.len()];
        problem.gradient(start, PROBE_DRAWS * batch, &mut steepest, run)?;
        let mut reach = FIRST_STEP * problem.turning_distance(start, &steepest, PROBE_DRAWS * batch, run)?;

        // A single draw points along the stiffest coordinates, even where their mean slope is zero.
        let mut draw = vec![0.0; start.len()];
        problem.gradient(start, 1, &mut draw, run)?;
        reach =
            tame_radius(problem, start, &draw, reach, STEEPEST_RISE * norm(&draw), PROBE_DRAWS * batch, run)?;

        let (mut point, mut tally, mut squares) = (start.to_vec(), Tally::default(), 0.0);
        let (mut first, mut second) = (steepest.clone(), steepest.clone());
        for _ in 0..(SHARE * steps as f64).clamp(FEWEST_STEPS, MOST_STEPS) as usize {
            problem.gradient(&point, batch, &mut first, run)?;
            problem.gradient(&point, batch, &mut second, run)?;
            squares += dot(&first, &first);
            let (agreement, variance) = (dot(&first, &second), distance(&first, &second).powi(2) / 2.0);
            let is_late = max_time.is_some_and(|limit| clock.elapsed().as_secs_f64() > SHARE_OF_TIME * limit);
            if !(squares + variance).is_finite() || is_late || run.context.reason_to_stop().is_some() {
                break;
            }
            add_scaled(&mut point, if squares > 0.0 { -reach / squares.sqrt() } else { 0.0 }, &first);
            tally.steps += 1.0;
            tally.agreement += agreement;
            tally.variance += variance;
            tally.repair(problem, &mut point, &mut second, run)?;
            match distance(&point, start) {
                covered if covered.is_finite() => reach = reach.max(covered),
                _ => break,
            }
        }

        let mean = |sum: f64| (sum / tally.steps.max(1.0)).max(0.0).sqrt();
        let (gradient, noise) = (or_one(norm(&steepest).max(mean(tally.agreement))), mean(tally.variance));
        let mut radius = or_one(RADIUS_MARGIN * reach);
        let ceiling = STEEPEST_RISE * gradient.hypot(noise);
        for direction in [&steepest, &first, &draw] {
            radius = tame_radius(problem, start, direction, radius, ceiling, PROBE_DRAWS * batch, run)?;
        }
        let subgradient = or_one(tally.subgradient);
        let sharpness = Some(tally.violations / tally.repairs).filter(|ratio| ratio.is_normal());
        let sharpness = sharpness.map_or(subgradient, |ratio| ratio.min(subgradient));
        Ok(Self { radius, gradient, noise, subgradient, sharpness, violation })
    }
}

impl Tally {
    /// Repairs `point`. The length of the repair stands in for the distance to the set.
    fn repair(
        &mut self,
        problem: &mut Problem,
        point: &mut [f64],
        spare: &mut [f64],
        run: &mut Run,
    ) -> Result<()> {
        let cut = problem.oracle(point, run)?;
        self.subgradient = self.subgradient.max(cut.subgradient.squared_norm().sqrt());
        if cut.value > 0.0 {
            self.violations += cut.value;
            spare.copy_from_slice(point);
            problem.repair(point, run)?;
            self.repairs += distance(point, spare);
        }
        Ok(())
    }
}

/// Halves `radius` until the gradients at both ends of `direction` stay under `ceiling`.
fn tame_radius(
    problem: &mut Problem,
    start: &[f64],
    direction: &[f64],
    radius: f64,
    ceiling: f64,
    batch: usize,
    run: &mut Run,
) -> Result<f64> {
    const HALVINGS: i32 = 50;
    if norm(direction).is_normal() {
        for length in (0..HALVINGS).map(|halvings| radius * 0.5f64.powi(halvings)) {
            let mut is_tame = |length| {
                problem.probe(start, direction, length, batch, run).map(|there| norm(&there) <= ceiling)
            };
            if is_tame(length)? && is_tame(-length)? {
                return Ok(length);
            }
        }
    }
    Ok(radius)
}
