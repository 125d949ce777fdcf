//! Qi and Sun's semismooth Newton method, for the symmetric `Y` on a pattern that minimises
//!
//! ```text
//! phi(y) = |(G + Y)+|^2 / 2 - <b, y> + sum c y^2 / 2
//! ```
//!
//! where `+` takes the positive part of the spectrum. Each value costs one eigendecomposition. Each
//! step solves `(V + c) d = -grad phi` by conjugate gradients, with the diagonal as preconditioner.

use faer::Mat;

use super::face::Face;
use super::jacobian::Jacobian;
use super::pattern::Pattern;
use crate::context::Context;
use crate::linalg::ConjugateGradients;
use crate::linalg::blocks::cast;
use crate::linalg::eigen::{Eigen, Twins};
use crate::linalg::vector::{add_scaled, dot, max_abs, norm, scale};
use crate::set::psd::{Spectrum, rounding};

/// The first ridge on `V`, which may be singular, as a share of the gradient. It then follows the line search.
const DAMPING: f64 = 1e-2;
const DAMPING_CHANGE: f64 = 4.0;
/// The residual that conjugate gradients may leave, as a share of the gradient. A product costs far less
/// than a decomposition, so this is tighter than convergence needs.
const FORCING: f64 = 0.01;
const MOST_PRODUCTS: usize = 200;
/// The share of the slope's promise that a step must deliver.
const SUFFICIENT: f64 = 1e-4;
const MOST_TRIALS: usize = 20;
/// The error of a gradient from single precision, as a share of the largest eigenvalue.
const COARSE_ERROR: f64 = 4.0 * f32::EPSILON as f64;
/// A gradient must be this many times its error to be of use.
const TRUSTED: f64 = 10.0;
/// A step leaves about this share of the gradient's square. A wrong guess only costs time.
const CONTRACTION: f64 = 0.05;

/// `phi`.
pub struct Potential<'a> {
    /// `G`, in both triangles.
    pub base: Mat<f64>,
    pub pattern: &'a Pattern,
    pub kind: Kind<'a>,
    pub context: &'a Context,
}

pub enum Kind<'a> {
    /// `c = 0`, and the pattern starts with the whole diagonal. Then `(G + Y)+` ends as the PSD matrix
    /// nearest to `G` whose entries on the pattern are `b`.
    Held { targets: &'a [f64], shortcut: Shortcut<'a> },
    /// `b = 0`.
    Sprung { stiffness: &'a [f64] },
}

