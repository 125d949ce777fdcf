//! Correlation matrices: symmetric, with a unit diagonal, eigenvalues at or above a floor, and
//! perhaps some entries fixed.
//!
//! `g(X)` is the larger of the PSD cone's, and the largest miss of the diagonal or a fixed entry.

mod conflict;
mod dual;
mod effort;
mod face;
mod jacobian;
mod nearest;
mod newton;
mod pattern;
mod tracking;
mod weighted;

pub(crate) use self::effort::{DEFAULT_STEPS, Effort, Ending};
use self::pattern::Pattern;
use super::{Cut, Geometry, Projection, Psd, Set, track_or_project};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::Direction;

/// The residual of [`Set::project`].
const TOLERANCE: f64 = 1e-10;

/// The correlation matrices of one size. A point is the whole matrix, row after row.
///
/// [`nearest_correlation`](crate::nearest_correlation) projects with weights, limits and a report.
///
/// ```
/// use oneproj::{Context, Correlation, Projection, Set};
///
/// // The first variable cannot be close to both of two that are unrelated.
/// let mut matrix = [1.0, 0.9, 0.9, 0.9, 1.0, 0.0, 0.9, 0.0, 1.0];
/// let mut set = Correlation::new(3)?.with_fixed([(1, 2, 0.0)])?;
/// assert_eq!(set.project(&mut matrix, &mut Context::new(0, 1)?)?, Projection::Exact);
/// assert!((matrix[1] - 0.5_f64.sqrt()).abs() < 1e-9 && matrix[5] == 0.0);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Correlation {
    side: usize,
    floor: f64,
    cone: Psd,
    /// Below the diagonal, in the order of the rows.
    fixed: Vec<Fixed>,
    /// The place of the entry that the oracle last found furthest off.
    furthest: [u32; 1],
    /// The last point to be projected, and its multipliers: a warm start for one nearby.
    last: (Vec<f64>, Vec<f64>),
    /// What that point became, if there is another to come, and the length of the last step on the dual.
    answer: Vec<f64>,
    dual_step: f64,
}

struct Fixed {
    row: usize,
    col: usize,
    value: f64,
    /// In the caller's list.
    place: usize,
}

impl Correlation {
    /// The `side` x `side` correlation matrices.
    pub fn new(side: usize) -> Result<Self> {
        let cone = Psd::new(side)?;
        Ok(Self {
            side,
            floor: 0.0,
            cone,
            fixed: Vec::new(),
            furthest: [0],
            last: Default::default(),
            answer: Vec::new(),
            dual_step: 1.0,
        })
    }

    /// Keeps every eigenvalue at or above `floor`. With 1e-8, a projection has a Cholesky factor.
    pub fn with_floor(self, floor: f64) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&floor),
            "the eigenvalue floor of a correlation matrix must lie between 0 and 1, not {floor}"
        );
        Ok(Self { floor, cone: self.cone.with_floor(floor)?, last: Default::default(), ..self })
    }

    /// Fixes each `(row, column, value)`, counted from 0, and its mirror image, in place of any earlier list.
    ///
    /// If no correlation matrix has these entries, the set is empty, and a projection's conflict
    /// holds places in this list.
    pub fn with_fixed(self, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Result<Self> {
        let (side, mut fixed) = (self.side, Vec::new());
        for (place, (row, col, value)) in entries.into_iter().enumerate() {
            ensure!(
                row.max(col) < side,
                "the fixed entry ({row}, {col}) is outside a {side} x {side} matrix"
            );
            ensure!(value.is_finite(), "the fixed entry ({row}, {col}) must be finite, not {value}");
            ensure!(row != col || value == 1.0, "the diagonal entry ({row}, {col}) is 1, not {value}");
            if row != col {
                fixed.push(Fixed { row: row.max(col), col: row.min(col), value, place });
            }
        }
        fixed.sort_by_key(|fixed| (fixed.row, fixed.col));
        fixed.dedup_by_key(|fixed| (fixed.row, fixed.col, fixed.value));
        for [Fixed { row, col, value, .. }, next] in fixed.array_windows() {
            ensure!(
                (*row, *col) != (next.row, next.col),
                "the entry ({row}, {col}) is fixed at both {value} and {}",
                next.value
            );
        }
        Ok(Self { fixed, last: Default::default(), ..self })
    }

    fn fixed_at(&self, row: usize, col: usize) -> Option<&Fixed> {
        let found =
            self.fixed.binary_search_by_key(&(row.max(col), row.min(col)), |fixed| (fixed.row, fixed.col));
        found.ok().map(|at| &self.fixed[at])
    }

    /// The place and the value of every entry that is not free.
    fn held(&self) -> impl Iterator<Item = (usize, f64)> {
        let side = self.side;
        let pairs = self.fixed.iter().flat_map(move |&Fixed { row, col, value, .. }| {
            [(row * side + col, value), (col * side + row, value)]
        });
        (0..side).map(move |at| (at * (side + 1), 1.0)).chain(pairs)
    }

    fn pattern(&self) -> Pattern {
        let fixed = self.fixed.iter().map(|fixed| (fixed.row, fixed.col));
        Pattern { side: self.side, entries: (0..self.side).map(|at| (at, at)).chain(fixed).collect() }
    }

    fn hold(&self, point: &mut [f64]) {
        self.held().for_each(|(at, value)| point[at] = value);
    }

    /// The place of the held entry that is furthest off, and its excess.
    fn furthest(&self, point: &[f64]) -> (usize, f64) {
        let misses = self.held().map(|(at, value)| (at, point[at] - value));
        misses.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default()
    }
}

impl Set for Correlation {
    fn dim(&self) -> usize {
        self.cone.dim()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.cone.check(point)?;
        let (place, excess) = self.furthest(point);
        let cut = self.cone.oracle(point, context)?;
        self.furthest = [place as u32];
        let values = if excess < 0.0 { &[-1.0] } else { &[1.0] };
        let entry = Cut::new(excess.abs(), Direction::Sparse { indices: &self.furthest, values });
        Ok(if entry.value > cut.value { entry } else { cut })
    }

    /// The diagonal and the fixed entries end exact. A point that is already feasible comes back bit for bit.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        let effort = &mut Effort { tol: TOLERANCE, steps_left: DEFAULT_STEPS, watch: &mut |_| true };
        self.cone.check(point)?;
        self.rescale_last(point);
        let ending = self.nearest(point, None, effort, context)?;
        point.clone_into(&mut self.answer);
        Ok(match ending {
            Ending::Converged => Projection::Exact,
            Ending::Empty(conflict) => Projection::Empty { conflict },
            _ => Projection::Inexact,
        })
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        track_or_project(self, point, context)
    }

    fn track(&mut self, point: &mut [f64], _: bool, context: &mut Context) -> Result<bool> {
        self.cone.check(point)?;
        Ok(!self.cone.is_cheap_to_project() && self.follow(point, context)?)
    }

    fn can_track(&self) -> bool {
        true
    }

    /// The largest miss of an eigenvalue or an entry.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        Ok(self.cone.violation(point, context)?.max(self.furthest(point).1.abs()))
    }

    fn diameter(&self) -> f64 {
        std::f64::consts::SQRT_2 * self.side as f64
    }

    fn projection_algorithm(&self) -> &'static str {
        "semismooth-newton"
    }

    fn is_cheap_to_project(&self) -> bool {
        self.cone.is_cheap_to_project()
    }

    fn geometry(&mut self) -> Geometry<'_> {
        (self.last, self.answer, self.dual_step) = (Default::default(), Vec::new(), 1.0);
        self.cone.geometry()
    }
}
