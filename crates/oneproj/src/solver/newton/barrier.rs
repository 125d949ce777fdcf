use super::model::NO_CURVATURE;
use super::state::Newton;
use crate::context::{Context, Stopped};
use crate::linalg::vector::{add_scaled, difference, dot};
use crate::linalg::{Basis, ConjugateGradients, Hessian};
use crate::run::{Run, timed};

/// The share of the target that the conjugate gradients leave to the residual.
const LEFT: f64 = 0.1;
/// The iterations between two looks at the gap, and the looks that any budget allows.
const ITERATIONS_PER_LOOK: usize = 10;
const LEAST_LOOKS: usize = 20;

impl Newton<'_> {
    /// Tries to prove that the iterate's gap is within `target`, if the plan has a budget for that.
    pub(super) fn certify_with_barrier(
        &mut self,
        target: f64,
        is_urgent: bool,
        run: &mut Run,
    ) -> Result<bool, Stopped> {
        let Some(budget) = self.plan.budget_for_barrier(is_urgent) else { return Ok(false) };
        self.certifier.is_local = false;
        timed(&mut run.phases.gradient, || self.bound_with_barrier(target, budget, &mut run.context))?;
        Ok(self.gap_of(self.iterate.evaluation.value) <= target)
    }

    fn bound_with_barrier(&mut self, target: f64, budget: f64, context: &mut Context) -> Result<(), Stopped> {
        let Self { objective, region, model, iterate, certifier, units, basis, .. } = self;
        let point = &iterate.point;
        let (mut residual, support) = region.residual(&model.preconditioner, point, &iterate.gradient);
        let Some(projector) = region.projector() else { return Ok(()) };
        // A basis rounded the entries of its changed columns, and each multiplier pays for that.
        let changed = basis.as_ref().map_or(Vec::new(), Basis::changed);
        let mut leverage = projector.leverage(&changed, point);
        let (multipliers, constraints) = (projector.multipliers().to_vec(), &projector.constraints);
        let sizes = certifier.sizes(*objective, iterate, units, context);
        let root = |row: usize| {
            let effects = constraints.rows.row(row).nonzeros().map(|(col, value)| value.abs() * sizes[col]);
            (row, (multipliers[row].abs() / effects.fold(f64::INFINITY, f64::min)).sqrt())
        };
        let held: Vec<_> =
            (0..constraints.soft().start).map(root).filter(|held| held.1.is_normal()).collect();
        if held.is_empty() {
            return Ok(());
        }
        let rows = constraints.rows.scaled_rows(&held).compressed(point.len());
        let barrier = Hessian::Root { parts: vec![rows], shift: vec![0.0; point.len()] };
        let price = |left: &[f64]| certifier.with_residual(0.0, left, iterate);
        let Some(step) = solve([&model.hessian, &barrier], &residual, price, target, budget, context)? else {
            return Ok(());
        };

        let mut slack = support.slack;
        for (at, root) in held {
            let (row, y) = (constraints.rows.row(at), multipliers[at]);
            let change = root * root * row.dot(&step);
            let change = if change / y < -1.0 && !constraints.is_equality(at) { -y } else { change };
            row.add_to(change, &mut residual);
            slack += change * (constraints.limit(at, y) - row.dot(point));
            leverage += changed.iter().map(|&col| (change * row.at(col) * point[col]).abs()).sum::<f64>();
        }
        let correction = objective.correct(&step, &mut residual, context)?;
        let found =
            certifier.bound(iterate, slack + 0.5 * f64::EPSILON * leverage, correction, &residual, &[]);
        self.improve_bound(found);
        Ok(())
    }
}

/// The step that removes `residual` until its `price` is slight. `None` if it would cost more than the `target` of the
/// gap, or the `budget` of work.
fn solve(
    [hessian, barrier]: [&Hessian; 2],
    residual: &[f64],
    price: impl Fn(&[f64]) -> f64,
    target: f64,
    budget: f64,
    context: &Context,
) -> Result<Option<Vec<f64>>, Stopped> {
    let mut diagonal = hessian.diagonal();
    add_scaled(&mut diagonal, 1.0, &barrier.diagonal());
    let precondition = |vector: &mut [f64]| {
        for (value, &entry) in vector.iter_mut().zip(&diagonal) {
            *value = if entry > NO_CURVATURE { *value / entry } else { 0.0 };
        }
    };
    let work = ITERATIONS_PER_LOOK * (hessian.product_cost() + barrier.product_cost() + 10 * residual.len());
    let mut solver = ConjugateGradients::new(residual.to_vec());
    let (mut pressed, mut spare) = (vec![0.0; residual.len()], Vec::new());
    for _ in 0..LEAST_LOOKS.max(budget as usize / work) {
        context.check()?;
        let mut multiply = |vector: &[f64], out: &mut [f64]| {
            hessian.multiply(vector, out, &mut spare, &context.threads);
            barrier.multiply(vector, &mut pressed, &mut spare, &context.threads);
            add_scaled(out, 1.0, &pressed);
        };
        let is_moving = (0..ITERATIONS_PER_LOOK).all(|_| solver.iterate(precondition, &mut multiply, 0.0));
        // Only the data's part of the curvature costs a gap.
        barrier.multiply(&solver.step, &mut pressed, &mut spare, &context.threads);
        let curvature =
            dot(&solver.step, &difference(&solver.residual, residual)) - dot(&solver.step, &pressed);
        if price(&solver.residual) <= LEFT * target {
            return Ok(Some(solver.step));
        } else if 0.5 * curvature > target || !is_moving {
            break;
        }
    }
    Ok(None)
}
