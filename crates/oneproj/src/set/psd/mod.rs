//! Symmetric matrices with limits on their eigenvalues: a floor, which is zero by default, and
//! perhaps a ceiling and a limit on the trace.
//!
//! `g(X) = floor - lambda_min(X)`, with the subgradient `-v v'` for the lowest eigenvector `v`, or
//! the distance past another limit if that is greater.
//! The oracle and the repair read the symmetric part of a point, and the projection drops the rest.

mod search;
mod spectrum;
mod square;
mod tangent;
mod tracking;

use std::f64::consts::SQRT_2;

use faer::{Mat, MatRef};

use self::search::repair_search;
pub(super) use self::search::{DEPTH, SMALL_SIDE, clears, decompose, push_orthonormal, rounding};
pub(super) use self::spectrum::Spectrum;
pub(super) use self::square::{add_gram, symmetrise};
use self::square::{for_each_pair, multiply_symmetric};
use self::tangent::Tangent;
use self::tracking::{Bulk, keep_symmetric_part};
use super::{Cut, Geometry, Projection, Set};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::eigen::Lanczos;
use crate::linalg::krylov::NegativePart;
use crate::linalg::tracker::Tracker;
use crate::linalg::vector::{is_finite, max_abs, scale};
use crate::linalg::{Direction, Matrix};

/// The positive semidefinite matrices of one size. A point is the whole matrix, row after row.
///
/// Limits on the eigenvalues and the trace may be added. If they contradict each other, the set is empty.
///
/// ```
/// use oneproj::{Context, Psd, Set};
///
/// // The eigenvalues are 3 and -1.
/// let mut matrix = [1.0, 2.0, 2.0, 1.0];
/// let mut cone = Psd::new(2)?;
/// cone.project(&mut matrix, &mut Context::new(0, 1)?)?;
/// assert!(matrix.iter().all(|entry| (entry - 1.5).abs() < 1e-12));
/// assert_eq!(cone.factor().map(|factor| factor.rows()), Some(1));
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Psd {
    side: usize,
    spectrum: Spectrum,
    /// For the oracle, at the bottom of the spectrum and at its top.
    lanczos: [Lanczos; 2],
    tracker: Tracker,
    bulk: Bulk,
    /// Whether a point has been tracked since the last projection.
    is_warm: bool,
    /// Where neither side is small, what stands in for the tracker, and whether the next projection should renew it.
    tangent: Option<Tangent>,
    wants_tangent: bool,
    krylov: NegativePart,
    /// The places of the diagonal and the subgradient on them, for a limit on the trace.
    diagonal: (Vec<u32>, Vec<f64>),
    /// The point under repair, less the floor and scaled to entries of at most one.
    single: Vec<f32>,
    factor: Option<Matrix<'static>>,
}

impl Psd {
    /// The cone of `side` x `side` matrices.
    pub fn new(side: usize) -> Result<Self> {
        ensure!((1..=u16::MAX.into()).contains(&side), "a PSD matrix must have 1 to 65535 rows, not {side}");
        Ok(Self {
            side,
            spectrum: Spectrum::CONE,
            lanczos: Default::default(),
            tracker: Tracker::new(side),
            bulk: Bulk::Between,
            is_warm: false,
            tangent: None,
            wants_tangent: false,
            krylov: repair_search(side),
            diagonal: ((0..side).map(|at| (at * (side + 1)) as u32).collect(), vec![0.0; side]),
            single: Vec::new(),
            factor: None,
        })
    }

    /// Keeps every eigenvalue at or above `floor`.
    pub fn with_floor(mut self, floor: f64) -> Result<Self> {
        (self.spectrum.floor, self.factor) = (limit("eigenvalue floor", floor)?, None);
        Ok(self)
    }

    /// Keeps every eigenvalue at or below `ceiling`.
    pub fn with_ceiling(mut self, ceiling: f64) -> Result<Self> {
        self.spectrum.ceiling = limit("eigenvalue ceiling", ceiling)?;
        Ok(self)
    }

    /// Keeps the trace at or below `trace`, in place of any earlier limit on it.
    pub fn with_max_trace(mut self, trace: f64) -> Result<Self> {
        (self.spectrum.least_sum, self.spectrum.most_sum) = (f64::NEG_INFINITY, limit("trace", trace)?);
        Ok(self)
    }

    /// Keeps the trace equal to `trace`, in place of any earlier limit on it. One gives the density matrices.
    pub fn with_exact_trace(mut self, trace: f64) -> Result<Self> {
        (self.spectrum.least_sum, self.spectrum.most_sum) = (limit("trace", trace)?, trace);
        Ok(self)
    }

