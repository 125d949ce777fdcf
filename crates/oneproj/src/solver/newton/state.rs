//! What Newton's method knows between steps, and how it begins.

use super::certificate::{Bound, Certifier, Claim};
use super::diagonal::Accelerated;
use super::dual::Dual;
use super::estimate::Estimate;
use super::line_search::Iterate;
use super::model::{Model, NO_CURVATURE};
use super::plan::{Plan, Tier};
use super::refresh::Refresh;
use super::region::Region;
use super::working_set::WorkingSet;
use crate::context::Stopped;
use crate::cost;
use crate::gap::NEAR_ZERO;
use crate::linalg::{Basis, Hessian};
use crate::objective::{Evaluation, Parts, Profile, SecondOrder};
use crate::run::{Run, timed};
use crate::settings::Settings;

use crate::subproblem::{Blocks, Exchangeable, Projector, Repair};

/// Under a sparse factor, the least scale of a coordinate, as a share of what diagonal steps would give it.
/// A stack gets all of that, since its auxiliary coordinates have no curvature at all.
const LIGHTEST: f64 = 1e-3;

pub struct Newton<'a> {
    pub(super) objective: &'a mut dyn SecondOrder,
    pub(super) region: Region<'a>,
    /// The coordinates of every point but the start, if they are not the original ones.
    pub(super) basis: Option<Basis>,
    /// Whether even the last digits in which columns differ count as data. That is tried only if ignoring them fails.
    pub(super) is_literal: bool,
    /// Whether conditioning is put off until coordinate descent has had its turn.
    pub(super) is_unconditioned: bool,
    pub(super) tol: f64,
    /// Without it the run only repairs, and ends on an estimate.
    pub may_project: bool,
    /// The start, and the value there.
    pub(super) start: (Vec<f64>, f64),
    /// Where the iterates began.
    pub(super) origin: Vec<f64>,

    pub(super) iterate: Iterate,
    pub(super) plan: Plan,
    pub(super) refresh: Refresh,
    pub(super) model: Model,
    /// The diagonal of the first Hessian.
    pub(super) units: Vec<f64>,
    /// `Some` under a diagonal preconditioner, with the steps that it has taken from the iterate.
    pub(super) accelerated: Option<(Accelerated, u64)>,
    /// `Some` under their own tiers.
    pub(super) working: Option<WorkingSet>,
    pub(super) dual: Option<Dual>,
    pub(super) repair: Repair,

    /// Of the iterate, once there is a model.
    pub(super) estimate: Option<Estimate>,
    /// How often a certificate has shown the estimate of diagonal steps to be too hopeful.
    pub(super) failed_proofs: u32,
    pub(super) certifier: Certifier,
    pub(super) bound: Option<Bound>,
    /// The best feasible point in the run's coordinates, and the best that has been taken back to the original ones.
    pub(super) incumbent: Option<Incumbent>,
    pub(super) restored: Option<Incumbent>,
    pub(super) landmark: Landmark,
    /// Whether an iterate has been feasible yet.
    pub(super) has_entered: bool,
    pub(super) algorithms: Vec<String>,
}

/// The last gain: the estimated gap and the value there, and the effort since.
pub struct Landmark {
    pub gap: f64,
    pub value: f64,
    pub idle: u32,
}

impl Landmark {
    pub const NONE: Self = Self { gap: f64::INFINITY, value: f64::INFINITY, idle: 0 };
}

/// A feasible point.
pub struct Incumbent {
    pub point: Vec<f64>,
    /// `None` if the rows could no longer be read.
    pub evaluation: Option<Evaluation>,
    pub multipliers: Vec<f64>,
}

impl Incumbent {
    pub fn value(&self) -> f64 {
        self.evaluation.map_or(f64::INFINITY, |evaluation| evaluation.value)
    }

    /// Takes the place of the `best` so far if it is better, or as good as rounding can tell.
    pub fn offer(self, best: &mut Option<Self>) {
        if best
            .as_ref()
            .is_none_or(|best| self.value() <= best.value() + 4.0 * f64::EPSILON * best.value().abs())
        {
            *best = Some(self);
        }
    }
}

