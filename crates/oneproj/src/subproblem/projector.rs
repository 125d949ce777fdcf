//! Repairs and exact projections on a polytope, each by the cheapest means that works: that of an
//! [order](super::order) or Hildreth's [sweeps](super::sweeps), then an [active set](super::active_set), then an
//! [interior point](super::interior).
//!
//! Multipliers carry over from one step to the next.

use std::sync::OnceLock;

use super::active_set::{ActiveSet, Ending, Pivoting};
use super::conflict;
use super::constraints::{Constraints, Step, Support};
use super::farkas::{self, Finding};
use super::interior::{self, Failure};
use super::multipliers;
use super::order::Order;
use super::outcome::{Projection, Repair};
use super::rounding::{FEASIBLE, make_feasible};
use super::stiffened::Blocks;
use super::sweeps::{SETTLED, Sweeps};
use crate::context::{Context, Stopped};
use crate::cost;
use crate::linalg::vector::difference;
use crate::linalg::{Coupling, Extended, Hessian, Preconditioner};

/// The pairs of Hildreth's sweeps in a repair of least effort, and the sweeps of an active set.
const SWEEPS_PER_EFFORT: usize = 3;
/// The work of sweeps after which their multipliers are first searched for a contradiction.
/// Each search costs about a quarter of the work so far, and the next waits four times as long.
const FIRST_SEARCH: f64 = 5e7;
/// The most rows among which a contradiction is sought, without a proof at hand and with a long one. It costs their cube.
const MOST_SUSPECTS: [usize; 2] = [1000, 150];

/// The state that lets one step start from the last.
enum Engine {
    Idle,
    /// These keep the multipliers themselves, in their own units.
    Sweeps(Box<Sweeps>),
    ActiveSet(Box<dyn Pivoting>),
    /// The multipliers are those of an interior point that has not finished its path.
    Central,
}

pub struct Projector<'a> {
    pub constraints: Constraints<'a>,
    /// Whether an active set works in [`Extended`] precision. It takes effect with the next preconditioner.
    pub is_extended: bool,
    /// Whether a repair on chains is their exact step. Without it, slow repairs are what earns a singular model its factor.
    pub pools_in_repairs: bool,
    /// The means that did the last step.
    pub algorithm: &'static str,
    engine: Engine,
    /// The constraints as an order, if they are one. It is sought when a diagonal preconditioner first comes.
    order: OnceLock<Option<Order>>,
    multipliers: Vec<f64>,
    /// The work of all sweeps, and that at which they are next searched.
    swept: f64,
    next_search: f64,
    /// Rows that are proven unable to all hold.
    pub conflict: Option<Vec<usize>>,
}

impl<'a> Projector<'a> {
    pub fn new(constraints: Constraints<'a>) -> Self {
        Self {
            is_extended: false,
            pools_in_repairs: false,
            algorithm: "",
            engine: Engine::Idle,
            order: OnceLock::new(),
            multipliers: vec![0.0; constraints.len()],
            swept: 0.0,
            next_search: FIRST_SEARCH,
            conflict: constraints.impossible_row().map(|row| vec![row]),
            constraints,
        }
    }

    pub fn multipliers(&mut self) -> &[f64] {
        if let Engine::Sweeps(sweeps) = &self.engine {
            sweeps.write_multipliers(&mut self.multipliers);
        }
        &self.multipliers
    }

    /// Hands the multipliers to another method, which is to overwrite them.
    pub fn multipliers_mut(&mut self) -> &mut [f64] {
        self.engine = Engine::Idle;
        &mut self.multipliers
    }

    /// Keeps only the multipliers. Call it whenever the preconditioner changes.
    pub fn restart(&mut self) {
        self.multipliers();
        self.engine = Engine::Idle;
    }

    /// Forgets all that earlier steps have taught.
    pub fn reset(&mut self) {
        self.multipliers.fill(0.0);
        (self.engine, self.swept, self.next_search) = (Engine::Idle, 0.0, FIRST_SEARCH);
    }

    /// Sets the multipliers to zero.
    pub fn forget(&mut self) {
        self.multipliers.fill(0.0);
        match &mut self.engine {
            Engine::Sweeps(sweeps) => sweeps.forget(),
            engine => *engine = Engine::Idle,
        }
    }

