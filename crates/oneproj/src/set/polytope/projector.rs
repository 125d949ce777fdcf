//! Repairs and exact projections in one metric, each by the cheapest means that works.

use super::active_set::{ActiveSet, Step};
use super::conflict::{rows_of, weightiest};
use super::constraints::Constraints;
use super::interior::{self, Outcome};
use super::sweeps::{Sweeps, knob};
use crate::linalg::vector::max_abs;
use crate::linalg::{Coupling, Metric, Threads};
use crate::set::{Projection, Repair, Support};

/// The active-set sweeps of one repair. Each brings in the rows that the one before made violated.
const ACTIVE_SWEEPS: usize = 3;
/// A basis that takes fewer multiplications than this to build is always the best tool.
const TRIVIAL_BASIS: f64 = 1e6;
/// A basis is worth building if it takes no more multiplications than this many scans of the rows.
const SCANS_PER_BASIS: f64 = 5e3;
/// The step of a row, as a share of the point's scale, at which Hildreth's sweeps have converged.
const SETTLED: f64 = 2e-10;
/// The rounding of the numbers that a projection is computed from.
const ROUNDING: f64 = 1e-14;
/// The rows of an interior point's proof among which a smaller one is sought.
const SUSPECTS: usize = 1000;

/// The state that lets one step start from the last.
enum Engine {
    Idle,
    /// These keep the multipliers themselves, in their own units.
    Sweeps(Sweeps),
    ActiveSet(ActiveSet),
}

pub struct Projector {
    pub metric: Metric,
    engine: Engine,
    multipliers: Vec<f64>,
}

impl Projector {
    pub fn euclidean(constraints: &Constraints, dim: usize) -> Self {
        Self {
            metric: Metric::diagonal(&vec![1.0; dim]),
            engine: Engine::Idle,
            multipliers: vec![0.0; constraints.len()],
        }
    }

    pub fn set_metric(&mut self, metric: Metric) {
        self.idle();
        self.metric = metric;
    }

    pub fn multipliers(&mut self) -> &[f64] {
        if let Engine::Sweeps(sweeps) = &self.engine {
            sweeps.write_multipliers(&mut self.multipliers);
        }
        &self.multipliers
    }

    /// Sets the multipliers to zero.
    pub fn forget(&mut self) {
        self.multipliers.fill(0.0);
        match &mut self.engine {
            Engine::Sweeps(sweeps) => sweeps.forget(),
            Engine::ActiveSet(active) => active.forget(),
            Engine::Idle => {}
        }
    }

    fn idle(&mut self) {
        self.multipliers();
        self.engine = Engine::Idle;
    }

