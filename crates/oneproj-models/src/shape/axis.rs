//! One column as a term sees it: a list of nodes, each of which has an effect.
//!
//! The knots or levels come first, then a node for missing values, and for categories one for levels that
//! the fit never saw. The nodes that the fit solves for are a prefix. The others get the average effect.

use oneproj_table::{Declared, Type};

use crate::wire::{Axis, Scale};

/// What one effect of an axis belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node<'a> {
    /// A value of a numeric column, and what it stands for.
    Knot(f64, Type),
    /// A category.
    Level(&'a str),
    /// No value.
    Missing,
    /// A category that is not among the levels.
    Unseen,
}

/// A value of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spot {
    Number(f64),
    Level(usize),
    Missing,
    Unseen,
}

/// A linear combination of effects: pairs of a position and its coefficient.
pub(super) type Combination = Vec<(usize, f64)>;

impl Axis {
    /// The number of knots or levels.
    pub fn count(&self) -> usize {
        match &self.scale {
            Scale::Knots { knots, .. } => knots.len(),
            Scale::Levels { levels, .. } => levels.len(),
        }
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.count() + 1 + usize::from(matches!(self.scale, Scale::Levels { .. }))
    }

    /// The node at `index`, which is below the [size](Self::size).
    pub fn node(&self, index: usize) -> Node<'_> {
        match &self.scale {
            Scale::Knots { knots, .. } if index < knots.len() => Node::Knot(knots[index], self.kind),
            Scale::Levels { levels, .. } if index < levels.len() => Node::Level(&levels[index]),
            _ if index == self.count() => Node::Missing,
            _ => Node::Unseen,
        }
    }

    /// Whether neighbouring knots or levels are alike.
    pub fn is_ordered(&self) -> bool {
        !matches!(self.scale, Scale::Levels { ordered: false, .. })
    }

    /// How the cells of new rows are to be read.
    pub fn declared(&self) -> Declared {
        match self.scale {
            Scale::Levels { .. } if self.kind != Type::Boolean => Declared::Levels,
            _ => Declared::As(self.kind),
        }
    }

    /// The number of nodes that a fit solves for.
    pub(super) fn fitted(&self) -> usize {
        self.count() + usize::from(self.has_missing)
    }

    pub(super) fn spot(&self, index: usize) -> Spot {
        match self.node(index) {
            Node::Knot(knot, _) => Spot::Number(knot),
            Node::Level(_) => Spot::Level(index),
            Node::Missing => Spot::Missing,
            Node::Unseen => Spot::Unseen,
        }
    }

    /// Where a knot or an ordered level lies on the line that slopes are measured along.
    pub(super) fn position(&self, index: usize) -> f64 {
        if let Node::Knot(knot, _) = self.node(index) { knot } else { index as f64 }
    }

    pub(super) fn straight(&self) -> [bool; 2] {
        if let Scale::Knots { straight, .. } = self.scale { straight } else { [false; 2] }
    }

    /// `(node, t)`, where the effect is `e[node] + t (e[node + 1] - e[node])`, or `e[node]` if `t` is zero.
    #[inline]
    pub(super) fn locate(&self, spot: Spot) -> (usize, f64) {
        let (number, knots, straight) = match (spot, &self.scale) {
            (Spot::Number(number), Scale::Knots { knots, straight }) => (number, knots, straight),
            (Spot::Level(level), _) => return (level, 0.0),
            (Spot::Missing, _) => return (self.count(), 0.0),
            _ => return (self.size() - 1, 0.0),
        };
        let last = knots.len() - 1;
        let node = match knots.partition_point(|&knot| knot <= number) {
            0 if !straight[0] => return (0, 0.0),
            0 => 0,
            above if above <= last => above - 1,
            _ if !straight[1] || number == knots[last] => return (last, 0.0),
            _ => last - 1,
        };
        (node, (number - knots[node]) / (knots[node + 1] - knots[node]))
    }

    /// The combination of this axis's effects that equals a combination of the effects at `spots`.
    pub(super) fn combine(&self, spots: &[(Spot, f64)]) -> Combination {
        let mut entries = Vec::new();
        for &(spot, coefficient) in spots {
            let (node, along) = self.locate(spot);
            entries.extend([(node, coefficient * (1.0 - along)), (node + 1, coefficient * along)]);
        }
        entries.sort_by_key(|entry| entry.0);
        // A bend between two knots cancels, and must not leave its rounding behind as a constraint.
        let sum = |same: &[(usize, f64)]| {
            let (sum, size) =
                same.iter().fold((0.0, 0.0), |sums, entry| (sums.0 + entry.1, sums.1 + entry.1.abs()));
            (f64::abs(sum) > 8.0 * f64::EPSILON * size).then_some((same[0].0, sum))
        };
        entries.chunk_by(|a, b| a.0 == b.0).filter_map(sum).collect()
    }

    /// The combination that is the mean effect on the training rows.
    pub(super) fn average(&self) -> Combination {
        self.shares.iter().copied().enumerate().collect()
    }

    /// The node with the most training weight, other than the missing one.
    pub(super) fn commonest(&self) -> usize {
        (0..self.count()).max_by(|&a, &b| self.shares[a].total_cmp(&self.shares[b])).unwrap_or(0)
    }

    /// Whether an axis from a file is safe to use.
    pub(super) fn is_sound(&self) -> bool {
        let is_sound = match &self.scale {
            Scale::Knots { knots, straight } => {
                knots.len() > usize::from(straight.contains(&true)) && knots.is_sorted_by(|a, b| a < b)
            }
            Scale::Levels { .. } => self.fitted() > 0,
        };
        is_sound && self.shares.len() == self.fitted()
    }
}

impl std::fmt::Display for Node<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Knot(knot, kind) if kind.is_temporal() => out.write_str(&kind.spell(knot)),
            Self::Knot(knot, _) if knot != 0.0 && !(1e-5..1e16).contains(&knot.abs()) => {
                write!(out, "{knot:e}")
            }
            Self::Knot(knot, _) => write!(out, "{knot}"),
            Self::Level(level) => out.write_str(level),
            Self::Missing => out.write_str("(missing)"),
            Self::Unseen => out.write_str("(unseen)"),
        }
    }
}
