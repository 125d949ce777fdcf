//! Hildreth's sweeps, for a diagonal preconditioner.
//!
//! In coordinates where the preconditioner is Euclidean and the rows `a` are unit vectors, each row in turn
//! takes the half-space step that also lets its multiplier `y` shrink back to zero:
//!
//! ```text
//! t = y + <a, u>,    y' = t - clamp(t, lower, upper),    u' = u - (y' - y) a
//! ```
//!
//! A soft row then clips `y'` to its cap. This is coordinate ascent on the dual of the projection. Lengthening `a` over-relaxes it for
//! free. Sweeps visit a working set, which one scan of all the rows renews.

use super::constraints::{Constraints, Step, Support, clamp};
use super::rounding;
use crate::context::{Context, Stopped};
use crate::linalg::{Matrix, Preconditioner, SparseRows};

/// How far past its half-space a row steps. More gains on long chains, but upsets the steps' momentum.
const RELAXATION: f64 = 1.3;
/// The step of a row, as a share of the point's scale, at which the sweeps have converged.
pub const SETTLED: f64 = 2e-11;
/// The share of that scale by which such steps may add up along a chain.
const DRIFT: f64 = 1e-6;
/// A projection scans all rows after every so many pairs of sweeps.
const PAIRS_PER_SCAN: usize = 4;
/// It gives up when its steps have not halved in this many scans.
const PATIENCE: usize = 50;
/// What two scans leave of the steps, at most, unless the sweeps are slow.
const BRISK: f64 = 0.1;
/// On chains it gives up after this many in all: about a third of an interior point's cost there.
const SCANS_OF_CHAINS: usize = 20;

/// A row's normal, in the form that is quickest for its length.
trait Normal: Copy {
    fn dot(self, long: &Matrix, point: &[f64]) -> f64;
    fn add_to(self, long: &Matrix, factor: f64, point: &mut [f64]);
    fn cap(self) -> f64;
}

/// At most two entries, as bounds and order constraints have.
#[derive(Clone, Copy, Default)]
struct Pair {
    cols: [u32; 2],
    values: [f64; 2],
}

