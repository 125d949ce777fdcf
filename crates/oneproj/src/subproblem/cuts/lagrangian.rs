//! A quadratic `f` under a pool of planes that changes, by the proximal method of multipliers.
//!
//! ```text
//! x' = argmin f(x) + sigma |x - centre|^2 / 2 + |max(0, y + rho (A x - b))|^2 / (2 rho),   y' = max(0, y + rho (A x' - b))
//! ```
//!
//! Semismooth Newton steps with an exact line search find `x'`. Each factors only the planes that press on the
//! point, and planes may join or leave between any two steps, which an interior point would not survive.
//! After each update of `y` and the centre, the `penalty` `rho` rises and the `damping` `sigma` falls.
//!
//! Lengths, and the rows of `A`, are measured in units that balance the columns of `A`. They are renewed at each update.

use super::pool::{Plane, Pool};
use crate::context::{Context, Stopped};
use crate::linalg::ldl::Ldl;
use crate::linalg::vector::{add_scaled, difference, dot, scale};
use crate::linalg::{Matrix, SparseRows};

/// The first and the largest `rho`. A low start finds most planes in few steps.
const PENALTY: [f64; 2] = [0.1, 1e6];
const GROWTH: f64 = 3.0;
/// `sigma rho`, and the least `sigma`.
const DAMPING: [f64; 2] = [1e-3, 1e-9];
/// An update is due once a step gains this share of what the update will.
const ACCURACY: f64 = 0.03;
/// It is made after this many steps in any case.
const MOST_STEPS: u32 = 60;
/// The share of a point's length by which rounding blurs the planes.
const ROUNDING: f64 = 1e-15;
/// The updates at the largest penalty, without a new plane or a halving of their size, after which there is no more to gain.
const PATIENCE: u32 = 20;

pub struct Lagrangian {
    pub hessian: Matrix<'static>,
    /// The weight of each coordinate in a squared length. Under them the mean curvature of `f` is one.
    pub weights: Vec<f64>,
    /// Whether `f` is a squared distance, which needs no damping and has its own units.
    is_definite: bool,
    penalty: f64,
    pub centre: Vec<f64>,
    /// The steps since the last update.
    steps: u32,
    idle_updates: u32,
    /// The squared size of the update that last made progress.
    least: f64,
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
        let diagonal = (0..centre.len()).map(|at| hessian.row(at).at(at));
        let curvature = positive_mean(diagonal.clone()).unwrap_or(curvature);
        let weights = diagonal.map(|entry| if entry > 0.0 { entry } else { curvature }).collect();
        Self {
            hessian,
            weights,
            is_definite: false,
            penalty: PENALTY[0],
            centre,
            steps: 0,
            idle_updates: 0,
            least: f64::INFINITY,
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
        if self.is_definite { 0.0 } else { (DAMPING[0] / self.penalty).max(DAMPING[1]) }
    }

    pub fn mean_weight(&self) -> f64 {
        self.weights.iter().sum::<f64>() / self.weights.len() as f64
    }

    /// The length of a vector under the weights.
    pub fn length(&self, vector: &[f64]) -> f64 {
        vector.iter().zip(&self.weights).map(|(entry, weight)| weight * entry * entry).sum::<f64>().sqrt()
    }

    /// The length of a gradient under the weights.
    pub fn slope(&self, gradient: &[f64]) -> f64 {
        gradient.iter().zip(&self.weights).map(|(entry, weight)| entry * entry / weight).sum::<f64>().sqrt()
    }

    /// The squared length of a plane's normal under the weights.
    pub fn squared_normal(&self, plane: &Plane) -> f64 {
        plane.normal().entries().map(|(col, value)| value * value / self.weights[col]).sum()
    }

