//! The duality gap: a proof of how far a point is from optimal.
//!
//! Take a slope `a_i` for each term of the objective, within the domain of its conjugate, and multipliers `y`. Let the
//! *dual residual* be `r = X' a + A' y`, penalties included. By the Fenchel-Young inequality every feasible `u` has
//!
//! ```text
//! f(u) >= f(x) - gaps - <y, b - A x> + <r, u - x>,    gaps = sum l_i(z_i) + l_i*(a_i) - a_i z_i
//! ```
//!
//! The slopes at `x` leave a residual. One Newton correction `a += curvature * X step`, with `H step = -r`, removes it
//! at a cost in `gaps`. What then remains of `r` is measured, never assumed to be zero. A ridge absorbs it where there
//! is one. Elsewhere it is charged in full over [`REACH`] times each coordinate's size, so that only rounding is left
//! when the gap is small.
//!
//! Two things make that cheaper. A bound absorbs a residual of the right sign into its multiplier. And no better point
//! has an L1 penalty above `f(x)`, so residuals of at most a share of their weights' L1 strengths cost that share of `f(x)`.

use super::line_search::Iterate;
use super::model::{Model, NO_CURVATURE};
use crate::context::{Context, Stopped};
use crate::linalg::vector::{add_scaled, difference, dot, max_abs};
use crate::linalg::{ConjugateGradients, Coupling};
use crate::objective::{Correction, SecondOrder};
use crate::subproblem::Constraints;
use crate::subproblem::coordinate::Term;

/// The distance within which an optimum is ruled out, in multiples of a coordinate's ordinary size. Its root multiplies the
/// coordinate's value, and is added.
const REACH: f64 = 1e4;
/// The iterations for a correction within which the gap must halve: under a diagonal, and under the blocks of an additive
/// model, which have no cheap alternative.
const PATIENCE: [usize; 2] = [20, 200];
/// The claims that fail before the constraints are asked how far a coordinate can go while the others stay within reach.
const PLAIN_TRIES: u32 = 2;

/// A lower bound, as the gap of one point: far-out targets can make values too large to subtract.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    value: f64,
    gap: f64,
    /// Whether the correction ran down a term that falls for ever.
    pub is_on_tail: bool,
    /// If not, it is only local or another solver's word, and is never reported.
    pub is_proof: bool,
}

impl Bound {
    /// That of a value which the objective never goes below.
    pub fn floor(value: f64) -> Self {
        Self { value, gap: 0.0, is_on_tail: false, is_proof: true }
    }

    /// The `gap` that an interior point claims for a point with this `value`.
    pub fn claimed(value: f64, gap: f64) -> Self {
        Self { value, gap, is_on_tail: false, is_proof: false }
    }

    /// The gap of a point with this `value`.
    pub fn gap_of(self, value: f64) -> f64 {
        let rounding = if value == self.value { 0.0 } else { 4.0 * f64::EPSILON * value.abs() };
        self.gap + (value - self.value) + rounding
    }
}

pub struct Certifier {
    pub moduli: Vec<f64>,
    pub l1: Vec<f64>,
    /// Whether residuals are charged over one ordinary size only. Such a bound is evidence, and no proof.
    pub is_local: bool,
    /// Found when first needed.
    sizes: Vec<f64>,
    /// The claims so far.
    tries: u32,
    /// During a claim, how far each coordinate can go down and up, if the constraints have shortened its reach.
    room: Vec<[f64; 2]>,
}

/// What a certificate starts from.
pub struct Claim<'a> {
    /// The point last evaluated.
    pub iterate: &'a Iterate,
    /// The gradient of the Lagrangian, and `<y, b - A x>`.
    pub residual: Vec<f64>,
    pub slack: f64,
    /// The gap that is wanted. No pass is spent on a correction that is unlikely to prove it.
    pub target: f64,
    /// Whether the model is the objective itself, so that a correction needs no pass.
    pub is_exact: bool,
    /// The diagonal of the run's first Hessian.
    pub units: &'a [f64],
    /// Those that may shorten the reach, if a step costs much more than sweeps over them do.
    pub constraints: Option<&'a Constraints<'a>>,
}

impl Certifier {
    pub fn new(moduli: Vec<f64>, l1: Vec<f64>) -> Self {
        Self { moduli, l1, is_local: false, sizes: Vec::new(), tries: 0, room: Vec::new() }
    }

