//! The box `lower <= x <= upper`. `g(x)` is the signed distance to the furthest face.

use super::{Cut, Geometry, Projection, Set, check_finite};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::vector::distance;
use crate::linalg::{Direction, SparseRows};
use crate::subproblem::Constraints;

/// A box: a lower and an upper bound on each coordinate. Bounds may be infinite, or equal.
pub struct Bounds {
    constraints: Constraints<'static>,
    /// The one entry of a subgradient.
    face: ([u32; 1], [f64; 1]),
}

impl Bounds {
    /// The box may be empty. Its conflict then names a coordinate.
    pub fn new(lower: Vec<f64>, upper: Vec<f64>) -> Result<Self> {
        let dim = lower.len();
        ensure!(dim > 0, "a box needs at least one coordinate");
        ensure!(upper.len() == dim, "there are {dim} lower bounds but {} upper ones", upper.len());
        ensure!(!lower.iter().chain(&upper).any(|bound| bound.is_nan()), "a bound of the box is NaN");
        let mut rows = SparseRows::with_capacity(dim, dim);
        (0..dim).for_each(|at| rows.push_row([(at, 1.0)].into_iter()));
        Ok(Self { constraints: Constraints::new(rows.finish(dim), lower, upper), face: ([0], [0.0]) })
    }
}

impl Set for Bounds {
    fn dim(&self) -> usize {
        self.constraints.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        check_length("box", self.dim(), point)?;
        let (Constraints { lower, upper, .. }, mut furthest) = (&self.constraints, f64::NEG_INFINITY);
        self.face = ([0], [0.0]);
        for (at, value) in point.iter().enumerate() {
            for (excess, side) in [(value - upper[at], 1.0), (lower[at] - value, -1.0)] {
                if excess > furthest {
                    (furthest, self.face) = (excess, ([at as u32], [side]));
                }
            }
        }
        // Where nothing is forbidden, any negative constant serves as g.
        let value = if furthest == f64::NEG_INFINITY { -1.0 } else { furthest };
        Ok(Cut::new(value, Direction::Sparse { indices: &self.face.0, values: &self.face.1 }))
    }

    fn project(&mut self, point: &mut [f64], _: &mut Context) -> Result<Projection> {
        check_length("box", self.dim(), point)?;
        check_finite(point)?;
        if let Some(at) = self.constraints.impossible_row() {
            return Ok(Projection::Empty { conflict: vec![at] });
        }
        let Constraints { lower, upper, .. } = &self.constraints;
        point.iter_mut().enumerate().for_each(|(at, value)| *value = value.clamp(lower[at], upper[at]));
        Ok(Projection::Exact)
    }

    fn has_closed_form(&self) -> bool {
        true
    }

    fn diameter(&self) -> f64 {
        let diagonal = distance(&self.constraints.lower, &self.constraints.upper);
        if diagonal.is_nan() { f64::INFINITY } else { diagonal }
    }

    fn runs_for_ever(&self, direction: &[f64]) -> bool {
        let is_open =
            |(at, &slope): (usize, &f64)| slope == 0.0 || self.constraints.limit(at, slope).is_infinite();
        direction.iter().enumerate().all(is_open)
    }

    fn geometry(&mut self) -> Geometry<'_> {
        Geometry::Rows(&self.constraints)
    }
}
