//! A quadratic `f` under a pool of planes that changes, by the proximal method of multipliers.
//!
//! ```text
//! x' = argmin f(x) + sigma |x - centre|^2 / 2 + |max(0, y + rho (A x - b))|^2 / (2 rho),   y' = max(0, y + rho (A x' - b))
//! ```
//!
//! Semismooth Newton steps with an exact line search find `x'`. Each factors only the planes that press on the
//! point, and planes may join or leave between any two steps, which an interior point would not survive.
//! After each update of `y` and the centre, the `penalty` `rho` rises and the `damping` `sigma` falls.

use super::pool::Pool;
use crate::context::{Context, Stopped};
use crate::linalg::ldl::Ldl;
use crate::linalg::vector::{add_scaled, difference, distance, dot, norm};
use crate::linalg::{Matrix, SparseRows};

/// The first and the largest `rho`, in units of the curvature of `f`. A low start finds most planes in few steps.
const PENALTY: [f64; 2] = [0.1, 1e6];
const GROWTH: f64 = 3.0;
/// `sigma rho` in those units, and the least `sigma`.
const DAMPING: [f64; 2] = [1e-3, 1e-9];
/// An update is due once a step gains this share of what the update will.
const ACCURACY: f64 = 0.03;
/// It is made after this many steps in any case.
const MOST_STEPS: u32 = 60;
/// The share of a point's length by which rounding blurs the planes.
const ROUNDING: f64 = 1e-15;
/// The updates at the largest penalty, without a new plane, after which there is no more to gain.
const PATIENCE: u32 = 20;

pub struct Lagrangian {
    hessian: Matrix<'static>,
    /// The mean of the Hessian's positive diagonal entries, or what stands in for it.
    pub curvature: f64,
    /// Whether `f` needs no damping.
    is_definite: bool,
    penalty: f64,
    pub centre: Vec<f64>,
    /// The steps since the last update.
    steps: u32,
    idle_updates: u32,
    is_extended: bool,
}

/// An update of the multipliers.
pub struct Update {
    /// The furthest that the point is outside a plane, or inside one that held a multiplier.
    pub error: f64,
    /// The way from the last centre.
    pub way: Vec<f64>,
    /// `sigma` times its length: the Lagrangian's gradient, without the rounding that `rho` magnifies.
    pub pull: f64,
}

impl Lagrangian {
    /// For an `f` with this `hessian`. If that is zero, `curvature` stands in for its size.
    pub fn new(hessian: Matrix<'static>, curvature: f64, centre: Vec<f64>) -> Self {
        let diagonal = (0..centre.len()).map(|at| hessian.row(at).at(at)).filter(|&entry| entry > 0.0);
        let (count, sum) = diagonal.fold((0.0, 0.0), |(count, sum), entry| (count + 1.0, sum + entry));
        let curvature = if count > 0.0 { sum / count } else { curvature };
        Self {
            hessian,
            curvature,
            is_definite: false,
            penalty: PENALTY[0] * curvature,
            centre,
            steps: 0,
            idle_updates: 0,
            is_extended: false,
        }
    }

    /// For half the squared distance to a point, from multipliers that may be nearly right.
    pub fn of_projection(centre: Vec<f64>) -> Self {
        let mut identity = SparseRows::with_capacity(centre.len(), centre.len());
        (0..centre.len()).for_each(|at| identity.push_row([(at, 1.0)].into_iter()));
        Self { is_definite: true, penalty: 10.0, ..Self::new(identity.finish(centre.len()), 1.0, centre) }
    }

    pub fn has_stalled(&self) -> bool {
        self.idle_updates > PATIENCE
    }

    fn damping(&self) -> f64 {
        let share = (DAMPING[0] * self.curvature / self.penalty).max(DAMPING[1]);
        if self.is_definite { 0.0 } else { share * self.curvature }
    }

