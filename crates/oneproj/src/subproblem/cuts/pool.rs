//! The working set of a cutting-plane method: the half-spaces that have mattered lately, with their multipliers.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::max_abs;
use crate::linalg::{Row, SparseRows};
use crate::subproblem::Constraints;

/// The rounds for which a plane may hold no multiplier. Fewer make rounds cheaper, and planes come back more often.
const MOST_IDLE: u32 = 20;

/// A source of cutting planes for one convex set.
pub trait Separator {
    /// Half-spaces that contain the set and not `point`, and none if `point` is in the set.
    fn separate(&mut self, point: &[f64], context: &mut Context) -> Result<Vec<Plane>>;
}

/// The half-space `<a, x> <= limit`, where `a` is a unit vector. For an empty one, `a` is zero.
pub struct Plane {
    indices: Vec<u32>,
    values: Vec<f64>,
    pub limit: f64,
    key: u64,
    pub multiplier: f64,
    idle: u32,
}

impl Plane {
    /// The half-space `<normal, x> <= limit`, which some point breaks.
    pub fn new(normal: Row, limit: f64) -> Self {
        let largest = max_abs(normal.values);
        let length =
            largest * normal.values.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt();
        let unit = normal.nonzeros().map(|(col, value)| (col as u32, value / length));
        let ((indices, values), limit): ((Vec<_>, Vec<_>), _) = match limit / length {
            limit if limit.is_finite() => (unit.unzip(), limit),
            _ => (Default::default(), -1.0),
        };
        let mut hasher = DefaultHasher::new();
        indices.hash(&mut hasher);
        values.iter().chain([&limit]).for_each(|value| value.to_bits().hash(&mut hasher));
        Self { indices, values, limit, key: hasher.finish(), multiplier: 0.0, idle: 0 }
    }

    pub fn normal(&self) -> Row<'_> {
        Row { values: &self.values, indices: Some(&self.indices) }
    }

    /// The signed distance from the half-space to `point`.
    pub fn excess(&self, point: &[f64]) -> f64 {
        self.normal().dot(point) - self.limit
    }

    /// Counts a round in which the plane did, or did not, press on the point.
    pub fn age(&mut self, is_pressing: bool) {
        self.idle = if is_pressing { 0 } else { self.idle + 1 };
    }
}

#[derive(Default)]
pub struct Pool {
    pub planes: Vec<Plane>,
    keys: HashSet<u64>,
}

/// What a separator said of a point.
#[derive(Clone, Copy)]
pub struct Separation {
    /// The distance to the furthest plane.
    pub violation: f64,
    /// Whether the pool has gained a plane.
    pub is_new: bool,
}

impl Pool {
    /// Adds the planes that `point` misses by more than `slight`, each in its `unit`. Idle planes are forgotten only in
    /// exchange for new ones, so a point that has settled sees one fixed polytope.
    pub fn separate(
        &mut self,
        separator: &mut dyn Separator,
        point: &[f64],
        (slight, unit): (f64, &dyn Fn(&Plane) -> f64),
        context: &mut Context,
    ) -> Result<Separation> {
        let (mut violation, count) = (0f64, self.planes.len());
        for plane in separator.separate(point, context)? {
            let excess =
                if plane.values.is_empty() { f64::INFINITY } else { plane.excess(point) / unit(&plane) };
            violation = violation.max(excess);
            if excess > slight && self.keys.insert(plane.key) {
                self.planes.push(plane);
            }
        }
        let is_new = self.planes.len() > count;
        if is_new {
            for plane in self.planes.extract_if(.., |plane| plane.idle > MOST_IDLE) {
                self.keys.remove(&plane.key);
            }
        }
        Ok(Separation { violation, is_new })
    }

    /// The polytope of the planes, which contains the set.
    pub fn constraints(&self, dim: usize) -> Constraints<'static> {
        let mut rows = SparseRows::default();
        self.planes.iter().for_each(|plane| rows.push_row(plane.normal().entries()));
        let upper = self.planes.iter().map(|plane| plane.limit).collect();
        Constraints::new(rows.finish(dim).compact(), vec![f64::NEG_INFINITY; self.planes.len()], upper)
    }
}
