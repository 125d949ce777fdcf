//! An objective made of the caller's closures.

use super::Objective;
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::Direction;
use crate::linalg::vector::add_scaled;

type Draw<'a> = Box<dyn FnMut(&[f64], &mut [f64], &mut Context) + 'a>;
type Value<'a> = Box<dyn FnMut(&[f64]) -> f64 + 'a>;

/// A convex function, known through a closure that writes its gradient.
///
/// For sparse or rank-one gradients, whole batches, or an oracle that can fail, implement
/// [`Objective`] instead.
///
/// ```
/// use oneproj::{CustomObjective, Method, Psd, Settings, solve};
///
/// // The PSD matrix nearest to diag(1, -1), which is seen only through noise.
/// let mut objective = CustomObjective::sampled(4, |point, gradient, random| {
///     for (at, target) in [1.0, 0.0, 0.0, -1.0].into_iter().enumerate() {
///         gradient[at] = point[at] - (target + 0.1 * random.normal());
///     }
/// })
/// .with_strong_convexity(1.0)?;
///
/// let mut settings = Settings::default();
/// settings.method = Method::Smoothed;
/// let solution = solve(&mut objective, &mut Psd::new(2)?, &settings, &mut ())?;
/// assert_eq!(solution.report.projections, 1);
/// assert!((solution.point[0] - 1.0).abs() < 0.01 && solution.point[3] < 0.01);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct CustomObjective<'a> {
    draw: Draw<'a>,
    is_exact: bool,
    value: Option<Value<'a>>,
    strong_convexity: f64,
    sample: Vec<f64>,
    mean: Vec<f64>,
}

impl<'a> CustomObjective<'a> {
    /// `draw(point, gradient, random)` writes an unbiased estimate of a subgradient over zeros.
    /// If it takes its randomness from `random`, the seed repeats the run.
    pub fn sampled(dim: usize, draw: impl FnMut(&[f64], &mut [f64], &mut Context) + 'a) -> Self {
        let (sample, mean) = (vec![0.0; dim], vec![0.0; dim]);
        Self { draw: Box::new(draw), is_exact: false, value: None, strong_convexity: 0.0, sample, mean }
    }

    /// `write(point, gradient)` writes a true subgradient over zeros. With no noise, `block` and
    /// `projected` can use momentum, and can tell when they have converged.
    pub fn exact(dim: usize, mut write: impl FnMut(&[f64], &mut [f64]) + 'a) -> Self {
        Self { is_exact: true, ..Self::sampled(dim, move |point, gradient, _| write(point, gradient)) }
    }

    /// Adds the function's value, which the report then gives and the gap is relative to.
    pub fn with_value(mut self, value: impl FnMut(&[f64]) -> f64 + 'a) -> Self {
        self.value = Some(Box::new(value));
        self
    }

    /// Vouches for a modulus of strong convexity.
    pub fn with_strong_convexity(mut self, modulus: f64) -> Result<Self> {
        ensure!(
            modulus >= 0.0 && modulus.is_finite(),
            "strong convexity must be finite and not negative, not {modulus}"
        );
        self.strong_convexity = modulus;
        Ok(self)
    }
}

impl Objective for CustomObjective<'_> {
    fn dim(&self) -> usize {
        self.mean.len()
    }

    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>> {
        check_length("objective", self.dim(), point)?;
        let draws = if self.is_exact { 1 } else { batch };
        self.mean.fill(0.0);
        for _ in 0..draws {
            self.sample.fill(0.0);
            (self.draw)(point, &mut self.sample, context);
            add_scaled(&mut self.mean, 1.0 / draws as f64, &self.sample);
        }
        Ok(Direction::Dense(&self.mean))
    }

    fn exact_batch(&self) -> Option<usize> {
        self.is_exact.then_some(1)
    }

    fn value(&mut self, point: &[f64], _: &mut Context) -> Result<Option<f64>> {
        check_length("objective", self.dim(), point)?;
        Ok(self.value.as_mut().map(|value| value(point)))
    }

    fn strong_convexity(&self) -> f64 {
        self.strong_convexity
    }
}
