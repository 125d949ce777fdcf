//! Repairs and exact projections in one metric, each by the cheapest means that works:
//! Hildreth's [sweeps](super::sweeps), then an [active set](super::active_set), then an
//! [interior point](super::interior).

use super::active_set::{ActiveSet, Step, Sweep};
use super::conflict::{self, Finding};
use super::constraints::Constraints;
use super::interior::{self, Failure};
use super::sweeps::Sweeps;
use crate::context::Context;
use crate::linalg::vector::{difference, max_abs};
use crate::linalg::{Coupling, Preconditioner, Threads};
use crate::set::{Projection, Repair, Support};

/// The pairs of Hildreth's sweeps in a repair of least effort.
const SWEEP_PAIRS: usize = 3;
/// The active-set sweeps of such a repair. Each brings in the rows that the one before made violated.
const ACTIVE_SWEEPS: usize = 3;
/// A basis that takes fewer multiplications than this to build is always the best tool.
const TRIVIAL_BASIS: f64 = 1e6;
/// The scans of the rows that a basis may cost, as the first choice and as the second.
const SCANS_FOR_A_BASIS: [f64; 2] = [1e2, 5e3];
/// The work of sweeps after which their multipliers are first searched for a contradiction.
/// Each search costs about a quarter of the work so far, and the next waits four times as long.
const FIRST_SEARCH: f64 = 5e7;
/// The share of an interior point's cost that sweeps may go on for, after they have slowed down.
const PATIENCE: f64 = 1.0 / 3.0;
/// The most times that they are resumed, however dear it is.
const MOST_TRIES: f64 = 1e4;
/// The most rows among which a contradiction is sought.
const MOST_SUSPECTS: usize = 1000;
/// The same, where a long proof is at hand. The search costs their cube.
const SUSPECTS_FOR_BREVITY: usize = 150;

/// The state that lets one step start from the last.
enum Engine {
    Idle,
    /// These keep the multipliers themselves, in their own units.
    Sweeps(Box<Sweeps>),
    ActiveSet(ActiveSet),
}

pub struct Projector {
    pub metric: Preconditioner,
    engine: Engine,
    multipliers: Vec<f64>,
    /// The work of all sweeps, and that at which they are next searched.
    swept: f64,
    next_search: f64,
    /// Rows that are proven unable to all hold.
    conflict: Option<Vec<usize>>,
}

impl Projector {
    pub fn euclidean(constraints: &Constraints, dim: usize) -> Self {
        Self {
            metric: Preconditioner::diagonal(&vec![1.0; dim]),
            engine: Engine::Idle,
            multipliers: vec![0.0; constraints.len()],
            swept: 0.0,
            next_search: FIRST_SEARCH,
            conflict: constraints.impossible_row().map(|row| vec![row]),
        }
    }