    /// [`Constraints::support`] for the multipliers of the last step, with the Fenchel-Young gaps of the soft rows.
    pub fn support(&mut self, preconditioner: &Preconditioner, point: &[f64], normal: &mut [f64]) -> Support {
        let mut support = match &mut self.engine {
            Engine::Sweeps(sweeps) => sweeps.support(preconditioner, point, normal),
            Engine::ActiveSet(active) => active.support(&self.constraints, point, normal),
            Engine::Idle | Engine::Central => self.constraints.support(&self.multipliers, point, normal),
        };
        if !self.constraints.caps.is_empty() {
            self.multipliers();
        }
        for (row, cap) in self.constraints.soft().zip(&self.constraints.caps) {
            let value = self.constraints.rows.row(row).dot(point);
            support.add(cap * value.abs() - self.multipliers[row] * value);
        }
        support
    }

    /// `sum |y| |A| |x|` over some `columns`: what a relative change of their entries can do to the Lagrangian at `point`.
    pub fn leverage(&mut self, columns: &[usize], point: &[f64]) -> f64 {
        self.multipliers();
        let terms = |row| {
            columns
                .iter()
                .map(|&col| (self.constraints.rows.row(row).at(col) * point[col]).abs())
                .sum::<f64>()
        };
        let held = self.multipliers.iter().enumerate().filter(|entry| *entry.1 != 0.0);
        held.map(|(row, multiplier)| multiplier.abs() * terms(row)).sum()
    }

    /// Whether rows tie together coordinates of such different scales that doubles may not tell those rows apart.
    pub fn is_lopsided(&self, preconditioner: &Preconditioner) -> bool {
        let scales = &preconditioner.scales[..self.constraints.rows.cols()];
        let (least, most) =
            scales.iter().fold((f64::MAX, 0f64), |(least, most), &scale| (least.min(scale), most.max(scale)));
        most > 1e3 * least
    }

    /// Whether no multiplier is there to start from.
    fn is_cold(&self) -> bool {
        matches!(self.engine, Engine::Idle) && self.multipliers.iter().all(|&y| y == 0.0)
    }

    fn order(&self, preconditioner: &Preconditioner) -> Option<&Order> {
        let is_diagonal = matches!(preconditioner.coupling, Coupling::Identity);
        is_diagonal.then(|| self.order.get_or_init(|| Order::of(&self.constraints)))?.as_ref()
    }

    /// Whether an active set can work with this preconditioner, and costs at most these `scans` of the rows.
    fn affords_active_set(&self, preconditioner: &Preconditioner, scans: f64) -> bool {
        let dim = preconditioner.scales.len();
        let work = dim as f64 * (dim.min(self.constraints.len()) as f64).powi(2);
        match preconditioner.coupling {
            Coupling::Identity if self.is_extended => dim <= cost::MOST_EXTENDED[1],
            Coupling::Identity => {
                work <= (cost::TRIVIAL / 5.0).max(scans * self.constraints.rows.stored() as f64)
            }
            Coupling::Factored(_) => true,
            Coupling::Sparse { .. } => false,
        }
    }

    /// The sweeps, if they are the first choice, at the step from `point` along `gradient`.
    fn take_sweeps(
        &mut self,
        preconditioner: &Preconditioner,
        point: &[f64],
        gradient: &[f64],
    ) -> Option<Box<Sweeps>> {
        if !matches!(preconditioner.coupling, Coupling::Identity)
            || self.is_extended
            || self.affords_active_set(preconditioner, cost::SCANS_FOR_AN_ACTIVE_SET[0])
        {
            return None;
        }
        let mut sweeps = match std::mem::replace(&mut self.engine, Engine::Idle) {
            Engine::Sweeps(sweeps) => sweeps,
            _ => Box::new(Sweeps::new(&self.constraints, preconditioner, &self.multipliers)),
        };
        sweeps.begin(preconditioner, point, gradient);
        self.algorithm = "hildreth";
        Some(sweeps)
    }