impl<'a> Newton<'a> {
    /// Conditions the problem, and evaluates the start.
    pub fn new(
        objective: &'a mut dyn SecondOrder,
        mut region: Region<'a>,
        settings: &Settings,
        start: Vec<f64>,
        is_path: bool,
        run: &mut Run,
    ) -> Result<Self, Stopped> {
        let (dim, profile) = (start.len(), objective.profile(&run.context));
        let mut newton = Self {
            plan: Plan::new(profile, dim, region.size(dim), settings.batch),
            model: Model::identity(dim),
            certifier: Certifier::new(Vec::new(), Vec::new()),
            start: (start, f64::INFINITY),
            objective,
            region,
            basis: None,
            is_literal: false,
            is_unconditioned: false,
            tol: settings.tol,
            may_project: true,
            origin: Vec::new(),
            iterate: Iterate::default(),
            refresh: Refresh::new(),
            units: Vec::new(),
            accelerated: None,
            working: None,
            dual: None,
            repair: Repair::default(),
            estimate: None,
            failed_proofs: 0,
            bound: None,
            incumbent: None,
            restored: None,
            landmark: Landmark::NONE,
            has_entered: false,
            algorithms: Vec::new(),
        };
        newton.is_unconditioned = newton.may_skip_conditioning(&run.context);
        let begun = newton.condition(run).and_then(|()| {
            newton.specialise(settings.batch, is_path);
            newton.return_to_origin(run)
        });
        begun.inspect_err(|_| newton.objective.rebase(None))?;
        Ok(newton)
    }

    /// Chooses the coordinates.
    pub(super) fn condition(&mut self, run: &mut Run) -> Result<(), Stopped> {
        self.origin.clone_from(&self.start.0);
        match &mut self.region {
            Region::Polytope { .. } if self.is_unconditioned => {}
            Region::Polytope { original, projector } => timed(&mut run.phases.preconditioner, || {
                self.basis = self.objective.condition(&original.rows, self.is_literal, &mut run.context)?;
                if let Some(basis) = &self.basis {
                    self.objective.rebase(Some(basis));
                    let rows =
                        basis.constraints(&original.rows, self.origin.len()).narrowed(original.rows.cols());
                    let conflict = projector.conflict.take();
                    *projector = Projector::new(original.on(rows));
                    (projector.conflict, self.origin) = (conflict, basis.to_conditioned(&self.origin));
                }
                Ok(())
            })?,
            Region::Cones { program, .. } => {
                run.conflict = program.flatten(&mut self.origin).unwrap_or_default()
            }
        }
        // The bound on the weights' size that an L1 penalty gives holds in their own coordinates only.
        let l1 = if self.basis.is_none() && self.plan.profile.floor == 0.0 {
            self.objective.l1()
        } else {
            Vec::new()
        };
        (self.certifier, self.bound) = (Certifier::new(self.objective.moduli(), l1), None);
        Ok(())
    }

    /// Forgets the steps so far, but not what they have found and proven.
    pub(super) fn return_to_origin(&mut self, run: &mut Run) -> Result<(), Stopped> {
        (self.refresh, self.units, self.accelerated) = (Refresh::new(), Vec::new(), None);
        (self.estimate, self.landmark, self.has_entered) = (None, Landmark::NONE, false);
        self.iterate = self.evaluate(self.origin.clone(), 0.0, run)?;
        self.start.1 = self.iterate.evaluation.value;
        if self.plan.profile.is_kinked && self.dual.is_none() {
            // A warm start may fit every row, and then its L1 penalty tells how far the scores will move.
            let Evaluation { spread, value, smoothed, .. } = self.iterate.evaluation;
            let has_l1 = self.region.projector().is_some_and(|it| !it.constraints.caps.is_empty());
            let width = Some(if has_l1 { spread.max(value - smoothed) } else { spread })
                .filter(|&spread| spread > 0.0)
                .unwrap_or(1.0);
            self.iterate = self.evaluate(self.origin.clone(), width, run)?;
        }
        Ok(())
    }

    /// What a gap is relative to. It means nothing at an optimum of zero, so there the sizes of the data stand in.
    pub(super) fn scale(&self, evaluation: Evaluation) -> f64 {
        let (at_zero, least) = (self.plan.profile.value_at_zero.abs(), |size: f64| NEAR_ZERO * size);
        match &self.region {
            Region::Cones { last: Some(found), .. }
                if at_zero == 0.0 && evaluation.scale <= self.tol * least(found.magnitude) =>
            {
                least(found.magnitude)
            }
            _ => evaluation.scale.max(least(at_zero)),
        }
    }

    /// The least that the scale can be at an optimum within `gap`.
    pub(super) fn least_scale(&self, evaluation: Evaluation, gap: f64) -> f64 {
        self.scale(Evaluation { scale: (evaluation.scale - gap).max(0.0), ..evaluation })
    }

    /// The gap that the tolerance allows at the iterate.
    pub(super) fn allowance(&self) -> f64 {
        self.tol * self.scale(self.iterate.evaluation)
    }