    /// The ordinary size of each coordinate: as the objective knows it, or else by its curvature in `units`, or else the largest.
    pub fn sizes(
        &mut self,
        objective: &mut dyn SecondOrder,
        iterate: &Iterate,
        units: &[f64],
        context: &Context,
    ) -> &[f64] {
        if self.sizes.is_empty() {
            self.sizes = objective.sizes(context);
            let unknown = self
                .sizes
                .iter_mut()
                .zip(units)
                .filter(|(size, unit)| **size == 0.0 && **unit > NO_CURVATURE);
            unknown.for_each(|(size, unit)| *size = (2.0 * iterate.evaluation.scale / unit).sqrt());
            let largest = max_abs(self.sizes.iter().chain(&iterate.point));
            self.sizes.iter_mut().filter(|size| **size == 0.0).for_each(|size| *size = largest);
        }
        &self.sizes
    }

    /// How far from its value `x` the bound holds along coordinate `at`.
    fn reach(&self, at: usize, x: f64) -> f64 {
        let reach = if self.is_local { 1.0 } else { REACH };
        self.sizes.get(at).map_or(f64::INFINITY, |size| reach * size + reach.sqrt() * x.abs())
    }

    /// What a residual `left` along coordinate `at` costs, if its value is `x`: what the ridge absorbs, or else what is charged.
    fn parts(&self, at: usize, left: f64, x: f64) -> [f64; 2] {
        let by_ridge = left * left / (2.0 * self.moduli[at]);
        let by_reach = left.abs()
            * self.room.get(at).map_or_else(|| self.reach(at, x), |room| room[usize::from(left < 0.0)]);
        match by_ridge < by_reach {
            _ if left == 0.0 => [0.0; 2],
            true => [by_ridge, 0.0],
            false => [0.0, by_reach],
        }
    }

    /// The `gap` that a correction costs, with the price of the `residual` that it leaves along some coordinates.
    /// Where there are `terms`, their multipliers are not yet in it.
    pub fn price(
        &self,
        gap: f64,
        residual: &mut dyn Iterator<Item = (usize, f64)>,
        iterate: &Iterate,
        terms: &[Term],
    ) -> f64 {
        // Of all coordinates each for itself; and the same with those under an L1 penalty priced together.
        let (mut apart, mut together, mut share) = ([0.0; 2], [0.0; 2], 0f64);
        for (at, slope) in residual {
            let (x, term) = (iterate.point[at], terms.get(at).copied().unwrap_or(Term::FREE));
            let choices =
                [(term.multiplier(x, slope), 0.0), term.dual(x, slope)].map(|(multiplier, slack)| {
                    let [absorbed, charged] = self.parts(at, slope + multiplier, x);
                    [absorbed, charged + slack]
                });
            let own = choices[usize::from(choices[1][0] + choices[1][1] < choices[0][0] + choices[0][1])];
            add_scaled(&mut apart, 1.0, &own);
            if let Some(strength) = self.l1.get(at).filter(|&&strength| strength > 0.0) {
                let left = slope + term.multiplier(x, slope);
                together[1] += left * x;
                share = if left.abs() <= share * strength { share } else { left.abs() / strength };
            } else {
                add_scaled(&mut together, 1.0, &own);
            }
        }
        together[1] += share * iterate.evaluation.value;
        // The ridge's dual point has moved twice, and the two moves add up as lengths do.
        let total =
            |[absorbed, charged]: [f64; 2]| gap + 2.0 * (gap.max(0.0) * absorbed).sqrt() + absorbed + charged;
        if total(together) < total(apart) { total(together) } else { total(apart) }
    }

    pub fn with_residual(&self, gap: f64, residual: &[f64], iterate: &Iterate) -> f64 {
        self.price(gap, &mut residual.iter().copied().enumerate(), iterate, &[])
    }

    /// The bound that follows from multipliers with this `slack`, and from a `correction` that left this `residual`.
    pub fn bound(
        &self,
        iterate: &Iterate,
        slack: f64,
        correction: Correction,
        residual: &[f64],
        terms: &[Term],
    ) -> Option<Bound> {
        let price = self.price(correction.gap, &mut residual.iter().copied().enumerate(), iterate, terms);
        let (value, gap) = (iterate.evaluation.value, slack + iterate.evaluation.slack + price);
        gap.is_finite().then_some(Bound {
            value,
            gap,
            is_on_tail: correction.is_on_tail,
            is_proof: !self.is_local,
        })
    }