    /// The `F` with `F' F + floor I` equal to the last projection, if there was one. Its rows are
    /// orthogonal and the longest come first, so its leading rows are the best factor of a lower rank.
    pub fn factor(&self) -> Option<&Matrix<'static>> {
        self.factor.as_ref()
    }

    pub(super) fn check(&self, point: &[f64]) -> Result<()> {
        let side = self.side;
        ensure!(point.len() == self.dim(), "{} values do not fill a {side} x {side} matrix", point.len());
        Ok(())
    }

    fn trace(&self, point: &[f64]) -> f64 {
        point.iter().step_by(self.side + 1).sum()
    }

    /// Notes that a projection made elsewhere left so many eigenvalues above the floor.
    pub(super) fn expect_rank(&mut self, rank: usize) {
        let values: Vec<_> =
            (0..self.side).map(|at| self.spectrum.floor + f64::from(at + rank >= self.side)).collect();
        self.resume(&values, None);
    }

    fn resume(&mut self, projected: &[f64], eigenvectors: Option<MatRef<f64>>) {
        let (bulk, ends) = self.spectrum.bulk(projected);
        self.bulk = bulk;
        self.tracker.resume(ends, eigenvectors);
    }

    /// [`Set::track`], by the smaller side of the spectrum alone.
    pub(super) fn track_side(
        &mut self,
        point: &mut [f64],
        is_noisy: bool,
        context: &mut Context,
    ) -> Result<bool> {
        self.check(point)?;
        self.is_warm = !self.tracker.is_crowded() && self.follow(point, is_noisy, context).is_some();
        Ok(self.is_warm)
    }

    pub(super) fn give_up_tracking(&mut self) {
        self.tracker.give_up();
    }

    /// Removes what a block Krylov basis finds below the floor, in single precision. That is good for three digits
    /// at a small share of a projection's cost, wherever the eigenvalues lie.
    fn cut(&mut self, point: &mut [f64], context: &mut Context) {
        let (side, floor) = (self.side, self.spectrum.floor);
        let scale = max_abs(&*point).max(floor);
        if !scale.is_normal() {
            return;
        }
        self.single.resize(point.len(), 0.0);
        let (single, inverse) = (&mut self.single[..], scale.recip());
        for_each_pair(side, |lower, upper| {
            let mean = 0.5 * point[lower] + 0.5 * point[upper];
            (point[lower], point[upper]) = (mean, mean);
            (single[lower], single[upper]) = ((inverse * mean) as f32, (inverse * mean) as f32);
        });
        for at in (0..point.len()).step_by(side + 1) {
            single[at] = (inverse * (point[at] - floor)) as f32;
        }
        let factor = self.krylov.factor(MatRef::from_column_major_slice(single, side, side), context);
        if factor.ncols() > 0 {
            let root = scale.sqrt();
            let factor = Mat::from_fn(side, factor.ncols(), |row, col| root * f64::from(factor[(row, col)]));
            add_gram(point, 1.0, factor.as_ref(), &context.threads);
        }
    }
}

fn limit(name: &str, value: f64) -> Result<f64> {
    ensure!(value >= 0.0 && value.is_finite(), "the {name} must be finite and not negative, not {value}");
    Ok(value)
}

impl Set for Psd {
    fn dim(&self) -> usize {
        self.side * self.side
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.check(point)?;
        let (side, Spectrum { floor, ceiling, least_sum, most_sum }) = (self.side, self.spectrum);
        let (trace, unit) = (self.trace(point), (side as f64).sqrt().recip());
        let multiply = |vector: &[f64], product: &mut [f64]| multiply_symmetric(point, vector, product);
        let [bottom, top] = &mut self.lanczos;
        let value = floor - bottom.lowest(side, multiply, context);
        let vector = bottom.vector();
        let mut cut = Cut::new(value, Direction::Outer { scale: -1.0, left: vector, right: vector });
        if ceiling.is_finite() {
            let negated = |vector: &[f64], product: &mut [f64]| {
                multiply(vector, product);
                scale(product, -1.0);
            };
            let value = -top.lowest(side, negated, context) - ceiling;
            let vector = top.vector();
            if value > cut.value {
                cut = Cut::new(value, Direction::Outer { scale: 1.0, left: vector, right: vector });
            }
        }
        let (above, below) = (trace - most_sum, least_sum - trace);
        if unit * above.max(below) > cut.value {
            let (indices, values) = &mut self.diagonal;
            values.fill(if above >= below { unit } else { -unit });
            cut = Cut::new(unit * above.max(below), Direction::Sparse { indices, values });
        }
        Ok(cut)
    }

