//! One constraint `G x + h` in `K`, for a cone `K` that the interior-point method knows.

use std::sync::Arc;

use super::{Cones, FEASIBLE, packed};
use crate::linalg::eigen::{Eigen, is_positive_definite};
use crate::linalg::vector::{is_finite, max_abs, norm};
use crate::linalg::{Matrix, SparseRows, Threads};
use crate::subproblem::constraints::Constraints;

/// The rounding in a length or a pivot, as a share of its own size.
const ROUNDING: f64 = 8.0 * f64::EPSILON;
/// The share of an allowance that only the rounding of the terms could use up.
const BARE: f64 = 1e-4;

/// What a violation may be excused by. It must pass both measures, so that neither a large
/// coordinate nor a large row excuses the others.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    /// A change of the slack.
    pub of_slack: f64,
    /// A change of the point's coordinates.
    pub of_point: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Zero,
    /// No entry is negative.
    Orthant,
    /// The first entry, which is constant, is at least the length of the rest.
    Lorentz,
    /// A [`packed`] matrix of this side is positive semidefinite.
    Semidefinite(usize),
}

/// A constraint in conic form.
pub struct Cone {
    pub(crate) kind: Kind,
    /// `G`. A semidefinite cone keeps its transpose instead, with one row for each of `variables`.
    pub(crate) map: Matrix<'static>,
    /// `h`.
    pub(crate) offset: Vec<f64>,
    /// The coordinates that `G` reads, in rising order, and the largest coefficient of each.
    pub(crate) variables: Vec<usize>,
    pub(super) peaks: Vec<f64>,
    /// The largest coefficient in each row of a semidefinite block.
    row_peaks: Vec<f64>,
}

impl Cone {
    fn of_rows(kind: Kind, map: Matrix<'static>, offset: Vec<f64>) -> Self {
        let mut peaks = vec![0.0f64; map.cols()];
        for (col, value) in (0..map.rows()).flat_map(|row| map.row(row).entries()) {
            peaks[col] = peaks[col].max(value.abs());
        }
        let (variables, peaks) = peaks.into_iter().enumerate().filter(|peak| peak.1 > 0.0).unzip();
        Self { kind, map: map.compact(), offset, variables, peaks, row_peaks: Vec::new() }
    }

    pub(crate) fn zero(map: Matrix<'static>, offset: Vec<f64>) -> Self {
        Self::of_rows(Kind::Zero, map, offset)
    }

    pub(crate) fn lorentz(map: Matrix<'static>, offset: Vec<f64>) -> Self {
        Self::of_rows(Kind::Lorentz, map, offset)
    }

    /// `-1 >= 0`.
    pub(crate) fn impossible(dim: usize) -> Self {
        let mut row = SparseRows::default();
        row.end_rows(1);
        Self::of_rows(Kind::Orthant, row.finish(dim), vec![-1.0])
    }

    pub(crate) fn semidefinite(
        side: usize,
        variables: Vec<usize>,
        terms: Matrix<'static>,
        offset: Vec<f64>,
    ) -> Self {
        let peaks = (0..terms.rows()).map(|at| max_abs(terms.row(at).values)).collect();
        let mut entries = vec![0.0f64; offset.len()];
        for (place, value) in (0..terms.rows()).flat_map(|at| terms.row(at).entries()) {
            entries[place] = entries[place].max(value.abs());
        }
        let entries = packed::unpack(side, &entries);
        let row_peaks = (0..side).map(|row| max_abs(entries.col_as_slice(row))).collect();
        Self { kind: Kind::Semidefinite(side), map: terms, offset, variables, peaks, row_peaks }
    }

    /// The equalities and the inequalities of `lower <= rows * x <= upper`, with rows of unit length.
    pub(crate) fn of_limits(constraints: &Constraints, dim: usize) -> Cones {
        if constraints.impossible_row().is_some() {
            return vec![(0, Arc::new(Self::impossible(dim)))];
        }
        let Constraints { rows, lower, upper, .. } = constraints;
        let mut parts = [Kind::Zero, Kind::Orthant].map(|kind| (kind, SparseRows::default(), Vec::new()));
        for (at, (&lower, &upper)) in lower.iter().zip(upper).enumerate() {
            let (row, length) = (rows.row(at), norm(rows.row(at).values));
            let (_, map, offset) = &mut parts[usize::from(lower < upper)];
            let sides = [(1.0, lower), (-1.0, upper)].into_iter().take(1 + usize::from(lower < upper));
            for (sign, limit) in sides.filter(|side| side.1.is_finite() && length > 0.0) {
                map.push_row(row.entries().map(|(col, value)| (col, sign * value / length)));
                offset.push(-sign * limit / length);
            }
        }
        let parts = parts.into_iter().filter(|part| !part.2.is_empty());
        parts.map(|(kind, map, offset)| (0, Arc::new(Self::of_rows(kind, map.finish(dim), offset)))).collect()
    }