/// What is known of `G + Y` beforehand.
#[derive(Clone, Copy)]
pub enum Shortcut<'a> {
    None,
    /// It is well conditioned, so single precision serves for products and for the first decompositions.
    Mild,
    Twins(&'a Twins),
    Face(&'a Face),
}

/// `phi` at one `y`.
pub struct Iterate {
    pub point: Vec<f64>,
    /// Of `G + Y`.
    pub eigen: Eigen<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The direction of the step that led here, if one did.
    pub direction: Vec<f64>,
    damping: f64,
    is_coarse: bool,
}

impl Iterate {
    /// The `F` with `F F' = (G + Y)+`.
    pub fn factor(&self) -> Mat<f64> {
        let Eigen { values, vectors } = &self.eigen;
        let first = values.partition_point(|&value| value <= 0.0);
        let mut factor = vectors.subcols(first, values.len() - first).to_owned();
        for (col, value) in values[first..].iter().enumerate() {
            scale(factor.col_as_slice_mut(col), value.sqrt());
        }
        factor
    }

    /// The length of gradient that rounding alone could leave.
    pub fn noise(&self) -> f64 {
        rounding(self.eigen.vectors.nrows(), self.eigen.spectral_norm().max(max_abs(&self.point)))
    }

    fn coarse_error(&self) -> f64 {
        COARSE_ERROR * self.eigen.spectral_norm()
    }

    fn positive(&self) -> impl Iterator<Item = f64> {
        self.eigen.values.iter().map(|value| value.max(0.0))
    }
}

impl Potential<'_> {
    /// `None` if the numbers have overflowed.
    pub fn at(&self, point: Vec<f64>) -> Option<Iterate> {
        self.evaluate(point, self.is_mild())
    }

    fn is_mild(&self) -> bool {
        matches!(self.kind, Kind::Held { shortcut: Shortcut::Mild, .. })
    }

    fn evaluate(&self, mut point: Vec<f64>, is_coarse: bool) -> Option<Iterate> {
        let mut matrix = self.base.clone();
        self.pattern.add_to(&point, &mut matrix);
        let mut eigen = match self.kind {
            Kind::Held { shortcut: Shortcut::Twins(twins), .. } => {
                twins.decompose(matrix.as_ref(), &self.context.threads)
            }
            Kind::Held { shortcut: Shortcut::Face(face), .. } => {
                face.decompose(matrix.as_ref(), &self.context.threads)
            }
            _ if is_coarse => {
                Eigen::new(cast::<f64, f32>(matrix.as_ref()).as_ref(), &self.context.threads).map(
                    |Eigen { values, vectors }| Eigen { values, vectors: cast::<f32, f64>(vectors.as_ref()) },
                )
            }
            _ => Eigen::new(matrix.as_ref(), &self.context.threads),
        }?;
        drop(matrix);
        if let Kind::Held { targets, .. } = self.kind {
            // Adding a multiple of the identity keeps the eigenvectors, so the best one comes free.
            let side = self.pattern.side;
            let trace = targets[..side].iter().sum();
            let shift = Spectrum { least_sum: trace, most_sum: trace, ..Spectrum::CONE }.shift(&eigen.values);
            point[..side].iter_mut().chain(&mut eigen.values).for_each(|value| *value += shift);
        }
        let (gradient, direction) = (Vec::new(), Vec::new());
        let mut here = Iterate { point, eigen, value: 0.0, gradient, direction, damping: DAMPING, is_coarse };
        let factor = here.factor();
        here.value = 0.5 * here.positive().map(|value| value * value).sum::<f64>();
        here.gradient = self.pattern.read_product(factor.as_ref(), factor.as_ref(), &self.context.threads);
        match self.kind {
            Kind::Held { targets, .. } => {
                here.value -= dot(targets, &here.point);
                add_scaled(&mut here.gradient, -1.0, targets);
            }
            Kind::Sprung { stiffness } => {
                for ((slope, stiffness), point) in here.gradient.iter_mut().zip(stiffness).zip(&here.point) {
                    here.value += 0.5 * stiffness * point * point;
                    *slope += stiffness * point;
                }
            }
        }
        if is_coarse && norm(&here.gradient) < TRUSTED * here.coarse_error() {
            return self.evaluate(here.point, false);
        }
        here.value.is_finite().then_some(here)
    }

    /// The next iterate on the way to a gradient of length `goal`, or `None` if no step gains in time.
    pub fn step(&self, here: &Iterate, goal: f64) -> Option<Iterate> {
        let direction = self.direction(here, goal);
        let (slope, steepness) = (dot(&here.gradient, &direction), norm(&here.gradient));
        let error = if here.is_coarse { here.coarse_error() } else { here.noise() };
        let is_coarse = here.is_coarse && CONTRACTION * steepness * steepness > TRUSTED * error;
        let blur = error * here.positive().sum::<f64>() + rounding(self.pattern.side, here.value.abs());
        let mut length = 1.0;
        for trial in 0..MOST_TRIALS {
            self.context.check().ok()?;
            let mut point = here.point.clone();
            add_scaled(&mut point, length, &direction);
            let next = self.evaluate(point, is_coarse && trial == 0)?;
            let rise = next.value - here.value;
            // Near the end, rounding hides the fall in value, and only the gradient can tell a good
            // step (Borsdorf and Higham).
            if rise <= SUFFICIENT * length * slope - blur || rise <= blur && norm(&next.gradient) < steepness
            {
                let change = if trial == 0 { DAMPING_CHANGE.recip() } else { DAMPING_CHANGE };
                return Some(Iterate { direction, damping: (change * here.damping).min(1.0), ..next });
            }
            // The lowest point of the parabola that fits both ends.
            length *= (0.5 * slope * length / (slope * length - rise)).clamp(0.1, 0.5);
        }
        None
    }

    fn direction(&self, here: &Iterate, goal: f64) -> Vec<f64> {
        let (values, steepness) = (&here.eigen.values, norm(&here.gradient));
        // Where the negative eigenvalues dwarf the positive ones, most of `V` is as small as their ratio.
        let ratio = (values[values.len() - 1] / here.eigen.spectral_norm()).max(f64::EPSILON);
        let ridge = here.damping * steepness.min(1.0) * ratio;
        let ridges = match self.kind {
            Kind::Held { .. } => vec![ridge; here.point.len()],
            Kind::Sprung { stiffness } => stiffness.iter().map(|stiffness| stiffness + ridge).collect(),
        };
        let jacobian = Jacobian::new(&here.eigen, self.pattern, self.is_mild(), &self.context.threads);
        let mut diagonal = jacobian.diagonal();
        add_scaled(&mut diagonal, 1.0, &ridges);

        let enough = (FORCING.min(steepness) * steepness).max(0.1 * goal);
        let divide =
            |vector: &mut [f64]| vector.iter_mut().zip(&diagonal).for_each(|(entry, size)| *entry /= size);
        let multiply = |vector: &[f64], image: &mut [f64]| {
            image.copy_from_slice(&jacobian.apply(vector));
            image.iter_mut().zip(&ridges).zip(vector).for_each(|((sum, ridge), by)| *sum += ridge * by);
        };
        let mut solver = ConjugateGradients::new(here.gradient.clone());
        for _ in 0..MOST_PRODUCTS {
            if !solver.iterate(divide, multiply, 0.0)
                || norm(&solver.residual) <= enough
                || self.context.check().is_err()
            {
                break;
            }
        }
        solver.step
    }
}
