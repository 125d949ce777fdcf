//! Nesterov and Todd's scaling: the map `T` that takes a slack `s` and its multiplier `z` to one
//! point, `T s = T'^-1 z = lambda`. Each cone has a product `o`, and the central path is
//! `lambda o lambda = mu e` (Vandenberghe, "The CVXOPT linear and quadratic cone program solvers").
//!
//! A semidefinite `T` is updated as a product, so that no tiny eigenvalue is ever found by subtraction.

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, Par};

use super::cone::{Cone, Kind};
use super::packed::{congruence, pack, place, unpack};
use crate::context::Context;
use crate::linalg::Threads;
use crate::linalg::blocks::product;
use crate::linalg::eigen::{Eigen, Lanczos, is_positive_definite};
use crate::linalg::vector::{add_scaled, dot, norm, scale};

#[derive(Clone)]
pub enum Map {
    /// A factor for each entry.
    Diagonal(Vec<f64>),
    /// `gain` times the hyperbolic rotation that takes `axis` to `e`.
    Rotation { axis: Vec<f64>, gain: f64 },
    /// `S -> R' S R`. Here `lambda` is diagonal.
    Congruence(Mat<f64>),
}

#[derive(Clone)]
pub struct Scaling {
    pub map: Map,
    pub lambda: Vec<f64>,
}

/// `sqrt(v_0^2 - |v_1|^2)`, or NaN outside the Lorentz cone.
fn interval(vector: &[f64]) -> f64 {
    let rest = norm(&vector[1..]);
    (vector[0] - rest).sqrt() * (vector[0] + rest).sqrt()
}

/// Applies `gain` times the hyperbolic rotation that takes `e` to `axis`, or with a `sign` of -1 its inverse.
fn rotate(axis: &[f64], sign: f64, gain: f64, vector: &[f64]) -> Vec<f64> {
    let (overlap, mut image) = (dot(&axis[1..], &vector[1..]), vector.to_vec());
    image[0] = axis[0] * vector[0] + sign * overlap;
    add_scaled(&mut image[1..], sign * vector[0] + overlap / (1.0 + axis[0]), &axis[1..]);
    scale(&mut image, gain);
    image
}

/// The hyperbolic rotations to `inner` and then to `outer` make one such rotation, after this ordinary
/// one (Ungar's gyration). Found by their product instead, it would lose the square of `outer` in digits.
fn gyrate(outer: &[f64], inner: &[f64], mut vector: Vec<f64>) -> Vec<f64> {
    let halve = |axis: &[f64]| axis[1..].iter().map(|entry| entry / (1.0 + axis[0])).collect::<Vec<_>>();
    let (u, v, w) = (halve(outer), halve(inner), &mut vector[1..]);
    let (uu, uv, vv, uw, vw) = (dot(&u, &u), dot(&u, &v), dot(&v, &v), dot(&u, w), dot(&v, w));
    let twice = 2.0 / (1.0 + 2.0 * uv + uu * vv);
    add_scaled(w, twice * (vw * (1.0 + 2.0 * uv) - uw * vv), &u);
    add_scaled(w, -twice * (vw * uu + uw), &v);
    vector
}

