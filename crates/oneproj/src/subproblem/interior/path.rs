//! Mehrotra's predictor and corrector on the central path
//!
//! ```text
//! H x + q + A' y = 0,   A x + s = b,   s y = mu
//! ```
//!
//! where an equality keeps `s = 0`. A soft row has `<a, x> - p + q = b`, with `p (cap - y) = q (cap + y) = mu`, and
//! those two pairs follow the rows' own among the slacks and multipliers. Each step is regularised by proximal terms on `x` and `y`, so sized that a
//! residual at the level of rounding moves neither by more than a fraction of itself. That keeps flat directions
//! and dependent rows from drifting, and adds no more than rounding to the next residual.

use super::program::{Products, Program};
use crate::context::{Context, Stopped};
use crate::linalg::vector::{add_scaled, dot, max_abs};

const MOST_ITERATIONS: usize = 200;
/// The iterations in which the error or the duality gap must halve.
const PATIENCE: usize = 20;
const FRACTION_TO_BOUNDARY: f64 = 0.995;
/// The relative duality gap of a solution. Along a chain of second differences, 1e-9 of violation buys 9% of the objective.
pub const TOLERANCE: f64 = 1e-12;
/// The error at which the tight rows stand out from the others.
pub const ROUGH: f64 = 1e-8;
/// The share of its terms that is left of an equation which holds up to rounding.
pub const ROUNDING: f64 = 1e-14;

/// The Newton equations of a program: `[H + diag(ridges), A'; A, -diag(1 / weights)]`.
pub trait System {
    /// The program's matrices, over this system's vectors.
    fn products(&self) -> &dyn Products;

    /// False if the factor broke down.
    fn factor(&mut self, ridges: &[f64], weights: &[f64], context: &Context) -> Result<bool, Stopped>;

    /// Turns the right-hand sides of the dual and the primal equations into the steps of `x` and `y`.
    fn solve(&mut self, dual: &mut [f64], primal: &mut [f64]);

    /// Whether a solution needs iterative refinement.
    fn needs_refinement(&self) -> bool {
        false
    }

    /// Makes later factors more accurate, if it can.
    fn extend_precision(&mut self) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Iterate {
    pub point: Vec<f64>,
    pub slacks: Vec<f64>,
    pub multipliers: Vec<f64>,
}

impl Iterate {
    /// The multipliers, with zero for each that is under both its slack and this `share` of the point's size.
    pub fn tight(&self, share: f64) -> impl Iterator<Item = f64> {
        let slight = share * max_abs(&self.point).max(1.0);
        self.multipliers
            .iter()
            .zip(&self.slacks)
            .map(move |(&y, slack)| if y.abs() > slack.min(slight) { y } else { 0.0 })
    }
}

/// One number for each dual equation, and one for each primal one.
#[derive(Clone)]
struct Equations {
    dual: Vec<f64>,
    primal: Vec<f64>,
}

pub struct Path<'a> {
    program: &'a Program<'a>,
    system: Box<dyn System + 'a>,
    linear: Vec<f64>,
    at: Iterate,
    step: Iterate,
    /// The residuals, negated, and the sums of the magnitudes of their terms.
    residuals: Equations,
    terms: Equations,
    /// The diagonal of the Newton equations: the ridges and the weights.
    diagonal: Equations,
    /// The change that a step should make to each `s y`.
    aims: Vec<f64>,
    /// The size of `x`, or of its distance from the answer.
    size: f64,
    /// The duality gap `<s, y>`, and the size of the objective.
    gap: f64,
    objective: f64,
    /// What the gap would change by if every row missed by `size`.
    leverage: f64,
}

