//! The simplex and the L1 ball. Both project by lowering all entries alike, and clipping them at zero.

use super::{Cut, Geometry, Projection, Set, check_finite};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::{Direction, SparseRows};
use crate::subproblem::Constraints;

/// Projects `values` onto the simplex of this `total`, by Michelot's method.
fn lower_to(total: f64, values: &mut [f64]) {
    // Measured from the largest, the entries that survive keep their digits however large they were.
    let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    values.iter_mut().for_each(|value| *value -= largest);
    let mut survivors: Vec<f64> = values.iter().copied().filter(|&value| value >= -total).collect();
    let level = loop {
        let count = survivors.len();
        let level = (survivors.iter().sum::<f64>() - total) / count as f64;
        survivors.retain(|&value| value >= level);
        if survivors.len() == count {
            break level;
        }
    };
    values.iter_mut().for_each(|value| *value = (*value - level).max(0.0));
}

/// The points with no negative entry, and a given sum. `g(x)` is the distance to the furthest half-space.
pub struct Simplex {
    total: f64,
    /// The bounds, and then the sum.
    constraints: Constraints<'static>,
    subgradient: Vec<f64>,
}

impl Simplex {
    /// A `total` of one gives the probability distributions.
    pub fn new(dim: usize, total: f64) -> Result<Self> {
        ensure!(dim > 0, "a simplex needs at least one coordinate");
        ensure!(total >= 0.0 && total.is_finite(), "the total must be finite and not negative, not {total}");
        let mut rows = SparseRows::with_capacity(dim + 1, 2 * dim);
        (0..dim).for_each(|at| rows.push_row([(at, 1.0)].into_iter()));
        rows.push_row((0..dim).map(|at| (at, 1.0)));
        let [lower, upper] = [0.0, f64::INFINITY].map(|bound| [vec![bound; dim], vec![total]].concat());
        let constraints = Constraints::new(rows.finish(dim), lower, upper);
        Ok(Self { total, constraints, subgradient: vec![0.0; dim] })
    }
}

impl Set for Simplex {
    fn dim(&self) -> usize {
        self.subgradient.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        check_length("simplex", self.dim(), point)?;
        let root = (point.len() as f64).sqrt();
        let excess = (point.iter().sum::<f64>() - self.total) / root;
        let least = (0..point.len()).min_by(|&a, &b| point[a].total_cmp(&point[b])).unwrap_or(0);
        let value = if -point[least] > excess.abs() {
            self.subgradient.fill(0.0);
            self.subgradient[least] = -1.0;
            -point[least]
        } else {
            self.subgradient.fill(excess.signum() / root);
            excess.abs()
        };
        Ok(Cut::new(value, Direction::Dense(&self.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], _: &mut Context) -> Result<Projection> {
        check_length("simplex", self.dim(), point)?;
        check_finite(point)?;
        // A tiny entry of a feasible point would otherwise be rounded away.
        if !self.constraints.admit(point) {
            lower_to(self.total, point);
        }
        Ok(Projection::Exact)
    }

    fn has_closed_form(&self) -> bool {
        true
    }

    fn diameter(&self) -> f64 {
        std::f64::consts::SQRT_2 * self.total
    }

    fn geometry(&mut self) -> Geometry<'_> {
        Geometry::Rows(&self.constraints)
    }
}

/// The points whose magnitudes sum to at most a radius. `g(x)` is that sum, less the radius.
pub struct L1Ball {
    radius: f64,
    workspace: Vec<f64>,
}

impl L1Ball {
    /// The ball around zero.
    pub fn new(dim: usize, radius: f64) -> Result<Self> {
        ensure!(dim > 0, "an L1 ball needs at least one coordinate");
        ensure!(
            radius >= 0.0 && radius.is_finite(),
            "the radius must be finite and not negative, not {radius}"
        );
        Ok(Self { radius, workspace: vec![0.0; dim] })
    }

    fn excess(&self, point: &[f64]) -> Result<f64> {
        check_length("L1 ball", self.dim(), point)?;
        Ok(point.iter().map(|value| value.abs()).sum::<f64>() - self.radius)
    }
}

impl Set for L1Ball {
    fn dim(&self) -> usize {
        self.workspace.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        let value = self.excess(point)?;
        for (slope, &entry) in self.workspace.iter_mut().zip(point) {
            *slope = if entry == 0.0 { 0.0 } else { entry.signum() };
        }
        Ok(Cut::new(value, Direction::Dense(&self.workspace)))
    }

    fn project(&mut self, point: &mut [f64], _: &mut Context) -> Result<Projection> {
        check_finite(point)?;
        if self.excess(point)? > 0.0 {
            self.workspace.iter_mut().zip(&*point).for_each(|(size, value)| *size = value.abs());
            lower_to(self.radius, &mut self.workspace);
            for (value, &size) in point.iter_mut().zip(&self.workspace) {
                *value = if size > 0.0 { size.copysign(*value) } else { 0.0 };
            }
        }
        Ok(Projection::Exact)
    }

    fn has_closed_form(&self) -> bool {
        true
    }

    fn diameter(&self) -> f64 {
        2.0 * self.radius
    }
}
