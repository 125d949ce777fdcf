//! Hildreth's sweeps, for a diagonal metric.
//!
//! In coordinates where the metric is Euclidean and the rows `a` are unit vectors, each row in turn
//! takes the half-space step that also lets its multiplier `y` shrink back to zero:
//!
//! ```text
//! t = y + <a, u>,    y' = t - clamp(t, lower, upper),    u' = u - (y' - y) a
//! ```
//!
//! This is coordinate ascent on the dual of the projection. Lengthening `a` over-relaxes it for
//! free. Sweeps visit a working set, which one scan of all the rows renews.

use super::constraints::{Constraints, clamp};
use crate::linalg::{Matrix, Metric, SparseRows};
use crate::set::Support;

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().map_or(default, |v| v.parse().unwrap())
}

/// A row's normal, in the form that is quickest for its length.
trait Normal: Copy {
    fn dot(self, long: &Matrix, point: &[f64]) -> f64;
    fn add_to(self, long: &Matrix, factor: f64, point: &mut [f64]);
}

/// At most two entries, as bounds and order constraints have.
#[derive(Clone, Copy, Default)]
struct Pair {
    cols: [u32; 2],
    values: [f64; 2],
}

/// A row of [`Sweeps::long`].
#[derive(Clone, Copy)]
struct Long(usize);

impl Normal for Pair {
    #[inline(always)]
    fn dot(self, _: &Matrix, point: &[f64]) -> f64 {
        self.values[0] * point[self.cols[0] as usize] + self.values[1] * point[self.cols[1] as usize]
    }

    #[inline(always)]
    fn add_to(self, _: &Matrix, factor: f64, point: &mut [f64]) {
        point[self.cols[0] as usize] += factor * self.values[0];
        point[self.cols[1] as usize] += factor * self.values[1];
    }
}

impl Normal for Long {
    #[inline(always)]
    fn dot(self, long: &Matrix, point: &[f64]) -> f64 {
        long.row(self.0).dot(point)
    }

    #[inline(always)]
    fn add_to(self, long: &Matrix, factor: f64, point: &mut [f64]) {
        long.row(self.0).add_to(factor, point);
    }
}

#[derive(Clone, Copy)]
struct Slab<N> {
    normal: N,
    lower: f64,
    upper: f64,
    multiplier: f64,
}

/// Rows of one form. The working set comes first, and only its multipliers can be nonzero.
struct Slabs<N> {
    slabs: Vec<Slab<N>>,
    /// The row that each slab stands for, and the factor that scaled it.
    sources: Vec<(usize, f64)>,
    working: usize,
}

impl<N: Normal> Slabs<N> {
    fn new() -> Self {
        Self { slabs: Vec::new(), sources: Vec::new(), working: 0 }
    }

    fn push(&mut self, normal: N, constraints: &Constraints, row: usize, factor: f64, multiplier: f64) {
        let (lower, upper) = (factor * constraints.lower[row], factor * constraints.upper[row]);
        self.slabs.push(Slab { normal, lower, upper, multiplier: multiplier / factor });
        self.sources.push((row, factor));
        if multiplier != 0.0 {
            self.admit(self.slabs.len() - 1);
        }
    }

    fn admit(&mut self, at: usize) {
        self.slabs.swap(at, self.working);
        self.sources.swap(at, self.working);
        self.working += 1;
    }

    /// Keeps the rows that hold a multiplier, and admits those within `margin` of being violated.
    fn renew(&mut self, long: &Matrix, point: &[f64], margin: f64) {
        self.working = 0;
        for at in 0..self.slabs.len() {
            let slab = &self.slabs[at];
            let value = slab.normal.dot(long, point);
            if (slab.multiplier != 0.0) | (value + margin > slab.upper) | (value - margin < slab.lower) {
                self.admit(at);
            }
        }
    }

    /// Returns the largest change of a multiplier.
    fn sweep(&mut self, long: &Matrix, point: &mut [f64]) -> f64 {
        let mut largest = 0.0;
        for slab in &mut self.slabs[..self.working] {
            let pressed = slab.multiplier + slab.normal.dot(long, point);
            let multiplier = pressed - clamp(pressed, slab.lower, slab.upper);
            let release = slab.multiplier - multiplier;
            slab.normal.add_to(long, release, point);
            slab.multiplier = multiplier;
            largest = if release.abs() > largest { release.abs() } else { largest };
        }
        largest
    }

    fn add_normals(&self, long: &Matrix, factor: f64, sum: &mut [f64]) {
        self.slabs[..self.working]
            .iter()
            .for_each(|slab| slab.normal.add_to(long, factor * slab.multiplier, sum));
    }

