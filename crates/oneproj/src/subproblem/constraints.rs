//! The rows and limits of a polytope, and the subproblem of one step on it.

use std::ops::Range;

use crate::linalg::vector::{max_abs, norm};
use crate::linalg::{Matrix, Preconditioner, SHORT_ROW, SparseRows};

/// The most sweeps that tighten a box. Two suffice for a chain whose rows are in order.
const MOST_TIGHTENINGS: usize = 20;

/// `lower <= rows * x <= upper`.
///
/// The last rows may be *soft*. Such a row has no limits, but adds `cap |<a, x>|` to the objective: it is an equality
/// whose multiplier is clipped to plus or minus `cap`.
pub struct Constraints<'a> {
    pub rows: Matrix<'a>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// One over each row's Euclidean norm, and zero for a zero row.
    pub inverse_norms: Vec<f64>,
    /// One for each soft row.
    pub caps: Vec<f64>,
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
        Self { rows, lower, upper, inverse_norms, caps: Vec::new() }
    }

    /// The same constraints, and then a soft row for each coordinate that has an `l1` term.
    pub fn with_l1(&self, l1: &[f64]) -> Constraints<'_> {
        let (mut all, mut soft) = (self.view(), SparseRows::default());
        for (col, &cap) in l1.iter().enumerate().filter(|entry| *entry.1 > 0.0) {
            soft.push_row([(col, 1.0)].into_iter());
            all.caps.push(cap);
        }
        if !all.caps.is_empty() {
            all.rows = self.rows.compressed(self.rows.cols().max(l1.len()));
            all.rows.append(&soft.finish(l1.len()));
            all.lower.resize(all.rows.rows(), f64::NEG_INFINITY);
            all.upper.resize(all.rows.rows(), f64::INFINITY);
            all.inverse_norms.resize(all.rows.rows(), 1.0);
        }
        all
    }

    /// The same constraints, whose soft rows count for nothing.
    pub fn hard(&self) -> Constraints<'_> {
        Constraints { caps: Vec::new(), ..self.view() }
    }

    /// The same limits on other `rows`.
    pub fn on(&self, rows: Matrix<'static>) -> Constraints<'static> {
        Constraints {
            caps: self.caps.clone(),
            ..Constraints::new(rows, self.lower.clone(), self.upper.clone())
        }
    }

    /// The same constraints, with their rows borrowed.
    pub fn view(&self) -> Constraints<'_> {
        let Self { rows, lower, upper, inverse_norms, caps } = self;
        Constraints {
            rows: rows.view(),
            lower: lower.clone(),
            upper: upper.clone(),
            inverse_norms: inverse_norms.clone(),
            caps: caps.clone(),
        }
    }

    pub fn is_equality(&self, row: usize) -> bool {
        self.lower[row] == self.upper[row]
    }

    pub fn len(&self) -> usize {
        self.rows.rows()
    }

    pub fn soft(&self) -> Range<usize> {
        self.len() - self.caps.len()..self.len()
    }

    /// The most that the multiplier of `row` can be.
    #[inline]
    pub fn cap(&self, row: usize) -> f64 {
        row.checked_sub(self.soft().start).map_or(f64::INFINITY, |at| self.caps[at])
    }

    /// Whether `row` forbids any point, or is soft.
    pub fn restricts(&self, row: usize) -> bool {
        self.inverse_norms[row] > 0.0
            && (self.limit(row, -1.0).is_finite() || self.limit(row, 1.0).is_finite())
    }

    /// A row that no point can keep, even by itself.
    pub fn impossible_row(&self) -> Option<usize> {
        (0..self.len()).find(|&row| {
            let (lower, upper) = (self.lower[row], self.upper[row]);
            let is_empty = lower > upper || lower == f64::INFINITY || upper == f64::NEG_INFINITY;
            is_empty || (self.inverse_norms[row] == 0.0 && !self.admits_zero(row))
        })
    }

    pub fn admits_zero(&self, row: usize) -> bool {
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
        match sign > 0.0 {
            _ if row >= self.soft().start => 0.0,
            true => self.upper[row],
            false => self.lower[row],
        }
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

    /// The sum of the magnitudes that make up `row` at `point`: what its violation is measured against.
    pub fn terms(&self, row: usize, point: &[f64]) -> f64 {
        self.rows.row(row).entries().map(|(col, value)| (value * point[col]).abs()).sum()
    }

    /// Moves the limits of the inequalities out by a little more than the rounding of their rows at `point`.
    pub fn loosen(&mut self, point: &[f64]) {
        for row in 0..self.len() {
            let room = if self.is_equality(row) { 0.0 } else { 4.0 * f64::EPSILON * self.terms(row, point) };
            (self.lower[row], self.upper[row]) = (self.lower[row] - room, self.upper[row] + room);
        }
    }

    /// Whether every row holds at `point`, without any tolerance.
    pub fn admit(&self, point: &[f64]) -> bool {
        (0..self.len()).all(|row| self.excess(row, point) == 0.0) && self.impossible_row().is_none()
    }

    /// Shrinks a box about `point` to the part that the short rows leave of it. `room` is how far it goes down and up.
    pub fn tighten(&self, point: &[f64], room: &mut [[f64; 2]]) {
        let mut short: Vec<usize> =
            (0..self.len()).filter(|&row| self.rows.row(row).nonzeros().nth(SHORT_ROW).is_none()).collect();
        for _ in 0..MOST_TIGHTENINGS {
            let mut has_halved = false;
            for &at in &short {
                let row = self.rows.row(at);
                for (side, limit) in [(-1.0, self.lower[at]), (1.0, self.upper[at])] {
                    let slack =
                        (side * (limit - row.dot(point))).max(0.0) + f64::EPSILON * self.terms(at, point);
                    for (col, value) in row.nonzeros() {
                        let others = row.nonzeros().filter(|entry| entry.0 != col);
                        let freed = others
                            .map(|(col, value)| value.abs() * room[col][usize::from(side * value < 0.0)]);
                        let most = (slack + freed.sum::<f64>()) / value.abs();
                        let own = &mut room[col][usize::from(side * value > 0.0)];
                        has_halved |= most < 0.5 * *own;
                        *own = own.min(most);
                    }
                }
            }
            if !has_halved {
                break;
            }
            short.reverse();
        }
    }

    /// The directions in which the polytope runs on for ever.
    pub fn recession_cone(&self) -> Constraints<'_> {
        let limits = |limits: &[f64]| {
            limits.iter().map(|&limit| if limit.is_finite() { 0.0 } else { limit }).collect()
        };
        Constraints { lower: limits(&self.lower), upper: limits(&self.upper), ..self.view() }
    }

    /// Writes the normal `A' y` of these `multipliers`, and measures `point` against the hard limits that they hold.
    pub fn support(&self, multipliers: &[f64], point: &[f64], normal: &mut [f64]) -> Support {
        normal.fill(0.0);
        let mut support = Support::default();
        for (row, &multiplier) in multipliers.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            self.rows.row(row).add_to(multiplier, normal);
            if row < self.soft().start {
                support.add(multiplier * (self.limit(row, multiplier) - self.rows.row(row).dot(point)));
            }
        }
        support
    }
}