    /// The proven gap of a feasible point with this `value`.
    pub(super) fn gap_of(&self, value: f64) -> f64 {
        self.bound
            .iter()
            .chain([&Bound::floor(self.plan.profile.floor)])
            .map(|bound| bound.gap_of(value))
            .fold(f64::INFINITY, f64::min)
    }

    pub(super) fn evaluate(
        &mut self,
        point: Vec<f64>,
        width: f64,
        run: &mut Run,
    ) -> Result<Iterate, Stopped> {
        timed(&mut run.phases.gradient, || Iterate::at(self.objective, point, width, &mut run.context))
    }

    /// Under coordinate descent, gives the bounds the multipliers that best suit a point, or else the iterate.
    pub(super) fn settle_multipliers(&mut self, at: Option<&Iterate>) {
        if let Some((working, projector)) = self.working.as_ref().zip(self.region.projector()) {
            let Iterate { point, gradient, .. } = at.unwrap_or(&self.iterate);
            working.separable.write_multipliers(
                point,
                gradient,
                &working.multipliers,
                projector.multipliers_mut(),
            );
        }
    }

    /// The estimate at the iterate, or else at a point of the model.
    pub(super) fn estimate_at(&mut self, modelled: Option<Evaluation>, run: &mut Run) -> Estimate {
        self.settle_multipliers(None);
        let (point, gradient) = match (&self.accelerated, modelled) {
            (Some((steps, _)), Some(_)) => (steps.point(), &steps.gradient),
            _ => (&self.iterate.point[..], &self.iterate.gradient),
        };
        let evaluation = modelled.unwrap_or(self.iterate.evaluation);
        let (residual, support) = timed(&mut run.phases.repair, || {
            self.region.residual(&self.model.preconditioner, point, gradient)
        });
        let travelled = point.iter().zip(&self.origin).map(|(to, from)| to - from);
        Estimate::new(
            &self.model,
            &self.certifier.moduli,
            residual,
            support,
            travelled,
            evaluation,
            self.scale(evaluation),
        )
    }

    /// Tries to prove that the iterate's gap is within `target`, and keeps the bound if it is the best so far.
    pub(super) fn certify(&mut self, target: f64, run: &mut Run) -> Result<bool, Stopped> {
        let value = self.iterate.evaluation.value;
        if self.gap_of(value) > target && self.working.is_some() {
            let found = self.bound_on_face(target, run)?;
            self.improve_bound(found);
        } else if self.gap_of(value) > target {
            let Iterate { point, gradient, .. } = &self.iterate;
            let (residual, support) = self.region.residual(&self.model.preconditioner, point, gradient);
            // The basis rounded some entries of the rows, and the multipliers say what that can be worth.
            let mut rounding = 0.0;
            if let Some((projector, basis)) = self.region.projector().zip(self.basis.as_ref()) {
                rounding = 0.5 * f64::EPSILON * projector.leverage(&basis.changed(), point);
                if rounding > 0.1 * target {
                    // Where more rows are tight than need be, rounding picks the multipliers. Room picks the smallest.
                    projector.constraints.loosen(point);
                }
            }
            let claim = Claim {
                iterate: &self.iterate,
                residual,
                slack: support.slack + rounding,
                target,
                is_exact: self.plan.is_exact(),
                units: &self.units,
                constraints: self
                    .region
                    .projector()
                    .filter(|_| self.plan.tier != Tier::Diagonal)
                    .map(|it| &it.constraints),
            };
            let found = timed(&mut run.phases.gradient, || {
                self.certifier.certify(self.objective, &mut self.model, claim, &mut run.context)
            })?;
            self.improve_bound(found);
        }
        Ok(self.gap_of(value) <= target)
    }

    pub(super) fn improve_bound(&mut self, found: Option<Bound>) {
        let gap = |bound: &Bound| bound.gap_of(self.iterate.evaluation.value);
        self.bound = found.into_iter().chain(self.bound).min_by(|a, b| gap(a).total_cmp(&gap(b)));
    }