    /// Steps from `point` along `gradient`, and repairs the result by a number of sweeps in proportion to `effort`.
    /// Under a sparse factor the repair is the first part of an interior point's path.
    pub fn repair(
        &mut self,
        preconditioner: &Preconditioner,
        point: &mut [f64],
        gradient: &[f64],
        effort: usize,
        context: &Context,
    ) -> Result<Repair, Stopped> {
        let (scan, count) = (self.constraints.rows.stored() as f64, SWEEPS_PER_EFFORT * effort);
        if self.conflict.is_some() {
            return Ok(Repair::default());
        }
        if let Coupling::Sparse(..) = preconditioner.coupling {
            (self.engine, self.algorithm) = (Engine::Central, "interior-point");
            let (Self { constraints, multipliers, .. }, start) = (self, &point.to_vec());
            let mut step = Step { constraints, preconditioner, start, gradient, multipliers };
            let distance =
                if interior::approach(&mut step, point, false, context)? { 0.0 } else { f64::INFINITY };
            return Ok(Repair { is_exact: false, distance, work: 0.0 });
        }
        if self.pools_in_repairs && self.order(preconditioner).is_some_and(Order::is_chains) {
            let start = point.to_vec();
            if self.by_order(preconditioner, &start, gradient, point, context)? {
                return Ok(Repair { is_exact: true, distance: 0.0, work: cost::SCANS_TO_POOL * scan });
            }
            point.copy_from_slice(&start);
        }
        let Some(mut sweeps) = self.take_sweeps(preconditioner, point, gradient) else {
            let is_exact = self.pivot(preconditioner, point, gradient, count, context)?;
            return Ok(Repair {
                is_exact,
                distance: if is_exact { 0.0 } else { f64::INFINITY },
                work: count as f64 * scan,
            });
        };
        let (distance, work) = sweeps.repair(count, effort > 1);
        sweeps.end(preconditioner, point);
        let slight = SETTLED * self.constraints.scale_in(&preconditioner.scales, point);
        let is_exact = distance <= slight && sweeps.admit() <= slight;
        self.swept += work;
        if self.swept >= self.next_search {
            self.next_search *= 4.0;
            self.search(&mut sweeps, &preconditioner.scales, context);
        }
        self.engine = Engine::Sweeps(sweeps);
        Ok(Repair { is_exact, distance, work: work + 2.0 * scan })
    }

    /// Where rows contradict each other their multipliers grow without end, while the others settle.
    fn search(&mut self, sweeps: &mut Sweeps, scales: &[f64], context: &Context) {
        sweeps.write_multipliers(&mut self.multipliers);
        let before = self.multipliers.clone();
        sweeps.repair(SWEEPS_PER_EFFORT, false);
        sweeps.write_multipliers(&mut self.multipliers);
        let length = self.constraints.rows.stored() as f64 / self.constraints.len() as f64;
        let count = ((self.swept.max(FIRST_SEARCH) / 4.0 / length).cbrt() as usize).min(MOST_SUSPECTS[0]);
        self.conflict = conflict::search(
            &self.constraints,
            scales,
            &difference(&self.multipliers, &before),
            count,
            context,
        );
    }

    /// Steps from `point` along `gradient`, and projects the result exactly.
    pub fn project(
        &mut self,
        preconditioner: &Preconditioner,
        point: &mut [f64],
        gradient: &[f64],
        context: &Context,
    ) -> Result<Projection, Stopped> {
        let start = point.to_vec();
        for means in [Self::by_sweeps, Self::by_order, Self::by_active_set, Self::by_interior_point] {
            if self.conflict.is_none() && means(self, preconditioner, &start, gradient, point, context)? {
                return Ok(Projection::Exact);
            }
        }
        Ok(self.conflict.clone().map_or(Projection::Inexact, |conflict| Projection::Empty { conflict }))
    }

    /// The same under the `hessian` of an additive model, whose diagonal the preconditioner has, to within `goal` of the minimum.
    pub fn project_by_blocks(
        &mut self,
        (blocks, hessian, preconditioner): (&Blocks, &Hessian, &Preconditioner),
        point: &mut [f64],
        gradient: &[f64],
        goal: f64,
        context: &Context,
    ) -> Result<Projection, Stopped> {
        (self.engine, self.algorithm) = (Engine::Idle, "multipliers");
        let (Self { constraints, multipliers, .. }, start) = (self, &point.to_vec());
        let mut step = Step { constraints, preconditioner, start, gradient, multipliers };
        let is_exact = multipliers::minimise((hessian, blocks), &mut step, goal, point, context)?;
        Ok(if is_exact { Projection::Exact } else { Projection::Inexact })
    }