    fn add_support(&self, long: &Matrix, point: &[f64], support: &mut Support) {
        for slab in &self.slabs[..self.working] {
            let value = slab.normal.dot(long, point);
            let limit = if slab.multiplier > 0.0 {
                slab.upper
            } else if slab.multiplier < 0.0 {
                slab.lower
            } else {
                value
            };
            support.add(slab.multiplier * (limit - value));
        }
    }

    fn write_multipliers(&self, multipliers: &mut [f64]) {
        let working = self.slabs[..self.working].iter().zip(&self.sources);
        working.for_each(|(slab, &(row, factor))| multipliers[row] = factor * slab.multiplier);
    }
}

/// The rows of a polytope, scaled for one diagonal metric, with their multipliers.
pub struct Sweeps {
    pairs: Slabs<Pair>,
    others: Slabs<Long>,
    long: Matrix<'static>,
    /// The point being repaired, in the metric's coordinates.
    point: Vec<f64>,
}

impl Sweeps {
    pub fn new(constraints: &Constraints, metric: &Metric, multipliers: &[f64]) -> Self {
        let (mut pairs, mut others, mut long) = (Slabs::new(), Slabs::new(), SparseRows::default());
        let units: Vec<f64> = metric.scales.iter().map(|scale| scale.recip()).collect();
        let length = knob("OMEGA", 1.5).sqrt();
        for row in (0..constraints.len()).filter(|&row| constraints.restricts(row)) {
            let entries = constraints.rows.row(row);
            let factor = length / entries.scaled_norm(&units);
            let scaled = entries
                .entries()
                .filter(|entry| entry.1 != 0.0)
                .map(|(col, value)| (col, factor * value * units[col]));
            if scaled.clone().nth(2).is_none() {
                let mut pair = Pair::default();
                scaled
                    .enumerate()
                    .for_each(|(at, (col, value))| (pair.cols[at], pair.values[at]) = (col as u32, value));
                pairs.push(pair, constraints, row, factor, multipliers[row]);
            } else {
                long.push_row(scaled);
                others.push(Long(others.slabs.len()), constraints, row, factor, multipliers[row]);
            }
        }
        Self { pairs, others, long: long.finish(units.len()).compact(), point: vec![0.0; units.len()] }
    }

    /// Takes the gradient step from `point`, and applies the multipliers that the last step left.
    pub fn begin(&mut self, metric: &Metric, point: &[f64], gradient: &[f64]) {
        for (((out, value), slope), scale) in
            self.point.iter_mut().zip(point).zip(gradient).zip(&metric.scales)
        {
            *out = value * scale - slope / scale;
        }
        self.pairs.add_normals(&self.long, -1.0, &mut self.point);
        self.others.add_normals(&self.long, -1.0, &mut self.point);
    }

    /// Sets the multipliers to zero.
    pub fn forget(&mut self) {
        self.pairs.slabs[..self.pairs.working].iter_mut().for_each(|slab| slab.multiplier = 0.0);
        self.others.slabs[..self.others.working].iter_mut().for_each(|slab| slab.multiplier = 0.0);
    }

    /// Scans every row, and chooses the working set.
    pub fn renew(&mut self, margin: f64) {
        self.pairs.renew(&self.long, &self.point, margin);
        self.others.renew(&self.long, &self.point, margin);
    }

    /// One sweep of the working set. Returns the longest step that a row took.
    pub fn sweep(&mut self) -> f64 {
        self.pairs.sweep(&self.long, &mut self.point).max(self.others.sweep(&self.long, &mut self.point))
    }

    /// The multiplications of one sweep.
    pub fn sweep_cost(&self) -> f64 {
        let length = self.long.stored() as f64 / self.long.rows().max(1) as f64;
        4.0 * self.pairs.working as f64 + 2.0 * length * self.others.working as f64
    }

    pub fn end(&self, metric: &Metric, point: &mut [f64]) {
        point
            .iter_mut()
            .zip(&self.point)
            .zip(&metric.scales)
            .for_each(|((out, value), scale)| *out = value / scale);
    }

    pub fn support(&mut self, metric: &Metric, point: &[f64], normal: &mut [f64]) -> Support {
        normal.fill(0.0);
        self.pairs.add_normals(&self.long, 1.0, normal);
        self.others.add_normals(&self.long, 1.0, normal);
        for (((scaled, value), normal), scale) in
            self.point.iter_mut().zip(point).zip(normal).zip(&metric.scales)
        {
            *scaled = value * scale;
            *normal *= scale;
        }
        let mut support = Support::default();
        self.pairs.add_support(&self.long, &self.point, &mut support);
        self.others.add_support(&self.long, &self.point, &mut support);
        support
    }

    pub fn write_multipliers(&self, multipliers: &mut [f64]) {
        multipliers.fill(0.0);
        self.pairs.write_multipliers(multipliers);
        self.others.write_multipliers(multipliers);
    }
}