    pub fn support(&mut self, constraints: &Constraints, point: &[f64], normal: &mut [f64]) -> Support {
        if let Engine::Sweeps(sweeps) = &mut self.engine {
            return sweeps.support(&self.metric, point, normal);
        }
        normal.fill(0.0);
        let mut support = Support::default();
        for (row, &multiplier) in self.multipliers.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            constraints.rows.row(row).add_to(multiplier, normal);
            support.add(
                multiplier * (constraints.limit(row, multiplier) - constraints.rows.row(row).dot(point)),
            );
        }
        support
    }

    /// The multiplications that build the largest basis there can be.
    fn basis_cost(&self, constraints: &Constraints) -> f64 {
        let dim = self.metric.scales.len();
        dim as f64 * (dim.min(constraints.len()) as f64).powi(2)
    }

    fn prefers_sweeps(&self, constraints: &Constraints) -> bool {
        let scans = self.basis_cost(constraints) / constraints.rows.stored() as f64;
        matches!(self.metric.coupling, Coupling::Identity)
            && self.basis_cost(constraints) > TRIVIAL_BASIS
            && scans > 100.0
    }

    fn take_sweeps(&mut self, constraints: &Constraints) -> Sweeps {
        match std::mem::replace(&mut self.engine, Engine::Idle) {
            Engine::Sweeps(sweeps) => sweeps,
            _ => Sweeps::new(constraints, &self.metric, &self.multipliers),
        }
    }

    /// Steps from `point` along `gradient`, and repairs the result.
    pub fn repair(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        effort: usize,
        threads: &Threads,
    ) -> Repair {
        if !self.prefers_sweeps(constraints) {
            let (distance, contradiction) = self.pivot(constraints, point, gradient, ACTIVE_SWEEPS, threads);
            let work = (ACTIVE_SWEEPS * constraints.rows.stored()) as f64;
            return Repair { distance, is_contradicted: contradiction.is_some(), work };
        }
        let mut sweeps = self.take_sweeps(constraints);
        sweeps.begin(&self.metric, point, gradient);
        let count = knob("SWEEPS", 2.0) as usize * effort;
        sweeps.sweep(false);
        if knob("DISMISS", 1.0) > 0.0 {
            sweeps.dismiss();
        }
        sweeps.admit();
        let distance = if effort as f64 >= knob("ACC", 2.0) {
            sweeps.sweep_with_momentum(count)
        } else {
            (0..2 * count).fold(0.0, |_, at| sweeps.sweep(knob("BACK", 0.0) > 0.0 && at % 2 == 0))
        };
        sweeps.end(&self.metric, point);
        let work = (2 * count + 3) as f64 * sweeps.sweep_cost() + 2.0 * constraints.rows.stored() as f64;
        self.engine = Engine::Sweeps(sweeps);
        Repair { distance, is_contradicted: false, work }
    }

    /// Steps from `point` along `gradient`, and projects the result exactly.
    pub fn project(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        threads: &Threads,
    ) -> Projection {
        let start = point.to_vec();
        let scales = &self.metric.scales;
        let pull = gradient[..constraints.rows.cols()].iter().zip(scales).map(|(slope, scale)| slope / scale);
        let reach = constraints.scale_in(scales, point).max(max_abs(pull));

        if self.prefers_sweeps(constraints) && self.sweep_to_the_end(constraints, point, gradient, reach) {
            return Projection::Exact;
        }
        let can_pivot = match self.metric.coupling {
            Coupling::Identity => {
                self.basis_cost(constraints)
                    <= TRIVIAL_BASIS.max(SCANS_PER_BASIS * constraints.rows.stored() as f64)
            }
            Coupling::Factored(_) => true,
            Coupling::Sparse(_) => false,
        };
        if can_pivot {
            point.copy_from_slice(&start);
            // Rounding can make degenerate rows take turns for ever.
            let most_sweeps = 100 + 2 * point.len();
            match self.pivot(constraints, point, gradient, most_sweeps, threads) {
                (_, Some(weights)) => return Projection::Empty { conflict: rows_of(&weights) },
                (0.0, _) if constraints.finish(point, &self.metric.scales, reach) => {
                    return Projection::Exact;
                }
                _ => {}
            }
        }

        self.idle();
        let mut step = Step {
            constraints,
            metric: &self.metric,
            start: &start,
            gradient,
            multipliers: &mut self.multipliers,
        };
        match interior::project(&mut step, point) {
            Outcome::Solved if self.clean(constraints, point, reach) => Projection::Exact,
            Outcome::Empty(mut weights) => {
                Projection::Empty { conflict: few_rows(constraints, &mut weights, threads) }
            }
            _ => Projection::Inexact,
        }
    }

    /// Makes up to `sweeps` active-set sweeps. Returns the distance that the last one had to
    /// cover, which is zero if it found nothing to do, and any contradiction.
    fn pivot(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        sweeps: usize,
        threads: &Threads,
    ) -> (f64, Option<Vec<(usize, f64)>>) {
        self.multipliers();
        let mut active = match std::mem::replace(&mut self.engine, Engine::Idle) {
            Engine::ActiveSet(active) => active,
            _ => ActiveSet::new(constraints, &self.metric, &mut self.multipliers, threads),
        };
        let start = point.to_vec();
        let mut step = Step {
            constraints,
            metric: &self.metric,
            start: &start,
            gradient,
            multipliers: &mut self.multipliers,
        };
        active.settle(&mut step, point);
        let mut outcome = (0.0, None);
        for _ in 0..sweeps {
            let sweep = active.sweep(&mut step, point);
            outcome = (if sweep.entered > 0 { sweep.distance } else { 0.0 }, sweep.contradiction);
            if sweep.entered == 0 || outcome.1.is_some() {
                break;
            }
        }
        self.engine = Engine::ActiveSet(active);
        outcome
    }

    /// Sweeps until no row moves. Gives up, and returns false, once they stop gaining.
    fn sweep_to_the_end(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        reach: f64,
    ) -> bool {
        const ROUND: usize = 4;
        /// The rounds within which the steps must halve.
        const PATIENCE: usize = 80;
        let mut sweeps = self.take_sweeps(constraints);
        sweeps.begin(&self.metric, point, gradient);
        let (mut best, mut waited, mut settled) = (f64::INFINITY, 0, SETTLED);
        let mut total = 0;
        let is_exact = loop {
            sweeps.admit();
            let distance = sweeps.sweep_with_momentum(ROUND);
            sweeps.end(&self.metric, point);
            if distance <= (settled * constraints.scale_in(&self.metric.scales, point)).max(ROUNDING * reach)
            {
                if constraints.finish(point, &self.metric.scales, reach) {
                    break true;
                }
                settled /= 4.0;
            }
            (best, waited) = if distance < 0.5 * best { (distance, 0) } else { (best, waited + 1) };
            if waited > PATIENCE {
                break false;
            }

            total += 2 * ROUND;
            if knob("TRACE", 0.0) > 1.0 {
                eprintln!("proj {total} {distance:e} {:e}", constraints.violation(point));
            }
        };
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!("projection: {total} sweeps {is_exact}");
        }
        self.engine = Engine::Sweeps(sweeps);
        is_exact
    }

    /// Sweeps away what an interior point leaves of violation, and says whether `point` is then feasible.
    fn clean(&self, constraints: &Constraints, point: &mut [f64], reach: f64) -> bool {
        if constraints.finish(point, &self.metric.scales, reach) {
            return true;
        }
        let mut cleaner = Self::euclidean(constraints, point.len());
        cleaner.metric.scales.clone_from(&self.metric.scales);
        cleaner.sweep_to_the_end(constraints, point, &vec![0.0; point.len()], reach)
    }
}

/// An interior point's proof spreads over every row that could play a part. Pivoting among the
/// weightiest finds one from which no row can be spared.
fn few_rows(constraints: &Constraints, weights: &mut [(usize, f64)], threads: &Threads) -> Vec<usize> {
    let (rows, suspects) = weightiest(constraints, weights, SUSPECTS);
    let origin = vec![0.0; suspects.rows.cols()];
    match Projector::euclidean(&suspects, origin.len()).pivot(
        &suspects,
        &mut origin.clone(),
        &origin,
        SUSPECTS,
        threads,
    ) {
        (_, Some(proof)) => rows_of(&proof).into_iter().map(|at| rows[at]).collect(),
        _ => rows_of(weights),
    }
}