    /// A bound, though not always one that meets the target. `None` if it would have taken a pass to miss it.
    pub fn certify(
        &mut self,
        objective: &mut dyn SecondOrder,
        model: &mut Model,
        claim: Claim,
        context: &mut Context,
    ) -> Result<Option<Bound>, Stopped> {
        // A column that is all but zero has so vast a reach that even the rounding of its multipliers costs too much.
        self.tries += 1;
        if let Some(constraints) = claim.constraints.filter(|_| self.tries > PLAIN_TRIES) {
            let point = &claim.iterate.point;
            self.room = point.iter().enumerate().map(|(at, &x)| [self.reach(at, x); 2]).collect();
            constraints.tighten(point, &mut self.room);
        }
        let bound = self.correct(objective, model, claim, context);
        self.room.clear();
        bound
    }

    fn correct(
        &mut self,
        objective: &mut dyn SecondOrder,
        model: &mut Model,
        claim: Claim,
        context: &mut Context,
    ) -> Result<Option<Bound>, Stopped> {
        let Claim { iterate, mut residual, slack, target, is_exact, units, .. } = claim;
        let base = slack + iterate.evaluation.slack;
        if self.moduli.iter().all(|&modulus| modulus > 0.0)
            && let Some(bound) = self
                .bound(iterate, slack, Correction::default(), &residual, &[])
                .filter(|bound| bound.gap <= target)
        {
            return Ok(Some(bound));
        }
        self.sizes(objective, iterate, units, context);
        let (step, predicted) = self.correction(
            model,
            &residual,
            iterate,
            if is_exact { 0.5 } else { 1.0 },
            target - base,
            context,
        )?;
        if is_exact {
            return Ok(self.bound(
                iterate,
                slack,
                Correction { gap: predicted, is_on_tail: false },
                &[],
                &[],
            ));
        } else if base + predicted > target {
            return Ok(None);
        }
        let correction = objective.correct(&step, &mut residual, context)?;
        Ok(self.bound(iterate, slack, correction, &residual, &[]))
    }

    /// About `-H^-1 residual`, and the gap that the model predicts for it if a step costs `price * step' H step`.
    fn correction(
        &self,
        model: &mut Model,
        residual: &[f64],
        iterate: &Iterate,
        price: f64,
        target: f64,
        context: &Context,
    ) -> Result<(Vec<f64>, f64), Stopped> {
        let is_factored = !matches!(model.preconditioner.coupling, Coupling::Identity);
        let (mut solver, mut spare) = (ConjugateGradients::new(residual.to_vec()), Vec::new());
        let (mut best, mut landmark, mut waited) = ((Vec::new(), f64::INFINITY), f64::INFINITY, 0);
        loop {
            context.check()?;
            let (mut step, mut left) = (solver.step.clone(), solver.residual.clone());
            model.settle_intercept(&mut step, &mut left);
            let gap =
                self.with_residual(price * dot(&step, &difference(&left, residual)).abs(), &left, iterate);
            if gap < best.1 || best.0.is_empty() {
                best = (step, gap);
            }
            (landmark, waited) = if gap < 0.5 * landmark { (gap, 0) } else { (landmark, waited + 1) };
            let is_enough =
                best.1 <= 0.5 * target && (!is_factored || solver.step.iter().any(|&it| it != 0.0));
            let Model { hessian, preconditioner, blocks, .. } = model;
            let blocks = blocks.as_ref();
            let precondition = |vector: &mut [f64]| match blocks {
                Some(blocks) => blocks.inverse.solve(vector),
                None => preconditioner.solve(vector),
            };
            let mut multiply =
                |vector: &[f64], out: &mut [f64]| hessian.multiply(vector, out, &mut spare, &context.threads);
            if is_enough || waited > if is_factored { 1 } else { PATIENCE[usize::from(blocks.is_some())] } {
                return Ok(best);
            } else if is_factored {
                // Iterative refinement. Unlike conjugate gradients, it is not led astray where no step can remove the residual.
                let mut change = solver.residual.clone();
                preconditioner.solve(&mut change);
                multiply(&change, &mut left);
                add_scaled(&mut solver.step, -1.0, &change);
                add_scaled(&mut solver.residual, -1.0, &left);
            } else if !solver.iterate(precondition, multiply, 0.0) {
                return Ok(best);
            }
        }
    }
}