    pub fn set_metric(&mut self, metric: Preconditioner) {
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

    /// Takes the engine out, and leaves its multipliers behind.
    fn idle(&mut self) -> Engine {
        self.multipliers();
        std::mem::replace(&mut self.engine, Engine::Idle)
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

    /// Whether an active set can work in this metric, and its largest basis costs at most these `scans`.
    fn affords_basis(&self, constraints: &Constraints, scans: f64) -> bool {
        let dim = self.metric.scales.len();
        let cost = dim as f64 * (dim.min(constraints.len()) as f64).powi(2);
        match self.metric.coupling {
            Coupling::Identity => cost <= TRIVIAL_BASIS.max(scans * constraints.rows.stored() as f64),
            Coupling::Factored(..) => true,
            Coupling::Sparse(..) => false,
        }
    }

    fn prefers_sweeps(&self, constraints: &Constraints) -> bool {
        matches!(self.metric.coupling, Coupling::Identity)
            && !self.affords_basis(constraints, SCANS_FOR_A_BASIS[0])
    }

    fn take_sweeps(&mut self, constraints: &Constraints) -> Box<Sweeps> {
        match std::mem::replace(&mut self.engine, Engine::Idle) {
            Engine::Sweeps(sweeps) => sweeps,
            _ => Box::new(Sweeps::new(constraints, &self.metric, &self.multipliers)),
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
        let scan = constraints.rows.stored() as f64;
        let (distance, work) = if self.conflict.is_some() {
            (0.0, 0.0)
        } else if self.prefers_sweeps(constraints) {
            let mut sweeps = self.take_sweeps(constraints);
            sweeps.begin(&self.metric, point, gradient);
            let (distance, work) = sweeps.repair(SWEEP_PAIRS * effort, effort > 1);
            sweeps.end(&self.metric, point);
            self.swept += work;
            if self.swept >= self.next_search {
                self.next_search *= 4.0;
                self.search(constraints, &mut sweeps, threads);
            }
            self.engine = Engine::Sweeps(sweeps);
            (distance, work + 2.0 * scan)
        } else {
            (
                self.pivot(constraints, point, gradient, ACTIVE_SWEEPS * effort, threads).distance,
                ACTIVE_SWEEPS as f64 * scan,
            )
        };
        Repair { distance, is_contradicted: self.conflict.is_some(), work }
    }

    /// Where rows contradict each other their multipliers grow without end, while the others settle.
    fn search(&mut self, constraints: &Constraints, sweeps: &mut Sweeps, threads: &Threads) {
        sweeps.write_multipliers(&mut self.multipliers);
        let before = self.multipliers.clone();
        sweeps.repair(SWEEP_PAIRS, false);
        sweeps.write_multipliers(&mut self.multipliers);
        let (budget, length) =
            (self.swept.max(FIRST_SEARCH) / 4.0, constraints.rows.stored() as f64 / constraints.len() as f64);
        let count = ((budget / length).cbrt() as usize).min(MOST_SUSPECTS);
        self.conflict = conflict::search(
            constraints,
            &self.metric.scales,
            &difference(&self.multipliers, &before),
            count,
            threads,
        );
    }

    /// Steps from `point` along `gradient`, and projects the result exactly.
    pub fn project(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        context: &Context,
    ) -> Projection {
        let is_exact = self.conflict.is_none() && self.try_to_project(constraints, point, gradient, context);
        match &self.conflict {
            Some(conflict) => Projection::Empty { conflict: conflict.clone() },
            None if is_exact => Projection::Exact,
            None => Projection::Inexact,
        }
    }

    fn try_to_project(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        context: &Context,
    ) -> bool {
        let threads = &context.threads;
        let (start, scales) = (point.to_vec(), self.metric.scales.clone());
        let pull =
            gradient[..constraints.rows.cols()].iter().zip(&scales).map(|(slope, scale)| slope / scale);
        let reach = constraints.scale_in(&scales, point).max(max_abs(pull));

        if self.prefers_sweeps(constraints) {
            let mut sweeps = self.take_sweeps(constraints);
            sweeps.begin(&self.metric, point, gradient);
            let width = interior::width_in(constraints, &self.metric);
            let mut is_exact = sweeps.project(constraints, &self.metric, point, reach, width);
            if !is_exact && width.is_none() {
                self.search(constraints, &mut sweeps, threads);
                // Where a factor would fill in, as a random network's does, even slow sweeps are the cheaper.
                if self.conflict.is_none() && !self.affords_basis(constraints, SCANS_FOR_A_BASIS[1]) {
                    let budget = PATIENCE * interior::diagonal_cost(constraints, scales.len());
                    let tries = (budget / Sweeps::least_work(constraints)).min(MOST_TRIES) as usize;
                    is_exact =
                        (0..tries).any(|_| sweeps.project(constraints, &self.metric, point, reach, None));
                }
            }
            self.engine = Engine::Sweeps(sweeps);
            if is_exact || self.conflict.is_some() {
                return is_exact;
            }
        }
        if self.affords_basis(constraints, SCANS_FOR_A_BASIS[1]) {
            point.copy_from_slice(&start);
            let is_cold = matches!(self.engine, Engine::Idle) && self.multipliers.iter().all(|&y| y == 0.0);
            if is_cold && matches!(self.metric.coupling, Coupling::Factored(..)) {
                let (metric, multipliers) = (&self.metric, &mut self.multipliers);
                interior::crash_start(
                    &mut Step { constraints, metric, start: &start, gradient, multipliers },
                    context,
                );
            }
            // Rounding can make degenerate rows take turns for ever.
            let last = self.pivot(constraints, point, gradient, 100 + 2 * point.len(), threads);
            if self.conflict.is_some() || (last.entered == 0 && constraints.finish(point, &scales, reach)) {
                return true;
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
        match interior::project(&mut step, point, context) {
            Ok(()) if constraints.finish(point, &scales, reach) => true,
            // A few sweeps may remove what an interior point leaves of violation.
            Ok(()) => {
                let metric = Preconditioner { scales, coupling: Coupling::Identity };
                let mut sweeps = Sweeps::new(constraints, &metric, &vec![0.0; constraints.len()]);
                sweeps.begin(&metric, point, &vec![0.0; point.len()]);
                sweeps.project(constraints, &metric, point, reach, None)
            }
            Err(Failure::Stopped) => false,
            // Its proof spreads over every row that could play a part.
            Err(Failure::Unsolved { weights }) => {
                let sizes = constraints.inverse_norms_in(&scales);
                let rows = (0..weights.len()).filter(|&row| weights[row] != 0.0);
                let proof: Vec<_> = rows.map(|row| (row, weights[row], weights[row] / sizes[row])).collect();
                let whole = match conflict::judge(constraints, &proof) {
                    Finding::Conflict(rows) => Some(rows),
                    _ => None,
                };
                let suspects = if whole.is_some() { SUSPECTS_FOR_BREVITY } else { MOST_SUSPECTS };
                self.conflict = conflict::search(constraints, &scales, &weights, suspects, threads).or(whole);
                false
            }
        }
    }

    /// Makes up to `count` active-set sweeps, and returns the last.
    fn pivot(
        &mut self,
        constraints: &Constraints,
        point: &mut [f64],
        gradient: &[f64],
        count: usize,
        threads: &Threads,
    ) -> Sweep {
        let mut active = match self.idle() {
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
        let last = active.sweeps(&mut step, point, count);
        self.conflict = last.contradiction.clone();
        self.engine = Engine::ActiveSet(active);
        last
    }
}
