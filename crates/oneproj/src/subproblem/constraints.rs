//! The rows and limits of a polytope, and what it means for a point to keep them.

use crate::linalg::Matrix;
use crate::linalg::vector::{max_abs, norm};

/// The promise: no half-space is further from the answer than this share of its largest coordinate.
const FEASIBLE: f64 = 1e-9;
/// A projection this much smaller than the point that it came from is the origin, blurred by rounding.
const NEGLIGIBLE: f64 = 1e-11;

/// `lower <= rows * x <= upper`.
pub struct Constraints<'a> {
    pub rows: Matrix<'a>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// One over each row's Euclidean norm, and zero for a zero row.
    pub inverse_norms: Vec<f64>,
}

/// `1 / length`, and zero for zero.
pub fn inverse(length: f64) -> f64 {
    if length > 0.0 { length.recip() } else { 0.0 }
}

/// `value` brought into `[lower, upper]`, by two selects and no branch.
#[inline(always)]
pub fn clamp(value: f64, lower: f64, upper: f64) -> f64 {
    let value = if value > upper { upper } else { value };
    if value < lower { lower } else { value }
}

impl<'a> Constraints<'a> {
    pub fn new(rows: Matrix<'a>, lower: Vec<f64>, upper: Vec<f64>) -> Self {
        let inverse_norms = (0..rows.rows()).map(|row| inverse(norm(rows.row(row).values))).collect();
        Self { rows, lower, upper, inverse_norms }
    }

    pub fn len(&self) -> usize {
        self.rows.rows()
    }

    /// Whether `row` forbids any point.
    pub fn restricts(&self, row: usize) -> bool {
        self.inverse_norms[row] > 0.0 && (self.lower[row].is_finite() || self.upper[row].is_finite())
    }

    /// A row that no point can keep, even by itself.
    pub fn impossible_row(&self) -> Option<usize> {
        (0..self.len()).find(|&row| {
            let (lower, upper) = (self.lower[row], self.upper[row]);
            let is_empty = lower > upper || lower == f64::INFINITY || upper == f64::NEG_INFINITY;
            is_empty || (self.inverse_norms[row] == 0.0 && !self.admits_zero(row))
        })
    }

    fn admits_zero(&self, row: usize) -> bool {
        self.lower[row] <= 0.0 && 0.0 <= self.upper[row]
    }

    /// How far `row` lies above its upper limit (positive) or below its lower one (negative).
    #[inline]
    pub fn excess(&self, row: usize, point: &[f64]) -> f64 {
        let value = self.rows.row(row).dot(point);
        value - clamp(value, self.lower[row], self.upper[row])
    }

    /// The limit that a multiplier of this sign presses on.
    #[inline]
    pub fn limit(&self, row: usize, sign: f64) -> f64 {
        if sign > 0.0 { self.upper[row] } else { self.lower[row] }
    }

    /// The largest distance from `point` to a row's half-space.
    pub fn violation(&self, point: &[f64]) -> f64 {
        max_abs((0..self.len()).map(|row| self.excess(row, point) * self.inverse_norms[row]))
    }

    /// The largest coordinate of `point` among those that the rows span.
    pub fn scale(&self, point: &[f64]) -> f64 {
        max_abs(&point[..self.rows.cols()])
    }

    /// [`scale`](Self::scale), with each coordinate measured in its own unit.
    pub fn scale_in(&self, scales: &[f64], point: &[f64]) -> f64 {
        max_abs(point[..self.rows.cols()].iter().zip(scales).map(|(value, scale)| value * scale))
    }

    /// One over the norm of each row, with each coordinate measured in its own unit.
    pub fn inverse_norms_in(&self, scales: &[f64]) -> Vec<f64> {
        let units: Vec<f64> = scales.iter().map(|scale| scale.recip()).collect();
        (0..self.len()).map(|row| inverse(self.rows.row(row).scaled_norm(&units))).collect()
    }

    /// Removes the rounding that a user would notice from a projected `point`, and says whether it
    /// is then feasible. `reach` is the size, in `scales`, of the numbers that it was computed from.
    pub fn finish(&self, point: &mut [f64], scales: &[f64], reach: f64) -> bool {
        if !point.iter().all(|value| value.is_finite()) {
            return false;
        }
        if self.scale_in(scales, point) <= NEGLIGIBLE * reach
            && (0..self.len()).all(|row| self.admits_zero(row))
        {
            point[..self.rows.cols()].fill(0.0);
        }
        let scale = self.scale(point);
        // A bound on one coordinate can hold exactly, so that `w >= 0` never shows -1e-17.
        for row in 0..self.len() {
            let mut nonzeros = self.rows.row(row).entries().filter(|entry| entry.1 != 0.0);
            if let (Some((col, value)), None) = (nonzeros.next(), nonzeros.next()) {
                let excess = self.excess(row, point);
                if excess != 0.0 && (excess / value).abs() <= FEASIBLE * scale.max(reach / scales[col]) {
                    point[col] = self.limit(row, excess) / value + 0.0;
                }
            }
        }
        self.violation(point) <= FEASIBLE * self.scale(point)
    }
}
