//! One run of the interior-point method: where it starts, what it has shown, and when it stops.

use super::scaling::Scaling;
use super::step::{Equations, Iterate, Parts, Residuals, inner};
use super::{Allowance, End, FEASIBLE, Goal, Model, Optimum, Program};
use crate::context::Context;
use crate::linalg::Threads;
use crate::linalg::vector::{add_scaled, difference, distance, dot, max_abs, norm};

const MOST_STEPS: usize = 120;
/// The steps that may pass without a smaller gap, once there is a feasible point.
const MOST_IDLE_STEPS: usize = 6;
/// How far the first multipliers overstate their guess. Violations then die out before the gap does,
/// so a set with an interior is mostly entered, not just approached.
const FIRST_MU: f64 = 100.0;
/// The most steps that centre the last iterate, and the distance from the path at which they stop.
/// A point is only as near its answer as that distance times the root of its gap.
const MOST_CENTRINGS: usize = 6;
const CENTRED: f64 = 3e-4;
/// The factor by which centring may raise the gap and the violation, lest a point that just passed be kept instead.
const LEEWAY: f64 = 4.0;
/// The violation that rounding excuses, as a share of the sizes that the run began with.
const ROUNDING: f64 = 1e-13;
/// The dual residual that is allowed as a share of the gradient, however small the gap is asked to be.
const DUAL_TOLERANCE: f64 = 1e-7;
/// A set is empty if it has no point within this many times the size of the problem.
const HORIZON: f64 = 1e8;
/// The `tau` below which a solution is in doubt, and the relative curvature that is none.
const VANISHED: f64 = 1e-6;
const FLAT: f64 = 1e-14;
/// The relative gaps below which each solve is refined once more.
const REFINED_BELOW: [f64; 2] = [1e-5, 1e-8];