    /// Adds `G point` to `sum`.
    pub(super) fn add_image(&self, point: &[f64], sum: &mut [f64]) {
        if let Kind::Semidefinite(_) = self.kind {
            let factors: Vec<_> = self.variables.iter().map(|&variable| point[variable]).collect();
            self.map.add_rows(0..factors.len(), &factors, sum);
        } else {
            sum.iter_mut().enumerate().for_each(|(row, sum)| *sum += self.map.row(row).dot(point));
        }
    }

    /// Adds `G' dual` to `sum`.
    pub(crate) fn add_adjoint(&self, dual: &[f64], sum: &mut [f64]) {
        if let Kind::Semidefinite(_) = self.kind {
            for (at, &variable) in self.variables.iter().enumerate() {
                sum[variable] += self.map.row(at).dot(dual);
            }
        } else {
            self.map.add_rows(0..dual.len(), dual, sum);
        }
    }

    /// `G point + h`.
    pub(crate) fn slack(&self, point: &[f64]) -> Vec<f64> {
        let mut slack = self.offset.clone();
        self.add_image(point, &mut slack);
        slack
    }

    /// The largest coefficient, or one.
    pub(super) fn gain(&self) -> f64 {
        Some(max_abs(&self.peaks)).filter(|&gain| gain > 0.0).unwrap_or(1.0)
    }

    /// The largest term of `G point`.
    pub(super) fn size(&self, point: &[f64]) -> f64 {
        max_abs(self.variables.iter().zip(&self.peaks).map(|(&variable, peak)| peak * point[variable]))
    }

    /// The allowance of a `share` of `point`.
    pub(super) fn allowance(&self, point: &[f64], share: f64) -> Allowance {
        Allowance { of_slack: share * self.size(point), of_point: share * max_abs(point) }
    }

    /// How far the lowest eigenvalue or entry of `slack` is below zero. NaN if it is not finite.
    pub(crate) fn miss(&self, slack: &[f64], threads: &Threads) -> f64 {
        match self.kind {
            _ if !is_finite(slack) => f64::NAN,
            Kind::Zero => max_abs(slack),
            Kind::Orthant => slack.iter().fold(0.0, |most, entry| f64::max(most, -entry)),
            Kind::Lorentz => (norm(&slack[1..]) - slack[0]).max(0.0),
            Kind::Semidefinite(_) if self.holds(slack, Allowance::default(), threads) => 0.0,
            Kind::Semidefinite(side) => Eigen::new(packed::unpack(side, slack).as_ref(), threads)
                .map_or(f64::NAN, |eigen| (-eigen.values[0]).max(0.0)),
        }
    }

    /// Whether `slack` misses the cone by no more than `allowance` and its own rounding.
    pub(crate) fn holds(&self, slack: &[f64], allowance: Allowance, threads: &Threads) -> bool {
        let Allowance { of_slack, of_point } = allowance;
        match self.kind {
            _ if !(of_slack + norm(slack)).is_finite() => false,
            Kind::Zero | Kind::Orthant => self.miss(slack, threads) <= of_slack,
            // Along a ray there is no radius to measure by.
            Kind::Lorentz if slack[0] == 0.0 => self.miss(slack, threads) <= of_slack,
            Kind::Lorentz => self.miss(slack, threads) <= FEASIBLE * slack[0] + BARE * of_slack,
            Kind::Semidefinite(side) => {
                let (mut shifted, rounding) = (packed::unpack(side, slack), ROUNDING * (side as f64).sqrt());
                for (at, peak) in self.row_peaks.iter().enumerate() {
                    let own = rounding * shifted[(at, at)].abs() + f64::MIN_POSITIVE.sqrt();
                    shifted[(at, at)] += own + of_slack.min(peak * of_point);
                }
                is_positive_definite(&mut shifted, threads)
            }
        }
    }
}
