//! Noisy problems in the unit ball whose optimum and constants are known exactly.
//!
//! Each minimises `|x - target|^2 / 2`, where the target is the optimum plus a normal of the set
//! there. So the constraint is active at the optimum, and `beta` is one.

use oneproj::{Context, CustomObjective, Matrix, Method, Polytope, Psd, Set, Settings};

/// `sigma`. No draw of the noise is longer.
pub const NOISE: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The points of five coordinates whose sum is not positive.
    HalfSpace,
    /// The points of this many coordinates that never fall.
    Chain(usize),
    /// The 5 x 5 PSD cone.
    Cone,
}

pub struct Planted {
    pub shape: Shape,
    pub optimum: Vec<f64>,
    pub target: Vec<f64>,
    /// `rho`.
    pub sharpness: f64,
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

fn with_length(length: f64, vector: Vec<f64>) -> Vec<f64> {
    let factor = length / dot(&vector, &vector).sqrt();
    vector.into_iter().map(|value| factor * value).collect()
}

/// `a a' + b b'`.
fn two_squares(a: [f64; 5], b: [f64; 5]) -> Vec<f64> {
    (0..25).map(|at| a[at / 5] * a[at % 5] + b[at / 5] * b[at % 5]).collect()
}

impl Planted {
    pub fn new(shape: Shape) -> Self {
        let (optimum, normal, sharpness) = match shape {
            Shape::HalfSpace => (vec![3.0, -1.0, 2.0, -4.0, 0.0], vec![1.0; 5], 1.0),
            // Two flat halves, in each of which the target falls.
            Shape::Chain(length) => {
                let (half, size) = (length / 2, length as f64);
                let optimum = (0..length).map(|at| if at < half { -1.0 } else { 1.0 }).collect();
                let normal = (0..length).map(|at| (half - 1) as f64 / 2.0 - (at % half) as f64).collect();
                (optimum, normal, (6.0 / (size * (size * size - 1.0))).sqrt())
            }
            // The normal's two vectors are orthogonal to the optimum's.
            Shape::Cone => {
                let optimum = two_squares([1.0, 1.0, 1.0, 1.0, 1.0], [2.0, 1.0, 0.0, -1.0, -2.0]);
                let normal = two_squares([2.0, -1.0, -2.0, -1.0, 2.0], [1.0, -2.0, 0.0, 2.0, -1.0]);
                (optimum, normal.into_iter().map(|value| -value).collect(), 5f64.sqrt().recip())
            }
        };
        let optimum = with_length(0.6, optimum);
        let target = optimum.iter().zip(with_length(0.5, normal)).map(|(a, b)| a + b).collect();
        Self { shape, optimum, target, sharpness }
    }

    pub fn set(&self) -> Box<dyn Set> {
        let dim = self.target.len();
        let rows = match self.shape {
            Shape::Cone => return Box::new(Psd::new(5).unwrap()),
            Shape::HalfSpace => Matrix::dense(1, dim, vec![1.0; dim]),
            Shape::Chain(_) => {
                let links = (1..dim).flat_map(|at| [(at - 1, at - 1, 1.0), (at - 1, at, -1.0)]);
                Matrix::from_triplets(dim - 1, dim, links.collect())
            }
        };
        let rows = rows.unwrap();
        let (lower, upper) = (vec![f64::NEG_INFINITY; rows.rows()], vec![0.0; rows.rows()]);
        Box::new(Polytope::new(rows, lower, upper).unwrap())
    }

    /// `f(point) - f*`.
    pub fn error(&self, point: &[f64]) -> f64 {
        let value = |point| dot(&minus(point, &self.target), &minus(point, &self.target)) / 2.0;
        value(point) - value(&self.optimum)
    }

    /// Writes the gradient plus uniform noise, which for the cone is a symmetric matrix.
    pub fn draw(&self, point: &[f64], gradient: &mut [f64], random: &mut Context) {
        let spread = NOISE / (point.len() as f64).sqrt();
        for at in 0..point.len() {
            let mirror = if self.shape == Shape::Cone { at % 5 * 5 + at / 5 } else { at };
            gradient[at] = match mirror < at {
                true => gradient[mirror],
                false => point[at] - self.target[at] + spread * (2.0 * random.uniform() - 1.0),
            };
        }
    }

    pub fn objective(&self) -> CustomObjective<'_> {
        CustomObjective::sampled(self.target.len(), |point, gradient, random| {
            self.draw(point, gradient, random)
        })
    }

    /// `G1`, as `method` needs it.
    pub fn gradient_bound(&self, method: Method) -> f64 {
        1.0 + dot(&self.target, &self.target).sqrt() + if method == Method::PrimalDual { 0.0 } else { NOISE }
    }

    /// One draw a step, with every constant given. Each `g` here is zero at the centre and has unit slope.
    pub fn settings(&self, method: Method, steps: u64, seed: u64) -> Settings {
        let mut settings = Settings::default();
        (settings.method, settings.steps, settings.seed) = (method, Some(steps), seed);
        (settings.radius, settings.batch, settings.threads) = (Some(1.0), Some(1), 1);
        let constants = &mut settings.constants;
        constants.gradient_bound = Some(self.gradient_bound(method));
        (constants.subgradient_bound, constants.constraint_bound) = (Some(1.0), Some(1.0));
        (constants.noise, constants.sharpness) = (Some(NOISE), Some(self.sharpness));
        constants.strong_convexity = Some(1.0);
        settings
    }
}

/// The mean error of `method` over `seeds` runs of `steps` steps.
pub fn mean_error(problem: &Planted, method: Method, steps: u64, seeds: u64) -> oneproj::Result<f64> {
    let mut total = 0.0;
    for seed in 0..seeds {
        let settings = problem.settings(method, steps, seed);
        total += problem
            .error(&oneproj::solve(&mut problem.objective(), &mut *problem.set(), &settings, &mut ())?.point);
    }
    Ok(total / seeds as f64)
}

/// The least-squares slope of `ln error` against `ln steps`.
pub fn slope(curve: &[(f64, f64)]) -> f64 {
    let centre = curve.iter().map(|point| point.0.ln()).sum::<f64>() / curve.len() as f64;
    let across: Vec<_> = curve.iter().map(|point| point.0.ln() - centre).collect();
    dot(&across, &curve.iter().map(|point| point.1.ln()).collect::<Vec<_>>()) / dot(&across, &across)
}