/// One subproblem: the projection, in the norm of `M`, of `start - M^-1 gradient`.
///
/// It ends at `start - M^-1 (gradient + A' y)`, so at a fixed point `y` holds the Lagrange multipliers.
pub struct Step<'a> {
    pub constraints: &'a Constraints<'a>,
    pub preconditioner: &'a Preconditioner,
    pub start: &'a [f64],
    pub gradient: &'a [f64],
    /// Positive at an upper limit and negative at a lower one. They come in as a warm start.
    pub multipliers: &'a mut [f64],
}

impl Step<'_> {
    /// The size of the numbers that the answer is computed from, in the diagonal of the preconditioner.
    pub fn reach(&self) -> f64 {
        let scales = &self.preconditioner.scales;
        let pull = self.gradient[..self.constraints.rows.cols()]
            .iter()
            .zip(scales)
            .map(|(slope, scale)| slope / scale);
        self.constraints.scale_in(scales, self.start).max(max_abs(pull))
    }
}

/// A point `x` against the limits `b` that the multipliers `y` hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Support {
    /// `sum y (b - A x)`, so that the Lagrangian is `f(x) - slack`.
    pub slack: f64,
    /// `sum |y (b - A x)|`.
    pub complementarity: f64,
}

impl Support {
    /// Counts one constraint's `y (b - <a, x>)`.
    #[inline]
    pub fn add(&mut self, term: f64) {
        self.slack += term;
        self.complementarity += term.abs();
    }
}
