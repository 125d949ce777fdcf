//! Sets: closed convex constraints, `{x : g(x) <= 0}`.

mod boundary;
mod bounds;
pub(crate) mod correlation;
mod custom;
mod ellipsoid;
mod inequality;
mod intersection;
mod lazy;
mod polytope;
mod psd;
mod simplex;
mod singular;
mod sublevel;

pub use bounds::Bounds;
pub use correlation::Correlation;
pub use custom::CustomSet;
pub use ellipsoid::Ellipsoid;
pub use inequality::MatrixInequality;
pub use intersection::Intersection;
pub use lazy::Lazy;
pub use polytope::Polytope;
pub use psd::Psd;
pub use simplex::{L1Ball, Simplex};
pub use singular::{NuclearBall, SpectralBall};
pub use sublevel::Sublevel;

use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::Direction;
use crate::linalg::vector::is_finite;
pub use crate::subproblem::Projection;
use crate::subproblem::{Constraints, conic, cuts};

/// How far outside the set, as a share of the point's size, a projection may land.
const FEASIBLE: f64 = 1e-9;
/// The rounding of a projection, as a share of the size of the point that it was given.
const ROUNDING: f64 = 1e-14;

/// A closed convex set `{x : g(x) <= 0}`, with `g` convex.
///
/// Only the oracle and the projection are required, and [`Sublevel`] makes the second from the first.
/// Warm starts live inside the set.
pub trait Set {
    /// The length of a point.
    fn dim(&self) -> usize;

    /// `g` and one of its subgradients at `point`.
    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>>;

    /// Replaces `point` with the nearest point of the set.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection>;

    /// Moves `point` towards the set at a small, bounded cost. The result need not be feasible.
    ///
    /// By default, this is the projection onto the half-space that the oracle returns.
    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        if self.has_closed_form() {
            return self.project(point, context).map(drop);
        } else if self.can_track() {
            return track_or_project(self, point, context);
        }
        let Cut { value, subgradient } = self.oracle(point, context)?;
        subgradient.check(point.len(), "subgradient")?;
        let squared_norm = subgradient.squared_norm();
        ensure!((value + squared_norm).is_finite(), "the set's oracle returned a number that is not finite");
        if value > 0.0 && squared_norm > 0.0 {
            subgradient.add_to(-value / squared_norm, point);
        }
        Ok(())
    }

    /// Replaces `point` with an estimate of its projection, whose error is a small share of the change since the
    /// last call. Returns false if only a projection will do, and `point` then still has the same one.
    /// A change that `is_noisy` need not be followed closely.
    #[doc(hidden)]
    fn track(&mut self, _point: &mut [f64], _is_noisy: bool, _context: &mut Context) -> Result<bool> {
        Ok(false)
    }

    /// Whether [`track`](Self::track) is implemented.
    #[doc(hidden)]
    fn can_track(&self) -> bool {
        false
    }

    /// How far `point` is from feasible. By default, the positive part of `g`.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        let value = self.oracle(point, context)?.value;
        Ok(if value < 0.0 { 0.0 } else { value })
    }

    /// Whether a projection costs no more than a repair. If so, `block` projects at every step, and counts each.
    /// The answer may change in the course of a run.
    fn is_cheap_to_project(&self) -> bool {
        self.has_closed_form()
    }

    /// Whether the projection is so simple that it serves as the repair too.
    #[doc(hidden)]
    fn has_closed_form(&self) -> bool {
        false
    }

    /// What the report of [`project`](crate::project) calls the algorithm of the last projection.
    fn projection_algorithm(&self) -> &'static str {
        "projection"
    }

    /// Whether the last repair is known to have reached the exact projection. The report counts those.
    fn was_repair_exact(&self) -> bool {
        self.has_closed_form()
    }

    /// For the `point` that the last repair reached by a push `p`, the most that `<p, y - point>`
    /// can be for a feasible `y`. It is zero if that repair was a projection onto a larger set.
    #[doc(hidden)]
    fn repair_slack(&mut self, _point: &[f64]) -> f64 {
        0.0
    }

    /// A bound on the distance between two points of the set. A finite one turns a residual into a proof.
    fn diameter(&self) -> f64 {
        f64::INFINITY
    }

    /// Whether the set is known to run on for ever along `direction`.
    fn runs_for_ever(&self, _direction: &[f64]) -> bool {
        false
    }

    /// What the set offers beyond its oracles. [`solve`](crate::solve) picks the solver by it.
    #[doc(hidden)]
    fn geometry(&mut self) -> Geometry<'_> {
        Geometry::Oracles
    }
}

/// What a set offers to a solver.
pub enum Geometry<'a> {
    /// Only the methods of [`Set`].
    Oracles,
    /// The rows of a polytope.
    Rows(&'a Constraints<'a>),
    /// A conic form.
    Cones(conic::Cones),
    /// The rows of a polytope, a few at a time.
    Planes(&'a mut dyn cuts::Separator),
}

impl Geometry<'_> {
    /// The conic form, which rows have too.
    pub(crate) fn cones(self, dim: usize) -> Option<conic::Cones> {
        match self {
            Self::Oracles | Self::Planes(_) => None,
            Self::Rows(rows) => Some(conic::Cone::of_limits(rows, dim)),
            Self::Cones(cones) => Some(cones),
        }
    }
}

/// The repair of a set that can track its projection.
fn track_or_project(set: &mut (impl Set + ?Sized), point: &mut [f64], context: &mut Context) -> Result<()> {
    if !set.track(point, false, context)? && is_finite(point) {
        set.project(point, context)?;
    }
    Ok(())
}

fn check_finite(point: &[f64]) -> Result<()> {
    ensure!(is_finite(point), "only a finite point can be projected");
    Ok(())
}

/// The oracle's answer at a point `x`. The set lies where `value + <subgradient, y - x> <= 0`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Cut<'a> {
    /// `g(x)`.
    pub value: f64,
    /// A subgradient of `g` at `x`.
    pub subgradient: Direction<'a>,
}

impl<'a> Cut<'a> {
    /// The cut with this value of `g` and this subgradient.
    pub fn new(value: f64, subgradient: Direction<'a>) -> Self {
        Self { value, subgradient }
    }
}