    fn by_order(
        &mut self,
        preconditioner: &Preconditioner,
        start: &[f64],
        gradient: &[f64],
        point: &mut [f64],
        context: &Context,
    ) -> Result<bool, Stopped> {
        if self.order(preconditioner).is_none() {
            return Ok(false);
        }
        let Self { constraints, multipliers, order, engine, algorithm, .. } = self;
        let Some(Some(order)) = order.get() else { return Ok(false) };
        (*engine, *algorithm) = (Engine::Idle, if order.is_chains() { "pooling" } else { "minimum-cuts" });
        let mut step = Step { constraints, preconditioner, start, gradient, multipliers };
        let is_exact = order.project(&mut step, point, context)?;
        if !is_exact {
            // The other means name the rows in conflict.
            self.order = OnceLock::from(None);
            self.forget();
        }
        Ok(is_exact)
    }

    fn by_sweeps(
        &mut self,
        preconditioner: &Preconditioner,
        start: &[f64],
        gradient: &[f64],
        point: &mut [f64],
        context: &Context,
    ) -> Result<bool, Stopped> {
        // Only a warm start lets sweeps beat minimum cuts.
        let order = self.order(preconditioner);
        if order.is_some_and(|order| order.is_chains() || self.is_cold()) {
            return Ok(false);
        }
        let (is_order, is_cold) = (order.is_some(), self.is_cold());
        let Some(mut sweeps) = self.take_sweeps(preconditioner, start, gradient) else { return Ok(false) };
        let equalities = (0..self.constraints.len()).filter(|&row| self.constraints.is_equality(row));
        if is_cold
            && cost::COORDINATES_PER_ROW * equalities.count() >= start.len()
            && sweeps.are_slow()
            && interior::diagonal_cost(&self.constraints, start.len())
                <= cost::SCANS_FOR_SLOW_SWEEPS * self.constraints.rows.stored() as f64
        {
            return Ok(false);
        }
        let width = interior::width_in(&self.constraints, preconditioner);
        let mut attempt = |Self { constraints, multipliers, .. }: &mut Self, sweeps: &mut Sweeps| {
            sweeps.project(
                &mut Step { constraints, preconditioner, start, gradient, multipliers },
                point,
                width,
                context,
            )
        };
        let mut is_exact = attempt(self, &mut sweeps)?;
        if !is_exact && !is_order && width.is_none() {
            self.search(&mut sweeps, &preconditioner.scales, context);
            // Where a factor would fill in, as a random network's does, even slow sweeps are the cheaper.
            if self.conflict.is_none()
                && !self.affords_active_set(preconditioner, cost::SCANS_FOR_AN_ACTIVE_SET[1])
            {
                let mut budget = cost::PATIENCE * interior::diagonal_cost(&self.constraints, start.len());
                budget = budget.min(cost::MOST_WORK);
                while !is_exact && budget >= Sweeps::least_work(&self.constraints) {
                    budget -= Sweeps::least_work(&self.constraints);
                    is_exact = attempt(self, &mut sweeps)?;
                }
            }
        }
        self.engine = Engine::Sweeps(sweeps);
        Ok(is_exact)
    }

    fn by_active_set(
        &mut self,
        preconditioner: &Preconditioner,
        start: &[f64],
        gradient: &[f64],
        point: &mut [f64],
        context: &Context,
    ) -> Result<bool, Stopped> {
        if !self.affords_active_set(preconditioner, cost::SCANS_FOR_AN_ACTIVE_SET[1]) {
            return Ok(false);
        }
        point.copy_from_slice(start);
        let is_cold = self.is_cold();
        let Self { constraints, multipliers, .. } = self;
        let mut step = Step { constraints, preconditioner, start, gradient, multipliers };
        if is_cold && matches!(preconditioner.coupling, Coupling::Factored(_)) {
            interior::crash_start(&mut step, context);
        }
        let reach = step.reach() * if self.is_extended { f64::EPSILON } else { 1.0 };
        // Rounding can make degenerate rows take turns for ever.
        Ok(self.pivot(preconditioner, point, gradient, 100 + 2 * point.len(), context)?
            && make_feasible(&self.constraints, &self.multipliers, &preconditioner.scales, reach, point))
    }