    /// A symmetric point that is already feasible comes back bit for bit.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.check(point)?;
        let (side, floor) = (self.side, self.spectrum.floor);
        if self.spectrum.is_empty(side) {
            return Ok(Projection::Empty { conflict: Vec::new() });
        }
        symmetrise(point, side);
        let wants_tangent = std::mem::take(&mut self.wants_tangent);
        self.tangent = None;
        if std::mem::take(&mut self.is_warm) && self.project_tracked(point, context).is_some() {
            return Ok(Projection::Exact);
        }
        let eigen = decompose(MatRef::from_column_major_slice(point, side, side), context)?;
        let mut values = eigen.values.clone();
        self.spectrum.project(&mut values);
        self.resume(&values, Some(eigen.vectors.as_ref()));
        let target = (wants_tangent && self.tracker.is_wide()).then(|| point.to_vec());
        // Under a ceiling or a trace, the answer may be far smaller than the point.
        let noise = rounding(side, eigen.spectral_norm().min(self.spectrum.ceiling));
        let noise = noise.min(rounding(1, self.spectrum.most_sum));
        let kept = (0..side).rev().take_while(|&at| values[at] > floor + noise);
        let mut rows = Vec::with_capacity(side * kept.clone().count());
        for at in kept {
            let root = (values[at] - floor).sqrt();
            rows.extend(eigen.vectors.col_as_slice(at).iter().map(|entry| root * entry));
        }
        // A floor below the noise is still meant: it is there to lift zeros.
        let is_singular = floor > 0.0 && eigen.values[0] < 0.5 * floor;
        if is_singular || values.iter().zip(&eigen.values).any(|(new, old)| (new - old).abs() > noise) {
            point.fill(0.0);
            point.iter_mut().step_by(side + 1).for_each(|entry| *entry = floor);
            let factor = MatRef::from_column_major_slice(&rows, side, rows.len() / side);
            add_gram(point, 1.0, factor, &context.threads);
        }
        self.factor = Some(Matrix::dense_unchecked(side, rows));
        self.tangent = target.map(|target| Tangent::new(self.spectrum, (target, &eigen), (point, values)));
        Ok(Projection::Exact)
    }

    /// Follows the smaller side of the spectrum. If neither is small, a floor alone gets a rough cut, and any
    /// other limit a projection.
    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        if self.track_side(point, false, context)? {
            return Ok(());
        } else if self.spectrum.ceiling.is_infinite() && self.spectrum.most_sum.is_infinite() {
            self.cut(point, context);
        } else if is_finite(point) {
            self.project(point, context)?;
        }
        Ok(())
    }

    fn track(&mut self, point: &mut [f64], is_noisy: bool, context: &mut Context) -> Result<bool> {
        self.check(point)?;
        let is_wide = !is_noisy && (self.tangent.is_some() || self.tracker.stays_wide());
        if !is_wide && self.track_side(point, is_noisy, context)? {
            return Ok(true);
        }
        keep_symmetric_part(point, self.side, context);
        (self.is_warm, self.wants_tangent) = (false, !is_noisy && !Tracker::new(self.side).is_crowded());
        Ok(self.tangent.as_mut().and_then(|tangent| tangent.project(point, context)).is_some())
    }

    fn can_track(&self) -> bool {
        true
    }

    /// The largest of how far an eigenvalue or the trace is past its limit, and an entry from symmetry.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.check(point)?;
        let (side, Spectrum { floor, ceiling, .. }) = (self.side, self.spectrum);
        let mut symmetric = point.to_vec();
        symmetrise(&mut symmetric, side);
        let asymmetry = max_abs(point.iter().zip(&symmetric).map(|(entry, mean)| entry - mean));
        let miss = asymmetry.max(self.spectrum.shortfall(self.trace(point)).abs());
        let symmetric = MatRef::from_column_major_slice(&symmetric, side, side);
        if clears(symmetric, 1.0, floor, context)
            && (ceiling.is_infinite() || clears(symmetric, -1.0, ceiling, context))
        {
            return Ok(miss);
        }
        let values = decompose(symmetric, context)?.values;
        Ok(miss.max(floor - values[0]).max(values[side - 1] - ceiling))
    }

    fn diameter(&self) -> f64 {
        let (side, Spectrum { floor, ceiling, most_sum, .. }) = (self.side as f64, self.spectrum);
        (SQRT_2 * (most_sum - side * floor)).min(side.sqrt() * (ceiling - floor)).max(0.0)
    }

    fn projection_algorithm(&self) -> &'static str {
        "eigendecomposition"
    }

    fn is_cheap_to_project(&self) -> bool {
        self.tracker.is_crowded()
    }

    fn geometry(&mut self) -> Geometry<'_> {
        // A run must not depend on what the set was asked before.
        (self.tracker, self.is_warm) = (Tracker::new(self.side), false);
        (self.tangent, self.wants_tangent) = (None, false);
        Geometry::Oracles
    }
}