impl<'a> Path<'a> {
    /// Starts at the warm start, shifted inwards until each `s y` is at least `mu`.
    pub fn new(program: &'a Program<'a>, system: Box<dyn System + 'a>, mu: f64) -> Self {
        let ((places, length), rows) = (system.products().layout(), program.limits.len());
        let zeros = Equations { dual: vec![0.0; length], primal: vec![0.0; rows] };
        let mut linear = zeros.dual.clone();
        places.iter().zip(&program.linear).for_each(|(&place, &slope)| linear[place] = slope);
        let mut at = Iterate {
            point: zeros.dual.clone(),
            slacks: vec![0.0; rows],
            multipliers: program.guess.clone(),
        };
        for row in program.equalities..rows {
            at.multipliers[row] += mu / program.limits[row].max(1.0);
            at.slacks[row] = program.limits[row].max(mu / at.multipliers[row]);
        }
        for ((row, ..), cap) in program.pairs().zip(&program.caps) {
            let least = cap.min(mu / program.limits[row].abs().max(1.0));
            at.multipliers[row] = at.multipliers[row].clamp(least - cap, cap - least);
            for sign in [1.0, -1.0] {
                let room = (cap - sign * at.multipliers[row]).max(least);
                at.slacks.push((-sign * program.limits[row]).max(mu / room));
                at.multipliers.push(room);
            }
        }
        let [residuals, terms, diagonal] = [(); 3].map(|()| zeros.clone());
        let (step, aims) = (at.clone(), vec![0.0; at.slacks.len()]);
        Self {
            program,
            system,
            linear,
            at,
            step,
            residuals,
            terms,
            diagonal,
            aims,
            size: 1.0,
            gap: 0.0,
            objective: 0.0,
            leverage: 0.0,
        }
    }

    /// Steps until `is_done` accepts an iterate with its relative error, and returns both. If the path stalls first,
    /// returns its best iterate that is at least [`ROUGH`].
    pub fn follow(
        mut self,
        mut is_done: impl FnMut(&Iterate, f64) -> bool,
        context: &Context,
    ) -> Result<Option<(Iterate, f64)>, Stopped> {
        let (mut best, mut to_halve, mut waited) = (None::<(Iterate, f64)>, [f64::INFINITY; 2], 0);
        for _ in 0..MOST_ITERATIONS {
            context.check()?;
            let infeasibility = self.assess();
            let error = infeasibility + self.gap / self.objective;
            let is_rough =
                infeasibility <= ROUGH && self.gap <= ROUGH * self.objective + ROUNDING * self.leverage;
            if is_done(&self.at, error) {
                best = Some((self.at, error));
                break;
            } else if is_rough && best.as_ref().is_none_or(|best| error < best.1) {
                best = Some((self.at.clone(), error));
            }
            waited += 1;
            for (bar, measure) in to_halve.iter_mut().zip([error, self.gap.max(TOLERANCE * self.objective)]) {
                if measure < *bar {
                    (*bar, waited) = (0.5 * measure, 0);
                }
            }
            if !error.is_finite() || waited > PATIENCE || !self.advance(error, context)? {
                break;
            }
        }
        let gather =
            |point: &[f64]| self.system.products().layout().0.iter().map(|&place| point[place]).collect();
        Ok(best.map(|(at, error)| (Iterate { point: gather(&at.point), ..at }, error)))
    }

    /// Computes the residuals and the gap. Returns the residuals' part of the error, which is infinite
    /// once the multipliers have diverged.
    fn assess(&mut self) -> f64 {
        let Self {
            program,
            system,
            linear,
            at: Iterate { point, slacks, multipliers },
            residuals,
            terms,
            ..
        } = self;
        residuals.dual.fill(0.0);
        system.products().add_hessian_product(point, &mut residuals.dual);
        let objective = 0.5 * dot(point, &residuals.dual) + dot(linear, point);
        add_scaled(&mut residuals.dual, 1.0, linear);
        terms.dual.iter_mut().zip(&*linear).for_each(|(terms, slope)| *terms = slope.abs());
        let own = &multipliers[..program.limits.len()];
        system.products().add_normals(own, &mut residuals.dual, &mut terms.dual);
        residuals.dual.iter_mut().for_each(|residual| *residual = -*residual);

        self.gap = dot(slacks, multipliers);
        self.size =
            Some(max_abs(&*point).max(self.gap.sqrt().min(1.0))).filter(|&size| size > 0.0).unwrap_or(1.0);
        self.leverage = self.size * own.iter().map(|y| y.abs()).sum::<f64>();
        // With no objective to speak of, the move is found to `TOLERANCE` of the slope.
        self.objective = objective.abs().max(TOLERANCE * program.reach.powi(2));
        system.products().row_values(point, &mut residuals.primal);
        let rows = residuals.primal.iter_mut().zip(&mut terms.primal).zip(&*slacks);
        for (((residual, terms), slack), (limit, own)) in rows.zip(program.limits.iter().zip(&program.terms))
        {
            (*residual, *terms) = (limit - slack - *residual, self.size + slack + own);
        }
        for (row, over, under) in program.pairs() {
            residuals.primal[row] += slacks[over] - slacks[under];
            terms.primal[row] += slacks[over] + slacks[under];
        }
        if program.is_elastic {
            add_scaled(&mut residuals.primal, 1.0, multipliers);
        }

        // Beyond this, the rounding of the multipliers would push the point off until a contradiction looked as small.
        if f64::EPSILON * max_abs(own) > self.size + program.reach {
            return f64::INFINITY;
        }
        self.relative(&self.residuals) * (TOLERANCE / ROUNDING)
    }