fn entrywise(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

impl Scaling {
    /// The point of the central path at `mu` whose slack is `slack + shift e`.
    pub fn central(cone: &Cone, slack: &[f64], shift: f64, mu: f64, threads: &Threads) -> Option<Self> {
        let root = mu.sqrt();
        let (map, lambda) = match cone.kind {
            Kind::Zero | Kind::Orthant => (
                Map::Diagonal(slack.iter().map(|entry| root / (entry + shift)).collect()),
                vec![root; slack.len()],
            ),
            Kind::Lorentz => {
                let (mut axis, mut lambda) = (slack.to_vec(), vec![0.0; slack.len()]);
                (axis[0], lambda[0]) = (slack[0] + shift, root);
                let size = interval(&axis);
                scale(&mut axis, size.recip());
                (Map::Rotation { axis, gain: root / size }, lambda)
            }
            Kind::Semidefinite(side) => {
                let Eigen { values, mut vectors } = Eigen::new(unpack(side, slack).as_ref(), threads)?;
                for (at, value) in values.iter().enumerate() {
                    scale(vectors.col_as_slice_mut(at), (root / (value + shift)).sqrt());
                }
                (Map::Congruence(vectors), pack(side, |row, col| if row == col { root } else { 0.0 }))
            }
        };
        Some(Self { map, lambda })
    }

    /// The scaling of the slack and the multiplier that this one takes to `slack` and `dual`.
    /// `None` unless both are inside the cone.
    pub fn moved(&self, slack: &[f64], dual: &[f64], threads: &Threads) -> Option<Self> {
        let (map, lambda) = match &self.map {
            Map::Diagonal(factors) => {
                let lambda = entrywise(slack, dual, |slack, dual| slack.sqrt() * dual.sqrt());
                let change = entrywise(&lambda, slack, |lambda, slack| lambda / slack);
                lambda.iter().all(|entry| entry.is_normal()).then_some(())?;
                (Map::Diagonal(entrywise(factors, &change, |factor, change| factor * change)), lambda)
            }
            Map::Rotation { axis, gain } => {
                let (of_slack, of_dual) = (interval(slack), interval(dual));
                let root = (of_slack * of_dual).sqrt();
                root.is_normal().then_some(())?;
                // The new axis and lambda are found here, where nothing is near the boundary.
                let twice = (2.0 + 2.0 * dot(slack, dual) / (root * root)).sqrt();
                let mut turn =
                    entrywise(slack, dual, |slack, dual| (slack / of_slack - dual / of_dual) / twice);
                turn[0] = norm(&turn[1..]).hypot(1.0);
                let mut new = rotate(axis, 1.0, 1.0, &turn);
                new[0] = norm(&new[1..]).hypot(1.0);
                let ratio = (of_dual / of_slack).sqrt();
                let lambda = gyrate(axis, &turn, rotate(&turn, -1.0, ratio, slack));
                interval(&lambda).is_normal().then_some(())?;
                (Map::Rotation { axis: new, gain: gain * ratio }, lambda)
            }
            Map::Congruence(root) => {
                // With S = L L' and L' Z L = Q lambda^2 Q', the new R is R L'^-1 Q sqrt(lambda).
                let (side, mut lower) = (root.nrows(), unpack(root.nrows(), slack));
                is_positive_definite(&mut lower, threads).then_some(())?;
                (1..side).for_each(|col| lower.col_as_slice_mut(col)[..col].fill(0.0));
                let inner = unpack(side, &congruence(lower.as_ref(), dual, threads));
                let Eigen { values, mut vectors } = Eigen::new(inner.as_ref(), threads)?;
                (values[0] > 0.0).then_some(())?;
                solve_upper_triangular_in_place(lower.transpose(), vectors.as_mut(), Par::Seq);
                (0..side).for_each(|at| scale(vectors.col_as_slice_mut(at), values[at].sqrt().sqrt()));
                let lambda = pack(side, |row, col| if row == col { values[row].sqrt() } else { 0.0 });
                (Map::Congruence(product(root.as_ref(), vectors.as_ref(), threads)), lambda)
            }
        };
        Some(Self { map, lambda })
    }

    /// `<e, e>`.
    pub fn degree(&self) -> usize {
        match &self.map {
            Map::Diagonal(factors) => factors.len(),
            Map::Rotation { .. } => 1,
            Map::Congruence(root) => root.nrows(),
        }
    }

    /// `T slack`.
    pub fn apply(&self, slack: &[f64], threads: &Threads) -> Vec<f64> {
        match &self.map {
            Map::Diagonal(factors) => entrywise(factors, slack, |factor, entry| factor * entry),
            Map::Rotation { axis, gain } => rotate(axis, -1.0, *gain, slack),
            Map::Congruence(root) => congruence(root.as_ref(), slack, threads),
        }
    }

    /// `T' scaled`: the multiplier that `scaled` stands for.
    pub fn adjoint(&self, scaled: &[f64], threads: &Threads) -> Vec<f64> {
        match &self.map {
            Map::Congruence(root) => congruence(root.transpose(), scaled, threads),
            _ => self.apply(scaled, threads),
        }
    }

    /// The `d` with `lambda o (lambda + d) = mu e - a o b`: the sum of the two scaled steps that aim at `mu`.
    pub fn aim(&self, mu: f64, a: &[f64], b: &[f64], threads: &Threads) -> Vec<f64> {
        let lambda = &self.lambda;
        let mut sum = match &self.map {
            Map::Diagonal(_) => (0..a.len()).map(|at| (mu - a[at] * b[at]) / lambda[at]).collect(),
            Map::Rotation { .. } => {
                let mut sum = entrywise(a, b, |of_a, of_b| -a[0] * of_b - b[0] * of_a);
                let first =
                    (lambda[0] * (mu - dot(a, b)) - dot(&lambda[1..], &sum[1..])) / interval(lambda).powi(2);
                add_scaled(&mut sum, -first, lambda);
                scale(&mut sum, lambda[0].recip());
                sum[0] = first;
                sum
            }
            Map::Congruence(root) => {
                let side = root.nrows();
                let product = product(unpack(side, a).as_ref(), unpack(side, b).as_ref(), threads);
                pack(side, |row, col| {
                    let twice =
                        if row == col { 2.0 * mu } else { 0.0 } - product[(row, col)] - product[(col, row)];
                    twice / (lambda[place(row, row)] + lambda[place(col, col)])
                })
            }
        };
        add_scaled(&mut sum, -1.0, lambda);
        sum
    }

    /// One over the longest step from `lambda` along `direction` that stays in the cone, if that is positive.
    pub fn closing_rate(&self, direction: &[f64], context: &mut Context) -> f64 {
        let lambda = &self.lambda;
        match &self.map {
            Map::Diagonal(_) => {
                direction.iter().zip(lambda).fold(0.0, |most, (step, room)| f64::max(most, -step / room))
            }
            Map::Rotation { .. } => {
                let size = interval(lambda);
                let axis: Vec<_> = lambda.iter().map(|entry| entry / size).collect();
                let relative = rotate(&axis, -1.0, size.recip(), direction);
                norm(&relative[1..]) - relative[0]
            }
            Map::Congruence(root) => {
                let (side, mut relative) = (root.nrows(), unpack(root.nrows(), direction));
                let units: Vec<_> = (0..side).map(|at| lambda[place(at, at)].sqrt().recip()).collect();
                for (col, unit) in units.iter().enumerate() {
                    let entries = relative.col_as_slice_mut(col).iter_mut();
                    entries.zip(&units).for_each(|(entry, other)| *entry *= unit * other);
                }
                -lowest(&mut Lanczos::default(), &relative, context)
            }
        }
    }
}

/// The lowest eigenvalue of a symmetric matrix, from above.
pub fn lowest(lanczos: &mut Lanczos, matrix: &Mat<f64>, context: &mut Context) -> f64 {
    let multiply = |vector: &[f64], product: &mut [f64]| {
        product.iter_mut().enumerate().for_each(|(at, entry)| *entry = dot(matrix.col_as_slice(at), vector));
    };
    lanczos.lowest(matrix.nrows(), multiply, context)
}
