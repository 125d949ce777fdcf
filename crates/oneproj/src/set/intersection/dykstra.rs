//! Dykstra's method: each member in turn takes back its last push, and projects.
//!
//! ```text
//! w = x + p_i,   x = y_i = project_i(w),   p_i = w - y_i
//! ```
//!
//! Each push `p_i` is normal to its member at `y_i`, and `x = z - sum p_i`. So `x` is the projection
//! of `z` once all `y_i` agree. The sweeps are coordinate ascent on the dual value
//! `|z - x|^2 / 2 + sum <p_i, x - y_i>`, which guards their acceleration and their warm start.

use super::anderson::Anderson;
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, distance, dot, is_finite, norm};
use crate::set::{Projection, ROUNDING, Set};

/// The sweeps after which a projection gives up.
const MOST_SWEEPS: usize = 8192;
/// The most sweeps of a repair, and the share of the first one's disagreement at which it stops sooner.
const REPAIR_SWEEPS: usize = 16;
const REPAIRED: f64 = 0.02;
/// The disagreement that a projection aims for, and the one that it must reach, as shares of the answer's size.
const ACCURATE: f64 = 1e-12;
const EXACT: f64 = 1e-10;
/// The sweeps before the first look at whether they still gain. The looks then come at doubling intervals.
const FIRST_LOOK: usize = 32;
/// The set is empty if it has no point within this many times the size of the problem.
const HORIZON: f64 = 1e6;

type Members<'s, 'a> = &'s mut [Box<dyn Set + 'a>];

pub struct Dykstra {
    dim: usize,
    /// The `p_i`, end to end.
    pushes: Vec<f64>,
    pub was_repair_exact: bool,
}

struct Sweep {
    point: Vec<f64>,
    /// The furthest that a `y_i` is from `x`.
    disagreement: f64,
    /// `sum <p_i, x - y_i>`, and the dual value.
    depth: f64,
    value: f64,
    /// How the members' projections and repairs ended, at worst.
    outcome: Projection,
}

/// One sweep for the projection of `target`. A cheap one repairs the members that are dear to project onto.
fn sweep(
    members: Members,
    target: &[f64],
    pushes: &mut [f64],
    is_cheap: bool,
    context: &mut Context,
) -> Result<Sweep> {
    let (mut point, mut outcome) = (target.to_vec(), Projection::Exact);
    let dim = point.len().max(1);
    pushes.chunks_exact(dim).for_each(|push| add_scaled(&mut point, -1.0, push));
    let (mut stops, mut depth) = (Vec::new(), 0.0);
    for (at, (member, push)) in members.iter_mut().zip(pushes.chunks_exact_mut(dim)).enumerate() {
        add_scaled(&mut point, 1.0, push);
        push.copy_from_slice(&point);
        if !is_finite(&point) {
            outcome = Projection::Inexact;
        } else if is_cheap && !member.is_cheap_to_project() {
            member.repair(&mut point, context)?;
            depth -= member.repair_slack(&point);
            if outcome == Projection::Exact && !member.was_repair_exact() {
                outcome = Projection::Inexact;
            }
        } else {
            match member.project(&mut point, context)? {
                Projection::Empty { .. } => outcome = Projection::Empty { conflict: vec![at] },
                Projection::Inexact if outcome == Projection::Exact => outcome = Projection::Inexact,
                _ => {}
            }
        }
        add_scaled(push, -1.0, &point);
        stops.push(point.clone());
    }
    let mut disagreement = 0.0f64;
    for (stop, push) in stops.iter().zip(pushes.chunks_exact(dim)) {
        let apart = difference(&point, stop);
        (depth, disagreement) = (depth + dot(push, &apart), disagreement.max(norm(&apart)));
    }
    Ok(Sweep { value: 0.5 * distance(target, &point).powi(2) + depth, point, disagreement, depth, outcome })
}

impl Dykstra {
    pub fn new(members: usize, dim: usize) -> Self {
        Self { dim, pushes: vec![0.0; members * dim], was_repair_exact: false }
    }

    /// Pushes whose dual value is not negative bring a point nearer to all of the set. Where the
    /// carried ones fail that test, one plain round of repairs is safe.
    pub fn repair(&mut self, members: Members, point: &mut [f64], context: &mut Context) -> Result<()> {
        let mut last = sweep(members, point, &mut self.pushes, true, context)?;
        let enough = REPAIRED * last.disagreement;
        for _ in 1..REPAIR_SWEEPS {
            if last.disagreement <= enough || context.check().is_err() {
                break;
            }
            last = sweep(members, point, &mut self.pushes, true, context)?;
        }
        if last.value <= 0.0 || last.value.is_nan() {
            self.pushes.fill(0.0);
            last = sweep(members, point, &mut self.pushes, true, context)?;
        }
        self.was_repair_exact =
            last.outcome == Projection::Exact && last.disagreement <= EXACT * norm(&last.point);
        point.copy_from_slice(&last.point);
        Ok(())
    }