/// A row of [`Sweeps::long`], and its cap.
#[derive(Clone, Copy)]
struct Long(usize, f64);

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

    #[inline(always)]
    fn cap(self) -> f64 {
        f64::INFINITY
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

    #[inline(always)]
    fn cap(self) -> f64 {
        self.1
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
    /// The working multipliers before the last pair of sweeps.
    earlier: Vec<f64>,
}

impl<N: Normal> Slabs<N> {
    fn new() -> Self {
        Self { slabs: Vec::new(), sources: Vec::new(), working: 0, earlier: Vec::new() }
    }

    fn push(&mut self, normal: N, constraints: &Constraints, row: usize, factor: f64, multiplier: f64) {
        let (lower, upper) = (factor * constraints.limit(row, -1.0), factor * constraints.limit(row, 1.0));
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

    /// Admits the violated rows to the working set, and returns the largest violation.
    fn admit_violated(&mut self, long: &Matrix, point: &[f64]) -> f64 {
        let mut largest = 0f64;
        for at in self.working..self.slabs.len() {
            let slab = &self.slabs[at];
            let value = slab.normal.dot(long, point);
            if (value > slab.upper) | (value < slab.lower) {
                largest = largest.max(value - slab.upper).max(slab.lower - value);
                self.admit(at);
            }
        }
        largest
    }

    /// Dismisses the rows that hold no multiplier.
    fn dismiss_idle(&mut self) {
        for at in 0..std::mem::take(&mut self.working) {
            if self.slabs[at].multiplier != 0.0 {
                self.admit(at);
            }
        }
    }

    /// Returns the largest change of a multiplier.
    fn sweep(&mut self, long: &Matrix, point: &mut [f64], backwards: bool) -> f64 {
        let step = |largest: f64, slab: &mut Slab<N>| {
            let pressed = slab.multiplier + slab.normal.dot(long, point);
            let cap = slab.normal.cap();
            let multiplier = clamp(pressed - clamp(pressed, slab.lower, slab.upper), -cap, cap);
            let release = slab.multiplier - multiplier;
            slab.normal.add_to(long, release, point);
            slab.multiplier = multiplier;
            if release.abs() > largest { release.abs() } else { largest }
        };
        let working = self.slabs[..self.working].iter_mut();
        if backwards { working.rfold(0.0, step) } else { working.fold(0.0, step) }
    }

    fn extrapolate(&mut self, momentum: f64) {
        self.earlier.resize(self.working, 0.0);
        for (slab, earlier) in self.slabs.iter_mut().zip(&mut self.earlier) {
            slab.multiplier += momentum * (slab.multiplier - std::mem::replace(earlier, slab.multiplier));
        }
    }

    fn add_normals(&self, long: &Matrix, factor: f64, sum: &mut [f64]) {
        self.slabs[..self.working]
            .iter()
            .for_each(|slab| slab.normal.add_to(long, factor * slab.multiplier, sum));
    }

    fn add_support(&self, long: &Matrix, point: &[f64], support: &mut Support) {
        for slab in self.slabs[..self.working].iter().filter(|slab| slab.normal.cap() == f64::INFINITY) {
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

/// The rows of a polytope, scaled for one diagonal preconditioner, with their multipliers.
pub struct Sweeps {
    pairs: Slabs<Pair>,
    others: Slabs<Long>,
    long: Matrix<'static>,
    /// The point being repaired, in the preconditioner's coordinates.
    point: Vec<f64>,
    /// The point before the last pair of sweeps, and where momentum had carried it.
    earlier: Vec<f64>,
    ahead: Vec<f64>,
    /// The pairs of sweeps since momentum last restarted.
    streak: f64,
}

impl Sweeps {
    pub fn new(constraints: &Constraints, preconditioner: &Preconditioner, multipliers: &[f64]) -> Self {
        let (mut pairs, mut others, mut long) = (Slabs::new(), Slabs::new(), SparseRows::default());
        let units: Vec<f64> = preconditioner.scales.iter().map(|scale| scale.recip()).collect();
        let length = RELAXATION.sqrt();
        for row in (0..constraints.len()).filter(|&row| constraints.restricts(row)) {
            let entries = constraints.rows.row(row);
            let factor = length / entries.scaled_norm(&units);
            let scaled = entries.nonzeros().map(|(col, value)| (col, factor * value * units[col]));
            if scaled.clone().nth(2).is_none() && constraints.cap(row) == f64::INFINITY {
                let mut pair = Pair::default();
                scaled
                    .enumerate()
                    .for_each(|(at, (col, value))| (pair.cols[at], pair.values[at]) = (col as u32, value));
                pairs.push(pair, constraints, row, factor, multipliers[row]);
            } else {
                long.push_row(scaled);
                others.push(
                    Long(others.slabs.len(), constraints.cap(row) / factor),
                    constraints,
                    row,
                    factor,
                    multipliers[row],
                );
            }
        }
        let zeros = || vec![0.0; units.len()];
        Self {
            pairs,
            others,
            long: long.finish(units.len()).compact(),
            point: zeros(),
            earlier: zeros(),
            ahead: zeros(),
            streak: 0.0,
        }
    }

    /// Takes the gradient step from `point`, and applies the multipliers that the last step left.
    pub fn begin(&mut self, preconditioner: &Preconditioner, point: &[f64], gradient: &[f64]) {
        for (((out, value), slope), scale) in
            self.point.iter_mut().zip(point).zip(gradient).zip(&preconditioner.scales)
        {
            *out = value * scale - slope / scale;
        }
        self.streak = 0.0;
        self.pairs.add_normals(&self.long, -1.0, &mut self.point);
        self.others.add_normals(&self.long, -1.0, &mut self.point);
    }

    /// Sets the multipliers to zero.
    pub fn forget(&mut self) {
        self.pairs.slabs[..self.pairs.working].iter_mut().for_each(|slab| slab.multiplier = 0.0);
        self.others.slabs[..self.others.working].iter_mut().for_each(|slab| slab.multiplier = 0.0);
    }

    /// Scans the rows outside the working set, and admits the violated ones. Returns the largest violation among them.
    pub fn admit(&mut self) -> f64 {
        self.pairs
            .admit_violated(&self.long, &self.point)
            .max(self.others.admit_violated(&self.long, &self.point))
    }

    /// Renews the working set, and makes `count` pairs of sweeps. Returns the longest step of the last,
    /// and the multiplications of all.
    pub fn repair(&mut self, count: usize, with_momentum: bool) -> (f64, f64) {
        self.sweep(false);
        self.pairs.dismiss_idle();
        self.others.dismiss_idle();
        self.streak = 0.0;
        self.admit();
        let longest = if with_momentum {
            self.sweep_with_momentum(count)
        } else {
            (1..2 * count).fold(0.0, |_, _| self.sweep(false))
        };
        let length = self.long.stored() as f64 / self.long.rows().max(1) as f64;
        let cost = 6.0 * self.pairs.working as f64 + (12.0 + 2.0 * length) * self.others.working as f64;
        (longest, (2 * count + 2) as f64 * cost)
    }

    /// Sweeps until no row moves and `point`, which it writes, is feasible. Returns false if it stops
    /// gaining first. If the rows form chains, `width` is that of their band.
    pub fn project(
        &mut self,
        step: &mut Step,
        point: &mut [f64],
        width: Option<usize>,
        context: &Context,
    ) -> Result<bool, Stopped> {
        let (constraints, scales, reach) = (step.constraints, &step.preconditioner.scales, step.reach());
        // A slight miss of every k-th difference adds up k times over, to a point that is far off.
        let leverage = width.map_or(1.0, |width| (point.len() as f64).powi(width as i32 - 1));
        let (mut best, mut waited, mut settled) = (f64::INFINITY, 0, SETTLED.min(DRIFT / leverage));
        for _ in 0..width.map_or(usize::MAX, |_| SCANS_OF_CHAINS) {
            context.check()?;
            self.admit();
            let longest = self.sweep_with_momentum(PAIRS_PER_SCAN);
            self.end(step.preconditioner, point);
            let slight = (settled * constraints.scale_in(scales, point)).max(rounding::NOISE * reach);
            if longest <= slight && self.admit() <= slight {
                self.write_multipliers(step.multipliers);
                if rounding::make_feasible(constraints, step.multipliers, scales, reach, point) {
                    return Ok(true);
                }
                settled /= 4.0;
            }
            (best, waited) = if longest < 0.5 * best { (longest, 0) } else { (best, waited + 1) };
            if waited > PATIENCE {
                break;
            }
        }
        Ok(false)
    }

    /// Makes a few sweeps, and says whether they gain so little that a projection would take many hundreds.
    pub fn are_slow(&mut self) -> bool {
        let [first, _, last] = [(); 3].map(|()| {
            self.admit();
            self.sweep_with_momentum(PAIRS_PER_SCAN)
        });
        last > BRISK * first
    }

    /// About the multiplications that a [projection](Self::project) makes before it gives up.
    pub fn least_work(constraints: &Constraints) -> f64 {
        (4 * PATIENCE * PAIRS_PER_SCAN * constraints.rows.stored()) as f64
    }

    /// One sweep of the working set. Returns the longest step that a row took.
    fn sweep(&mut self, backwards: bool) -> f64 {
        let Self { pairs, others, long, point, .. } = self;
        match backwards {
            false => pairs.sweep(long, point, false).max(others.sweep(long, point, false)),
            true => others.sweep(long, point, true).max(pairs.sweep(long, point, true)),
        }
    }

    /// Sweeps there and back `count` times. Such a pair is a symmetric step on the dual, so it can take
    /// Nesterov's momentum: a chain of `k` tight rows then settles in about `k` sweeps, not `k^2`.
    /// Returns the longest step of the last pair.
    pub fn sweep_with_momentum(&mut self, count: usize) -> f64 {
        let mut longest = 0.0;
        for _ in 0..count {
            let momentum = (self.streak - 1.0).max(0.0) / (self.streak + 2.0);
            self.pairs.extrapolate(momentum);
            self.others.extrapolate(momentum);
            for ((value, earlier), ahead) in self.point.iter_mut().zip(&mut self.earlier).zip(&mut self.ahead)
            {
                *value += momentum * (*value - std::mem::replace(earlier, *value));
                *ahead = *value;
            }
            longest = self.sweep(false).max(self.sweep(true));
            let moves = self.point.iter().zip(&self.earlier).zip(&self.ahead);
            let agreement: f64 =
                moves.map(|((value, earlier), ahead)| (value - ahead) * (value - earlier)).sum();
            self.streak = if agreement < 0.0 { 0.0 } else { self.streak + 1.0 };
        }
        longest
    }

    pub fn end(&self, preconditioner: &Preconditioner, point: &mut [f64]) {
        point
            .iter_mut()
            .zip(&self.point)
            .zip(&preconditioner.scales)
            .for_each(|((out, value), scale)| *out = value / scale);
    }

    pub fn support(&mut self, preconditioner: &Preconditioner, point: &[f64], normal: &mut [f64]) -> Support {
        normal.fill(0.0);
        self.pairs.add_normals(&self.long, 1.0, normal);
        self.others.add_normals(&self.long, 1.0, normal);
        for (((scaled, value), normal), scale) in
            self.point.iter_mut().zip(point).zip(normal).zip(&preconditioner.scales)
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