pub struct Run<'a> {
    program: &'a Program,
    model: &'a Model<'a>,
    /// The slacks at the origin, and how far each is from its cone.
    offsets: Parts,
    misses: Vec<f64>,
    /// Guesses at the distance to go, in the program's units, and at the change of value.
    length: f64,
    magnitude: f64,
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, model: &'a Model<'a>, threads: &Threads) -> Self {
        let offsets: Parts = program.cones.iter().map(|cone| cone.slack(model.origin)).collect();
        let cones = || program.cones.iter().zip(&offsets);
        let misses: Vec<_> = cones().map(|(cone, offset)| cone.miss(offset, threads)).collect();
        let outside = max_abs(program.cones.iter().zip(&misses).map(|(cone, miss)| miss / cone.gain()));

        // The model's own length is that of its best step in the norm of its diagonal.
        let diagonal = model.diagonal();
        let descent =
            |(slope, &curvature): (&f64, &f64)| if curvature > 0.0 { slope / curvature } else { 0.0 };
        let step: Vec<_> = model.gradient.iter().zip(&diagonal).map(descent).collect();
        let own = program.length(&step) * dot(model.gradient, &step)
            / dot(&step, &model.hessian_product(&step, threads));
        let room = median(cones().map(|(cone, offset)| median(offset.iter().copied()) / cone.gain()));
        let wanted = if own.is_normal() || max_abs(model.gradient) == 0.0 { own } else { room };
        let length =
            [outside.max(wanted), room, 1.0].into_iter().find(|length| length.is_normal()).unwrap_or(1.0);

        let curvature =
            median(diagonal.iter().zip(&program.units).map(|(entry, unit)| entry / (unit * unit)));
        let magnitude = length * (program.dual_norm(model.gradient) + length * curvature);
        Self {
            program,
            model,
            offsets,
            misses,
            length,
            magnitude: if magnitude > 0.0 { magnitude } else { 1.0 },
        }
    }

    /// A point of the central path, for a set that is widened until the origin lies well inside it.
    pub fn cold_start(&self, threads: &Threads) -> Option<Iterate> {
        let mu = FIRST_MU * self.magnitude;
        let central = |at: usize| {
            let (cone, offset) = (&self.program.cones[at], &self.offsets[at]);
            let shift = 2.0 * self.misses[at] + cone.gain() * self.length;
            Scaling::central(cone, offset, shift, mu, threads)
        };
        let scalings = (0..self.offsets.len()).map(central).collect::<Option<_>>()?;
        Some(Iterate { way: vec![0.0; self.model.origin.len()], scalings, kappa: mu, tau: 1.0 })
    }

    fn is_feasible(&self, point: &[f64], leeway: f64, left: &Residuals, threads: &Threads) -> bool {
        self.program.cones.iter().zip(&left.slacks).all(|(cone, slack)| {
            let (own, inherited) =
                (cone.allowance(point, leeway * FEASIBLE), cone.allowance(self.model.origin, ROUNDING));
            // An answer of zero has no size of its own.
            let least = f64::EPSILON * self.length;
            let of_slack = own.of_slack + inherited.of_slack + cone.gain() * least;
            cone.holds(
                slack,
                Allowance { of_slack, of_point: own.of_point + inherited.of_point + least },
                threads,
            )
        })
    }

    /// Every feasible `x` has `<G' z, x> >= -<h, z>`. If that puts it beyond the horizon, returns the cones to blame.
    fn conflict(&self, left: &Residuals) -> Option<Vec<usize>> {
        let Self { program, model, offsets, .. } = self;
        let cones = || program.cones.iter().zip(&left.duals);
        let excused: f64 = cones().map(|(cone, dual)| FEASIBLE * cone.size(model.origin) * norm(dual)).sum();
        let rounding: f64 =
            offsets.iter().flatten().zip(left.duals.iter().flatten()).map(|(a, b)| (a * b).abs()).sum();
        let depth = -inner(offsets, &left.duals) - excused - ROUNDING * rounding;
        let horizon = HORIZON * (self.length + program.length(model.origin));
        (depth > horizon * program.dual_norm(&program.tangent(&left.normal))).then(|| {
            let weights: Vec<_> = cones().map(|(cone, dual)| cone.gain() * norm(dual)).collect();
            let slight = VANISHED * max_abs(&weights);
            (0..weights.len()).filter(|&at| weights[at] > slight).collect()
        })
    }

    /// Whether the model falls for ever along `way`, or along its leading coordinates, and the set runs on.
    fn shows_ray(&self, way: &[f64], threads: &Threads) -> bool {
        let Self { program, model, .. } = self;
        let is_ray = |way: &[f64]| {
            let terms: f64 = model.gradient.iter().zip(way).map(|(slope, way)| (slope * way).abs()).sum();
            let squares: f64 = model.diagonal().iter().zip(way).map(|(entry, way)| entry * way * way).sum();
            dot(model.gradient, way) < -VANISHED * terms
                && dot(way, &model.hessian_product(way, threads)) <= FLAT * squares
                && program.recedes(way, threads)
        };
        let slight = VANISHED * program.length(way);
        let lead = |(&way, unit): (&f64, &f64)| if (way * unit).abs() > slight { way } else { 0.0 };
        let leading: Vec<_> = way.iter().zip(&program.units).map(lead).collect();
        let keeps_equalities = || distance(&program.tangent(&leading), &leading) <= FEASIBLE * norm(&leading);
        is_ray(way) || (is_ray(&leading) && keeps_equalities())
    }

    /// Steps from `iterate`, and shows `visit` each iterate on the way.
    pub fn finish(
        &self,
        mut iterate: Iterate,
        goal: &Goal,
        visit: &mut dyn FnMut(&Iterate, &Residuals),
        context: &mut Context,
    ) -> End {
        let Self { program, model, .. } = *self;
        let (mut best, mut least_gap, mut idle, mut centrings) = (None::<Optimum>, f64::INFINITY, 0, 0);
        for count in 0..MOST_STEPS {
            let threads = &context.threads;
            let left = iterate.residuals(program, model, &self.offsets, threads);
            let (way, mut point) = (&iterate.way, model.origin.to_vec());
            add_scaled(&mut point, 1.0, way);
            visit(&iterate, &left);

            // Complementarity, the violations weighted by their multipliers, and what the dual residual could gain.
            let (complementarity, slack) =
                (inner(&left.lambda, &left.lambda), inner(&left.lambda, &left.scaled));
            let dual_residual = program.tangent(&difference(&left.gradient, &left.normal));
            let fall: f64 = dual_residual.iter().zip(way).map(|(residual, way)| (residual * way).abs()).sum();
            let gap = complementarity + (slack - complementarity).abs() + fall;
            let change = 0.5 * (dot(model.gradient, way) + dot(&left.gradient, way));
            let scale = (goal.scale)(way, change);
            let dual_scale = program.dual_norm(model.gradient).max(program.dual_norm(&left.gradient));
            let dual_scale = dual_scale.max(VANISHED * self.magnitude / self.length);
            let is_dual_feasible =
                program.dual_norm(&dual_residual) <= DUAL_TOLERANCE.max(goal.share) * dual_scale;
            (idle, least_gap) =
                if gap < 0.9 * least_gap || best.is_none() { (0, gap) } else { (idle + 1, least_gap) };

            let gap = if is_dual_feasible { gap } else { f64::INFINITY };

            let leeway = if centrings > 0 { LEEWAY } else { 1.0 };
            let bar = best.as_ref().map(|best| leeway * best.gap);
            if bar.is_none_or(|bar| gap <= bar) && self.is_feasible(&point, leeway, &left, threads) {
                let (duals, normal) = (left.duals.clone(), left.normal.clone());
                best = Some(Optimum { point, change, gap, slack, duals, normal, magnitude: self.magnitude });
            } else if best.is_none()
                && let Some(conflict) = self.conflict(&left)
            {
                return End::Empty(program.labels_of(&conflict));
            }
            if iterate.tau < VANISHED && self.shows_ray(way, threads) {
                return End::Unbounded;
            }

            let enough = (goal.share * scale).max(f64::EPSILON.powi(2) * self.magnitude);
            let is_reached =
                centrings > 0 || best.as_ref().is_some_and(|best| best.gap <= enough || goal.share >= 1.0);
            centrings += usize::from(is_reached);
            let is_centred = || centrings > MOST_CENTRINGS || iterate.eccentricity(&left, threads) <= CENTRED;
            let is_over = if is_reached { !goal.is_centred || is_centred() } else { idle > MOST_IDLE_STEPS };
            if is_over || context.check().is_err() {
                break;
            }
            let refinements = REFINED_BELOW.iter().filter(|&&share| complementarity < share * scale).count();
            let Some(equations) = Equations::new(program, model, &iterate, &left, refinements, threads)
            else {
                break;
            };
            // A direction that neither the model's curvature nor any cone feels stands out at once.
            if count == 0 && self.shows_ray(&equations.descent(), threads) {
                return End::Unbounded;
            }
            let Some(next) = equations.step(is_reached, context) else { break };
            // While tau collapses, the steps are building a certificate, or have far to go.
            idle = if next.tau < 0.5 * iterate.tau { 0 } else { idle };
            iterate = next;
        }
        best.map_or(context.check().map_or(End::Stopped, |()| End::Lost), End::Feasible)
    }
}

/// The median magnitude of the values that are not zero, or zero.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.map(f64::abs).filter(|&value| value > 0.0).collect();
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