    pub fn project(
        &mut self,
        members: Members,
        point: &mut [f64],
        context: &mut Context,
    ) -> Result<Projection> {
        let target = point.to_vec();
        let mut last = sweep(members, &target, &mut self.pushes, false, context)?;
        if last.value <= 0.0 || last.value.is_nan() {
            self.pushes.fill(0.0);
            last = sweep(members, &target, &mut self.pushes, false, context)?;
        }
        let rounding = ROUNDING * norm(&target);
        let is_within =
            |sweep: &Sweep, share: f64| sweep.disagreement <= share * norm(&sweep.point) + rounding;
        let (mut anderson, mut from, mut at_last_look) =
            (Anderson::default(), self.pushes.clone(), last.disagreement);
        let (mut probe, mut is_mixed) = (None, false);
        for count in 1..MOST_SWEEPS {
            if is_within(&last, ACCURATE)
                || matches!(last.outcome, Projection::Empty { .. })
                || !last.value.is_finite()
                || context.check().is_err()
            {
                break;
            }
            if count >= FIRST_LOOK && count.is_power_of_two() {
                let is_slow =
                    last.disagreement > 0.5 * std::mem::replace(&mut at_last_look, last.disagreement);
                if is_slow && is_within(&last, EXACT) {
                    break;
                }
                let probe = probe.get_or_insert_with(|| last.point.clone());
                if let Some(conflict) =
                    self.refute(members, probe, if is_slow { count / 2 } else { 0 }, context)?
                {
                    last.outcome = Projection::Empty { conflict };
                    break;
                }
            }
            let mut pushes = from.clone();
            let next = sweep(members, &target, &mut pushes, false, context)?;
            let noise = ROUNDING * norm(&self.pushes) * (norm(&last.point) + norm(&self.pushes));
            if is_mixed && (next.value < last.value - noise || next.value.is_nan()) {
                (anderson, is_mixed) = (Anderson::default(), false);
                from.copy_from_slice(&self.pushes);
                continue;
            }
            self.pushes.copy_from_slice(&pushes);
            // A sweep overwrites the first push without reading it.
            is_mixed = anderson.extrapolate(&from[self.dim..], &mut pushes[self.dim..]);
            (from, last) = (pushes, next);
        }
        point.copy_from_slice(&last.point);
        if last.outcome == Projection::Exact && !is_within(&last, EXACT) {
            last.outcome = Projection::Inexact;
        }
        if last.outcome != Projection::Exact {
            self.pushes.fill(0.0);
        }
        Ok(last.outcome)
    }

    /// Looks for a proof of emptiness in plain cyclic projections of `probe`, and returns the members that it needs.
    ///
    /// Their pushes give half-spaces that hold the members. The sum of those keeps every feasible
    /// point at least `depth / |sum p_i|` away, and around a gap the pushes come to cancel.
    fn refute(
        &self,
        members: Members,
        probe: &mut Vec<f64>,
        sweeps: usize,
        context: &mut Context,
    ) -> Result<Option<Vec<usize>>> {
        let mut anderson = Anderson::default();
        for count in 0..sweeps {
            let mut pushes = vec![0.0; self.pushes.len()];
            let mut cycle = sweep(members, probe, &mut pushes, false, context)?;
            let size = norm(&cycle.point) + cycle.disagreement;
            if cycle.outcome != Projection::Exact
                || cycle.disagreement <= EXACT * size
                || context.check().is_err()
            {
                break;
            }
            if cycle.depth > HORIZON * size * (distance(probe, &cycle.point) + f64::EPSILON * size) {
                let is_needed = |&at: &usize| norm(&pushes[at * self.dim..][..self.dim]) > 0.0;
                return Ok(Some((0..members.len()).filter(is_needed).collect()));
            }
            // Nothing guards these mixes, so the later half of the cycles go without.
            let mut mixed = cycle.point.clone();
            if 2 * count < sweeps
                && anderson.extrapolate(probe, &mut mixed)
                && distance(&mixed, probe) <= size
            {
                cycle.point = mixed;
            }
            *probe = cycle.point;
        }
        Ok(None)
    }
}