    /// One Newton step from `point`, where `f` has this `gradient`, and an update if one is due.
    /// The pool `has_grown` if it has gained a plane since the last step.
    pub fn step(
        &mut self,
        (pool, has_grown): (&mut Pool, bool),
        point: &mut [f64],
        mut gradient: Vec<f64>,
        context: &Context,
    ) -> Result<Option<Update>, Stopped> {
        let (penalty, damping) = (self.penalty, self.damping());
        add_scaled(&mut gradient, damping, &difference(point, &self.centre));
        let mut forces: Vec<_> =
            pool.planes.iter().map(|plane| plane.multiplier + penalty * plane.excess(point)).collect();
        let (mut slope, mut promise) = (gradient.clone(), damping * distance(point, &self.centre).powi(2));
        for (plane, force) in pool.planes.iter_mut().zip(&forces) {
            plane.age(*force > 0.0 || plane.multiplier > 0.0);
            plane.normal().add_to(force.max(0.0), &mut slope);
            promise += (force.max(0.0) - plane.multiplier).powi(2) / penalty;
        }

        let (direction, rates, bend, decrement) = loop {
            let direction = self.direction(pool, &forces, &slope, context)?;
            let rates: Vec<_> = pool.planes.iter().map(|plane| plane.normal().dot(&direction)).collect();
            let bend =
                |(at, entry): (usize, &f64)| entry * (self.hessian.row(at).dot(&direction) + damping * entry);
            let bend: f64 = direction.iter().enumerate().map(bend).sum();
            let pressed = rates.iter().zip(&forces).filter(|pair| *pair.1 > 0.0).map(|pair| pair.0 * pair.0);
            let decrement = -dot(&slope, &direction);
            // The two agree for a true Newton direction. A factor without pivoting may need more digits for that.
            let is_true = (bend + penalty * pressed.sum::<f64>() - decrement).abs() <= 0.5 * decrement;
            if is_true || std::mem::replace(&mut self.is_extended, true) {
                break (direction, rates, bend, decrement);
            }
        };
        let length = line_search(dot(&gradient, &direction), bend, penalty, &forces, &rates);
        add_scaled(point, length, &direction);
        add_scaled(&mut forces, length * penalty, &rates);

        self.steps += 1;
        self.idle_updates *= u32::from(!has_grown);
        let is_solved = decrement <= ACCURACY * promise + penalty * (ROUNDING * norm(point)).powi(2);
        if !is_solved && self.steps < MOST_STEPS {
            return Ok(None);
        }
        let mut error = 0f64;
        for (plane, force) in pool.planes.iter_mut().zip(forces) {
            error = error.max((force.max(0.0) - plane.multiplier).abs() / penalty);
            plane.multiplier = force.max(0.0);
        }
        let most = PENALTY[1] * self.curvature;
        self.idle_updates += u32::from(penalty >= most || !is_solved);
        (self.penalty, self.steps) = (if is_solved { most.min(GROWTH * penalty) } else { penalty }, 0);
        let way = difference(point, &self.centre);
        self.centre.copy_from_slice(point);
        Ok(Some(Update { error, pull: damping * norm(&way), way }))
    }

    /// Solves `(H + sigma + rho A' A) d = -slope` over the planes with a positive force, in its quasi-definite form,
    /// which a dense plane does not fill in.
    fn direction(
        &self,
        pool: &Pool,
        forces: &[f64],
        slope: &[f64],
        context: &Context,
    ) -> Result<Vec<f64>, Stopped> {
        let pressing: Vec<_> = pool.planes.iter().zip(forces).filter(|pair| *pair.1 > 0.0).collect();
        let (count, mut upper) = (pressing.len(), SparseRows::default());
        let shift = |(col, value): (usize, f64)| (count + col, value);
        for (at, (plane, _)) in pressing.iter().enumerate() {
            upper.push_row([(at, 1.0)].into_iter().chain(plane.normal().entries().map(shift)));
        }
        let mut diagonal = vec![-self.penalty.recip(); count];
        for at in 0..slope.len() {
            let row = self.hessian.row(at);
            upper.push_row(
                [(at, 1.0)].into_iter().chain(row.nonzeros().filter(|entry| entry.0 > at)).map(shift),
            );
            diagonal.push(row.at(at) + self.damping());
        }
        let mut factor = Ldl::new(&upper.finish(diagonal.len())).ok_or(Stopped)?;
        if self.is_extended {
            factor.extend_precision();
        }
        factor.factor(&diagonal, context)?;
        let mut solution = vec![0.0; count];
        solution.extend(slope.iter().map(|slope| -slope));
        factor.solve(&mut solution);
        Ok(solution.split_off(count))
    }
}

/// The root of `slope + t bend + <rates, max(0, forces + t penalty rates)>`, which is piecewise linear and rises with `t`.
fn line_search(slope: f64, bend: f64, penalty: f64, forces: &[f64], rates: &[f64]) -> f64 {
    let (mut low, mut high, mut length) = (0.0, f64::INFINITY, 1.0);
    for _ in 0..60 {
        let (mut value, mut rise) = (slope + length * bend, bend);
        for (force, rate) in forces.iter().zip(rates) {
            let force = force + length * penalty * rate;
            if force > 0.0 {
                (value, rise) = (value + rate * force, rise + penalty * rate * rate);
            }
        }
        let next = length - value / rise;
        if !next.is_finite() || (next - length).abs() <= 1e-9 * length {
            break;
        }
        (low, high) = if value > 0.0 { (low, length) } else { (length, high) };
        length = if low < next && next < high { next } else { f64::midpoint(low, high) };
    }
    length
}