    /// One sweep of Sinkhorn's balancing: a coordinate's weight becomes the mean square of its entries in the
    /// normalised planes. A bound says nothing of units.
    fn balance(&mut self, pool: &Pool, point: &[f64], gradient: &[f64]) {
        let mut columns = vec![(0.0, 0.0); self.weights.len()];
        for plane in pool.planes.iter().filter(|plane| plane.normal().values.len() > 1) {
            let mean = self.squared_normal(plane) / plane.normal().values.len() as f64;
            for (col, value) in plane.normal().entries() {
                columns[col] = (columns[col].0 + value * value / mean, columns[col].1 + 1.0);
            }
        }
        let squares = columns.iter().map(|(sum, count)| sum / count).enumerate();
        let squares = squares.filter(|entry| entry.1.is_normal());
        let curvatures = squares.clone().map(|(col, square)| self.hessian.row(col).at(col) / square);
        let curvature = positive_mean(curvatures);
        squares.for_each(|(col, square)| self.weights[col] = curvature.unwrap_or(1.0) * square);

        // For a linear `f`, its slope over the size of the polytope stands in for the curvature.
        if (0..point.len()).all(|at| self.hessian.row(at).at(at) == 0.0) {
            let way = |plane: &Plane| plane.limit.abs() / self.squared_normal(plane).sqrt();
            let size = positive_mean(pool.planes.iter().map(way)).map(|size| size.max(self.length(point)));
            let factor = size.map(|size| self.slope(gradient) / size).filter(|factor| factor.is_normal());
            scale(&mut self.weights, factor.unwrap_or(1.0));
        }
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
        if self.steps == 0 && !self.is_definite {
            self.balance(pool, point, &gradient);
        }
        let (damping, way) = (self.damping(), difference(point, &self.centre));
        let pulls = gradient.iter_mut().zip(&way).zip(&self.weights);
        pulls.for_each(|((slope, way), weight)| *slope += damping * weight * way);
        let penalties: Vec<_> =
            pool.planes.iter().map(|plane| self.penalty / self.squared_normal(plane)).collect();
        let (mut slope, mut promise) = (gradient.clone(), damping * self.length(&way).powi(2));
        let mut forces = Vec::new();
        for (plane, penalty) in pool.planes.iter_mut().zip(&penalties) {
            let force = plane.multiplier + penalty * plane.excess(point);
            plane.age(force > 0.0 || plane.multiplier > 0.0);
            plane.normal().add_to(force.max(0.0), &mut slope);
            promise += (force.max(0.0) - plane.multiplier).powi(2) / penalty;
            forces.push(force);
        }

        let (direction, rates, bend, decrement) = loop {
            let direction = self.direction(pool, (&forces, &penalties), &slope, context)?;
            let rates: Vec<_> = pool.planes.iter().map(|plane| plane.normal().dot(&direction)).collect();
            let bends =
                direction.iter().enumerate().map(|(at, entry)| entry * self.hessian.row(at).dot(&direction));
            let bend = bends.sum::<f64>() + damping * self.length(&direction).powi(2);
            let pressed =
                (0..rates.len()).filter(|&at| forces[at] > 0.0).map(|at| penalties[at] * rates[at].powi(2));
            let decrement = -dot(&slope, &direction);
            // The two agree for a true Newton direction. A factor without pivoting may need more digits for that.
            let is_true = (bend + pressed.sum::<f64>() - decrement).abs() <= 0.5 * decrement;
            if is_true || std::mem::replace(&mut self.is_extended, true) {
                break (direction, rates, bend, decrement);
            }
        };
        let length = line_search(dot(&gradient, &direction), bend, &penalties, &forces, &rates);
        add_scaled(point, length, &direction);
        (0..rates.len()).for_each(|at| forces[at] += length * penalties[at] * rates[at]);

        self.steps += 1;
        self.idle_updates *= u32::from(!has_grown);
        let is_solved =
            decrement <= ACCURACY * promise + self.penalty * (ROUNDING * self.length(point)).powi(2);
        if !is_solved && self.steps < MOST_STEPS {
            return Ok(None);
        }
        let mut error = 0f64;
        for ((plane, force), penalty) in pool.planes.iter_mut().zip(forces).zip(penalties) {
            error = error.max((force.max(0.0) - plane.multiplier).abs() / penalty);
            plane.multiplier = force.max(0.0);
        }
        let (penalty, most) = (self.penalty, PENALTY[1]);
        if penalty >= most && is_solved && promise < 0.25 * self.least {
            (self.least, self.idle_updates) = (promise, 0);
        }
        self.idle_updates += u32::from(penalty >= most || !is_solved);
        (self.penalty, self.steps) = (if is_solved { most.min(GROWTH * penalty) } else { penalty }, 0);
        let way = difference(point, &self.centre);
        self.centre.copy_from_slice(point);
        Ok(Some(Update { error, pull: damping * self.length(&way), way }))
    }

    /// Solves `(H + sigma + rho A' A) d = -slope` over the planes with a positive force, in its quasi-definite form,
    /// which a dense plane does not fill in.
    fn direction(
        &self,
        pool: &Pool,
        (forces, penalties): (&[f64], &[f64]),
        slope: &[f64],
        context: &Context,
    ) -> Result<Vec<f64>, Stopped> {
        let pressing: Vec<_> = (0..forces.len()).filter(|&at| forces[at] > 0.0).collect();
        let (count, mut upper) = (pressing.len(), SparseRows::default());
        let shift = |(col, value): (usize, f64)| (count + col, value);
        for (at, plane) in pressing.iter().map(|&at| &pool.planes[at]).enumerate() {
            upper.push_row([(at, 1.0)].into_iter().chain(plane.normal().entries().map(shift)));
        }
        let mut diagonal: Vec<_> = pressing.iter().map(|&at| -penalties[at].recip()).collect();
        for at in 0..slope.len() {
            let row = self.hessian.row(at);
            upper.push_row(
                [(at, 1.0)].into_iter().chain(row.nonzeros().filter(|entry| entry.0 > at)).map(shift),
            );
            diagonal.push(row.at(at) + self.damping() * self.weights[at]);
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

fn positive_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let positive = values.filter(|&value| value > 0.0);
    let (count, sum) = positive.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

/// The root of `slope + t bend + <rates, max(0, forces + t penalties rates)>`, which is piecewise linear and rises with `t`.
fn line_search(slope: f64, bend: f64, penalties: &[f64], forces: &[f64], rates: &[f64]) -> f64 {
    let (mut low, mut high, mut length) = (0.0, f64::INFINITY, 1.0);
    for _ in 0..60 {
        let (mut value, mut rise) = (slope + length * bend, bend);
        for ((force, rate), penalty) in forces.iter().zip(rates).zip(penalties) {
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