    /// The largest of `residuals` against its terms.
    fn relative(&self, residuals: &Equations) -> f64 {
        // The terms of H x are not counted, but bounded: a row of H may be long.
        let uncounted = match self.program.is_elastic {
            true => max_abs(&self.at.multipliers),
            false => self.size * (TOLERANCE / ROUNDING),
        };
        let largest = |residuals: &[f64], terms: &[f64], more: f64| {
            max_abs(residuals.iter().zip(terms).map(|(residual, terms)| residual / (terms + more)))
        };
        let is_finite = residuals
            .dual
            .iter()
            .chain(&residuals.primal)
            .fold(true, |is_finite, value| is_finite & value.is_finite());
        let relative = largest(&residuals.dual, &self.terms.dual, uncounted)
            + largest(&residuals.primal, &self.terms.primal, 0.0);
        if is_finite { relative } else { f64::INFINITY }
    }

    /// Takes one step. False if the factor broke down.
    fn advance(&mut self, error: f64, context: &Context) -> Result<bool, Stopped> {
        let (free, rows, elasticity) =
            (self.program.equalities, self.aims.len(), f64::from(self.program.is_elastic));
        let Self { at: Iterate { slacks, multipliers, .. }, terms, diagonal, size, .. } = self;
        diagonal
            .dual
            .iter_mut()
            .zip(&terms.dual)
            .for_each(|(ridge, terms)| *ridge = ROUNDING / *size * terms);
        for (((weight, terms), slack), y) in
            diagonal.primal.iter_mut().zip(&terms.primal).zip(&*slacks).zip(&*multipliers)
        {
            let barrier = if *slack > 0.0 { slack / y } else { 0.0 };
            *weight = (barrier + elasticity + ROUNDING * terms / (y.abs() + *size)).recip();
        }
        for (row, over, under) in self.program.pairs() {
            let barrier = slacks[over] / multipliers[over] + slacks[under] / multipliers[under];
            diagonal.primal[row] = (diagonal.primal[row].recip() + barrier).recip();
        }
        loop {
            if !self.system.factor(&self.diagonal.dual, &self.diagonal.primal, context)? {
                return Ok(false);
            }
            let products = self.at.slacks.iter().zip(&self.at.multipliers);
            self.aims.iter_mut().zip(products).for_each(|(aim, (slack, y))| *aim = -slack * y);
            self.direct();
            if free < rows {
                let (length, step) = (self.step_to_boundary().min(1.0), &self.step);
                let left = (1.0 - length) + length * length * dot(&step.slacks, &step.multipliers) / self.gap;
                let mu = left.clamp(0.0, 1.0).powi(3) * self.gap / (rows - free) as f64;
                let products = step.slacks.iter().zip(&step.multipliers);
                self.aims
                    .iter_mut()
                    .zip(products)
                    .skip(free)
                    .for_each(|(aim, (slack, y))| *aim += mu - slack * y);
                self.direct();
            }
            if !self.system.needs_refinement() || self.refine() || !self.system.extend_precision() {
                break;
            }
        }
        // Steps that come ever nearer the boundary make the last ones converge superlinearly.
        let fraction = FRACTION_TO_BOUNDARY.max(1.0 - error.max(TOLERANCE.sqrt()));
        let length = (fraction * self.step_to_boundary()).min(1.0);
        add_scaled(&mut self.at.point, length, &self.step.point);
        add_scaled(&mut self.at.slacks, length, &self.step.slacks);
        add_scaled(&mut self.at.multipliers, length, &self.step.multipliers);
        Ok(true)
    }