    /// Forms the Hessian at the iterate. False if the numbers broke down.
    pub(super) fn build_model(&mut self, run: &mut Run) -> Result<bool, Stopped> {
        let Self { objective, region, plan, model, iterate, units, accelerated, working, .. } = self;
        let (context, dim, is_first) = (&mut run.context, iterate.point.len(), units.is_empty());
        timed(&mut run.phases.preconditioner, || {
            let ridge = self.refresh.damp(*objective, plan.tier);
            // The old Hessian may be as large as the data.
            (model.hessian, model.blocks) = (Model::identity(dim).hessian, None);
            working.iter_mut().for_each(WorkingSet::clear);
            let is_by_columns = plan.tier == Tier::Coordinate && !plan.wants_whole_gram();
            let suits = |parts: &Parts| match plan.tier {
                Tier::Dense => matches!(parts.hessian, Hessian::Dense(_)),
                tier => tier == Tier::Blocks,
            };
            let (inherited, mut blocks) = (objective.inherit(plan.is_exact()).filter(suits), None);
            let mut hessian = match is_by_columns.then(|| objective.diagonal(plan.rows, context)).flatten() {
                Some(shift) => Hessian::Root { parts: Vec::new(), shift },
                None if plan.tier == Tier::Blocks => {
                    let parts =
                        inherited.map_or_else(|| objective.split(&plan.profile, plan.rows, context), Ok)?;
                    let Some(made) = Blocks::new(parts.split, parts.penalty, context)? else {
                        return Ok(false);
                    };
                    blocks = Some(made);
                    parts.hessian
                }
                None if let Some(parts) = inherited => parts.hessian,
                None => objective.hessian(
                    matches!(plan.tier, Tier::Dense | Tier::Coordinate),
                    plan.rows,
                    context,
                )?,
            };
            if plan.pays_to_assemble() {
                hessian = hessian.to_sparse(hessian.product_cost() / 2).map_or(hessian, Hessian::Sparse);
                // A diagonal is its own factor, so one projection is the whole solve.
                if self.may_project && hessian.is_diagonal_above(NO_CURVATURE) {
                    plan.tier = Tier::Sparse;
                }
            }
            let is_last_free =
                region.projector().is_some_and(|projector| projector.constraints.rows.cols() < dim);
            if is_first {
                *units = hessian.diagonal();
            }
            // A coordinate that has gone flat still meets the rounding of slopes and multipliers, or the push of a
            // barrier. And damping must hold back one that has a slope but has lost its curvature.
            let Profile { is_kinked, is_quadratic, rows, .. } = plan.profile;
            let is_factored = matches!(plan.tier, Tier::Dense | Tier::Sparse);
            let sizes = match is_kinked || ((is_factored || self.refresh.damping > 0.0) && !is_quadratic) {
                true => self.certifier.sizes(*objective, iterate, units, context),
                false => &[],
            };
            let floors = sizes.iter().zip(&*units).zip(&iterate.gradient).map(|((size, unit), slope)| {
                let ordinary = iterate.evaluation.scale / (size * size);
                let least = if is_kinked { ordinary.min(*unit) } else { ordinary / rows as f64 };
                least.max(if self.refresh.damping > 0.0 { slope.abs() / size } else { 0.0 })
            });
            let mut floors: Vec<f64> = floors.collect();
            if let Some(projector) = region.projector().filter(|_| plan.tier == Tier::Sparse) {
                // Rows that share a coordinate which is far lighter than their others look parallel to an interior point.
                let mut even = hessian.diagonal();
                Exchangeable::of(&projector.constraints).even_out(&mut even);
                floors.resize(dim, 0.0);
                let share = if plan.is_stacked { 1.0 } else { LIGHTEST };
                floors.iter_mut().zip(even).for_each(|(floor, even)| *floor = floor.max(share * even));
            }
            let Some(new) =
                Model::new(hessian, plan.tier, ridge, is_last_free, units, floors.into_iter(), context)
            else {
                return context.check().map(|()| false);
            };
            (*model, self.refresh.is_stale) = (new, false);
            model.blocks = blocks;
            let Some(projector) = region.projector() else { return Ok(true) };
            projector.restart();
            // Each row has one entry beside the intercept, and each weight has some curvature.
            projector.pools_in_repairs =
                plan.profile.entries <= 2.0 * rows as f64 && units.iter().all(|&unit| unit > NO_CURVATURE);
            projector.is_extended |= is_first
                && plan.tier == Tier::Dense
                && dim <= cost::MOST_EXTENDED[0]
                && projector.is_lopsided(&model.preconditioner);
            match plan.tier {
                Tier::Diagonal => accelerated
                    .get_or_insert_with(|| (Accelerated::new(projector, &iterate.point), 0))
                    .0
                    .adopt(model, iterate, context),
                Tier::Dense | Tier::Sparse | Tier::Blocks | Tier::Dual => *accelerated = None,
                Tier::Coordinate => working.iter_mut().for_each(|working| {
                    let hessian = std::mem::replace(&mut model.hessian, Model::identity(dim).hessian);
                    let diagonal = model.preconditioner.scales.iter().map(|scale| scale * scale).collect();
                    working.renew(hessian, diagonal, ridge);
                }),
            }
            Ok(true)
        })
    }
}