    fn by_interior_point(
        &mut self,
        preconditioner: &Preconditioner,
        start: &[f64],
        gradient: &[f64],
        point: &mut [f64],
        context: &Context,
    ) -> Result<bool, Stopped> {
        let is_central = matches!(self.engine, Engine::Central);
        self.restart();
        self.algorithm = "interior-point";
        point.copy_from_slice(start);
        let (Self { constraints, multipliers, .. }, scales) = (&mut *self, &preconditioner.scales);
        let mut step = Step { constraints, preconditioner, start, gradient, multipliers };
        let reach = step.reach();
        if is_central && interior::approach(&mut step, point, true, context)? {
            if make_feasible(constraints, step.multipliers, scales, reach, point) {
                return Ok(true);
            }
            point.copy_from_slice(start);
        }
        let weights = match interior::project(&mut step, point, context) {
            Ok(()) => return Ok(make_feasible(constraints, multipliers, scales, reach, point)),
            Err(Failure::Stopped) => return Err(Stopped),
            Err(Failure::Unsolved { weights }) => weights,
        };
        // An interior point's proof spreads over every row that could play a part.
        let sizes = constraints.inverse_norms_in(scales);
        let rows = (0..weights.len()).filter(|&row| weights[row] != 0.0);
        let proof: Vec<_> = rows.map(|row| (row, weights[row], weights[row] / sizes[row])).collect();
        let whole =
            if let Finding::Conflict(rows) = farkas::judge(constraints, &proof) { Some(rows) } else { None };
        let suspects = MOST_SUSPECTS[usize::from(whole.is_some())];
        self.conflict = conflict::search(&self.constraints, scales, &weights, suspects, context).or(whole);
        Ok(false)
    }

    /// Makes up to `count` sweeps of an active set, and says whether they reached the projection.
    fn pivot(
        &mut self,
        preconditioner: &Preconditioner,
        point: &mut [f64],
        gradient: &[f64],
        count: usize,
        context: &Context,
    ) -> Result<bool, Stopped> {
        self.multipliers();
        let (Self { constraints, multipliers, engine, is_extended, .. }, start) =
            (&mut *self, point.to_vec());
        let mut step = Step { constraints, preconditioner, start: &start, gradient, multipliers };
        let mut active: Box<dyn Pivoting> = match std::mem::replace(engine, Engine::Idle) {
            Engine::ActiveSet(active) => active,
            _ if *is_extended => Box::new(ActiveSet::<Extended>::new(&step, context)?),
            _ => Box::new(ActiveSet::<f64>::new(&step, context)?),
        };
        let ending = active.sweeps(&mut step, point, count, context)?;
        (self.engine, self.algorithm) = (Engine::ActiveSet(active), "active-set");
        let is_exact = matches!(ending, Ending::Exact);
        if let Ending::Conflict(rows) = ending {
            self.conflict = Some(rows);
        }
        Ok(is_exact)
    }

    /// The multipliers on the rows that are tight at `point` which roughly best cancel `gradient`.
    pub fn estimate_multipliers(constraints: &Constraints, point: &[f64], gradient: &[f64]) -> Vec<f64> {
        let slight = 10.0 * FEASIBLE * constraints.scale(point);
        let limits = |side: f64| {
            let slack = |row| constraints.limit(row, side) - constraints.rows.row(row).dot(point);
            let is_tight = |row: usize| slack(row).abs() * constraints.inverse_norms[row] <= slight;
            (0..constraints.len()).map(|row| if is_tight(row) { 0.0 } else { side * f64::INFINITY }).collect()
        };
        let cone = Constraints { lower: limits(-1.0), upper: limits(1.0), ..constraints.view() };
        let (identity, mut multipliers) = (Preconditioner::identity(point.len()), vec![0.0; cone.len()]);
        let mut sweeps = Sweeps::new(&cone, &identity, &multipliers);
        sweeps.begin(&identity, &vec![0.0; point.len()], gradient);
        for _ in 0..20 {
            sweeps.admit();
            sweeps.sweep_with_momentum(5);
        }
        sweeps.write_multipliers(&mut multipliers);
        multipliers
    }
}