    /// The right-hand side of the primal equations, with the steps of the slacks eliminated.
    fn write_targets(&self, targets: &mut [f64]) {
        targets.copy_from_slice(&self.residuals.primal);
        let rows = targets.iter_mut().zip(&self.aims).zip(&self.at.multipliers);
        rows.skip(self.program.equalities).for_each(|((target, aim), y)| *target -= aim / y);
        for (row, over, under) in self.program.pairs() {
            targets[row] +=
                self.aims[over] / self.at.multipliers[over] - self.aims[under] / self.at.multipliers[under];
        }
    }

    /// Finds Newton's steps of `x` and `y` towards the aims.
    fn direct(&mut self) {
        let mut targets = std::mem::take(&mut self.step.multipliers);
        targets.truncate(self.program.limits.len());
        self.write_targets(&mut targets);
        self.step.point.copy_from_slice(&self.residuals.dual);
        self.system.solve(&mut self.step.point, &mut targets);
        self.step.multipliers = targets;
    }

    /// Refines the step until its error is small beside the duality gap. False if it stopped gaining first.
    fn refine(&mut self) -> bool {
        let weight = self.leverage + self.objective + self.gap;
        let allowed = ROUNDING.max((1.0 - FRACTION_TO_BOUNDARY) * self.gap / weight);
        self.step.multipliers.truncate(self.program.limits.len());
        let (mut left, mut spare, mut last) = (self.residuals.clone(), self.residuals.clone(), f64::INFINITY);
        loop {
            let Self { system, step, diagonal, .. } = &*self;
            left.dual
                .iter_mut()
                .zip(&diagonal.dual)
                .zip(&step.point)
                .for_each(|((left, ridge), x)| *left = ridge * x);
            system.products().add_hessian_product(&step.point, &mut left.dual);
            system.products().add_normals(&step.multipliers, &mut left.dual, &mut spare.dual);
            left.dual.iter_mut().zip(&self.residuals.dual).for_each(|(left, given)| *left = given - *left);
            self.write_targets(&mut left.primal);
            system.products().row_values(&step.point, &mut spare.primal);
            for (((left, value), y), weight) in
                left.primal.iter_mut().zip(&spare.primal).zip(&step.multipliers).zip(&diagonal.primal)
            {
                *left += y / weight - value;
            }
            let miss = self.relative(&left);
            if miss <= allowed || miss >= 0.1 * std::mem::replace(&mut last, miss) {
                return miss <= allowed;
            }
            self.system.solve(&mut left.dual, &mut left.primal);
            add_scaled(&mut self.step.point, 1.0, &left.dual);
            add_scaled(&mut self.step.multipliers, 1.0, &left.primal);
        }
    }

    /// Finds the steps of the slacks, and returns the multiple of the whole step that reaches the boundary.
    fn step_to_boundary(&mut self) -> f64 {
        let (free, at, step) = (self.program.equalities, &self.at, &mut self.step);
        step.multipliers.resize(at.multipliers.len(), 0.0);
        for (row, over, under) in self.program.pairs() {
            (step.multipliers[over], step.multipliers[under]) =
                (-step.multipliers[row], step.multipliers[row]);
        }
        let steps = step.slacks[free..].iter_mut().zip(&step.multipliers[free..]).zip(&self.aims[free..]);
        let rates = steps.zip(at.slacks[free..].iter().zip(&at.multipliers[free..])).map(
            |(((ds, dy), aim), (slack, y))| {
                let rate = dy / y;
                *ds = aim / y - slack * rate;
                -rate.min(*ds / slack).min(0.0)
            },
        );
        max_abs(rates).recip()
    }
}
