//! One column as a term sees it: a list of nodes, each of which has an effect.
//!
//! The knots, bins or levels come first, then the special codes, then a node for missing values, and for categories
//! one for levels that the fit never saw. The nodes that the fit solves for are a prefix. The others get the average
//! effect.

use oneproj_table::time::date;
use oneproj_table::{Declared, Levels, Type};

use crate::wire::{Axis, Columns, Scale};

/// What one effect of an axis belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node<'a> {
    /// A value of a numeric column, and what it stands for.
    Knot(f64, Type),
    /// The values from the first up to, but without, the second. The far end of an outer bin is infinite.
    Bin([f64; 2], Type),
    /// A number that is a code.
    Special(f64, Type),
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
    /// A level or a bin.
    Level(usize),
    Special(usize),
    Missing,
    Unseen,
}

/// A linear combination of effects: pairs of a position and its coefficient.
pub(crate) type Combination = Vec<(usize, f64)>;

impl Axis {
    /// One that has seen no rows yet.
    pub(crate) fn new(column: usize, kind: Type, scale: Scale) -> Self {
        let (specials, shares) = Default::default();
        Self { column, kind, scale, is_line: false, specials, base: None, has_missing: false, shares }
    }

    /// The number of knots, bins or levels.
    pub fn count(&self) -> usize {
        match &self.scale {
            Scale::Knots { knots, .. } | Scale::Cycle { knots, .. } => knots.len(),
            Scale::Bins { edges } => edges.len() + 1,
            Scale::Levels { levels, .. } => levels.len(),
        }
    }

    /// The index of the node for missing values.
    pub fn missing(&self) -> usize {
        self.count() + self.specials.len()
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.missing() + 1 + usize::from(!self.is_numeric())
    }

    /// The node at `index`, which is below the [size](Self::size).
    pub fn node(&self, index: usize) -> Node<'_> {
        match &self.scale {
            _ if index > self.missing() => Node::Unseen,
            _ if index == self.missing() => Node::Missing,
            _ if index >= self.count() => Node::Special(self.specials[index - self.count()], self.kind),
            Scale::Knots { knots, .. } | Scale::Cycle { knots, .. } => Node::Knot(knots[index], self.kind),
            Scale::Bins { edges } => {
                let from = index.checked_sub(1).map_or(f64::NEG_INFINITY, |below| edges[below]);
                Node::Bin([from, edges.get(index).copied().unwrap_or(f64::INFINITY)], self.kind)
            }
            Scale::Levels { levels, .. } => Node::Level(&levels[index]),
        }
    }

    /// Whether the column's values are numbers, and not levels.
    pub fn is_numeric(&self) -> bool {
        !matches!(self.scale, Scale::Levels { .. })
    }

    /// The values between which the effect is interpolated, if it is.
    pub fn knots(&self) -> Option<&[f64]> {
        match &self.scale {
            Scale::Knots { knots, .. } | Scale::Cycle { knots, .. } => Some(knots),
            Scale::Bins { .. } | Scale::Levels { .. } => None,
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
        self.missing() + usize::from(self.has_missing)
    }

    pub(super) fn spot(&self, index: usize) -> Spot {
        match self.node(index) {
            Node::Knot(knot, _) => Spot::Number(knot),
            Node::Bin(..) | Node::Level(_) => Spot::Level(index),
            Node::Special(..) => Spot::Special(index - self.count()),
            Node::Missing => Spot::Missing,
            Node::Unseen => Spot::Unseen,
        }
    }

    /// The spot of a level or value that a user names, or why there is none.
    pub(super) fn find(&self, text: &str) -> Result<Spot, String> {
        if let Some(level) = self.levels().of_text(text) {
            return Ok(Spot::Level(level));
        }
        let text = text.trim();
        if text == Node::Missing.to_string() {
            return self
                .has_missing
                .then_some(Spot::Missing)
                .ok_or_else(|| "no training row lacks it".into());
        }
        if self.is_numeric() {
            let number = text.parse().ok().or_else(|| date(text)).filter(|number: &f64| number.is_finite());
            let spot = number.map(|number| Spot::of(number, &self.specials));
            return spot.ok_or_else(|| format!("it holds numbers or dates, and \"{text}\" is neither"));
        }
        let levels = Columns::Named(self.level_names().to_vec());
        levels
            .find(text)
            .map(Spot::Level)
            .map_err(|_| format!("no training row has the level \"{text}\"; they have {}", levels.excerpt()))
    }

    /// Where each of its fitted nodes lies on the axis of the same column in the `other` model.
    pub(super) fn spots_on(&self, other: &Self) -> Vec<Spot> {
        let (levels, of) = (other.levels(), |number| Spot::of(number, &other.specials));
        let spot = |node| match self.node(node) {
            Node::Knot(number, _) | Node::Special(number, _) if other.is_numeric() => of(number),
            Node::Bin([from, to], _) if other.is_numeric() => {
                of(if from.is_finite() { from } else { to.next_down() })
            }
            Node::Level(level) => levels.of_text(level).map_or(Spot::Unseen, Spot::Level),
            _ => Spot::Missing,
        };
        (0..self.fitted()).map(spot).collect()
    }

    fn level_names(&self) -> &[String] {
        if let Scale::Levels { levels, .. } = &self.scale { levels } else { &[] }
    }

    fn levels(&self) -> Levels {
        Levels::new(self.level_names(), self.kind == Type::Text)
    }

    pub(super) fn base_spot(&self) -> Option<Spot> {
        self.find(self.base.as_ref()?).ok()
    }

    /// The number of segments between neighbouring knots, bins or levels. A cycle's last one leads back to its first knot.
    pub(super) fn segments(&self) -> usize {
        self.count().saturating_sub(usize::from(!matches!(self.scale, Scale::Cycle { .. })))
    }

    /// The node at the far end of a segment.
    #[inline]
    pub(super) fn after(&self, segment: usize) -> usize {
        if segment + 1 < self.count() { segment + 1 } else { 0 }
    }

    /// Where the end of a segment lies on the line that slopes are measured along.
    pub(super) fn position(&self, index: usize) -> f64 {
        match &self.scale {
            Scale::Knots { knots, .. } => knots[index],
            Scale::Cycle { knots, end } => *knots.get(index).unwrap_or(end),
            Scale::Bins { .. } | Scale::Levels { .. } => index as f64,
        }
    }

    /// Where a value lies on that line, if it does.
    pub(super) fn place(&self, spot: Spot) -> Option<f64> {
        match (spot, &self.scale) {
            (Spot::Number(number), Scale::Cycle { knots, end }) => Some(wrap(number, [knots[0], *end])),
            (Spot::Number(number), Scale::Knots { .. }) => Some(number),
            (Spot::Number(_) | Spot::Level(_), _) => Some(self.locate(spot).0 as f64),
            (Spot::Special(_) | Spot::Missing | Spot::Unseen, _) => None,
        }
    }

    /// A shape's range of values on that line.
    pub(super) fn stretch(&self, range: [f64; 2]) -> [f64; 2] {
        match self.scale {
            Scale::Bins { .. } => range.map(|end| self.locate(Spot::Number(end)).0 as f64),
            _ => range,
        }
    }

    pub(super) fn straight(&self) -> [bool; 2] {
        if let Scale::Knots { straight, .. } = self.scale { straight } else { [false; 2] }
    }

    /// `(node, t)`, where the effect is `e[node] + t (e[after(node)] - e[node])`, or `e[node]` if `t` is zero.
    #[inline]
    pub(super) fn locate(&self, spot: Spot) -> (usize, f64) {
        let (number, knots, straight) = match (spot, &self.scale) {
            (Spot::Number(number), Scale::Knots { knots, straight }) => (number, knots, straight),
            (Spot::Number(number), Scale::Cycle { knots, end }) => {
                let number = wrap(number, [knots[0], *end]);
                let node = knots[1..].partition_point(|&knot| knot <= number);
                return (node, (number - knots[node]) / (self.position(node + 1) - knots[node]));
            }
            (Spot::Number(number), Scale::Bins { edges }) => {
                return (edges.partition_point(|&edge| edge <= number), 0.0);
            }
            (Spot::Level(level), _) => return (level, 0.0),
            (Spot::Special(code), _) => return (self.count() + code, 0.0),
            (Spot::Missing, _) => return (self.missing(), 0.0),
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
            entries.extend([(node, coefficient * (1.0 - along)), (self.after(node), coefficient * along)]);
        }
        collected(entries)
    }

    /// The combination that is the mean effect on the training rows.
    pub(crate) fn average(&self) -> Combination {
        self.shares.iter().copied().enumerate().collect()
    }

    /// The node with the most training weight, other than a code or the missing one.
    pub(super) fn commonest(&self) -> usize {
        (0..self.count()).max_by(|&a, &b| self.shares[a].total_cmp(&self.shares[b])).unwrap_or(0)
    }

    /// Whether an axis from a file is safe to use.
    pub(super) fn is_sound(&self) -> bool {
        let is_sound = match &self.scale {
            Scale::Knots { knots, straight } => {
                knots.len() > usize::from(straight.contains(&true)) && knots.is_sorted_by(|a, b| a < b)
            }
            Scale::Cycle { knots, end } => {
                knots.len() > 2 && knots.iter().chain([end]).is_sorted_by(|a, b| a < b)
            }
            Scale::Bins { edges } => edges.is_sorted_by(|a, b| a < b),
            Scale::Levels { .. } => self.fitted() > 0 && self.specials.is_empty(),
        };
        is_sound && self.shares.len() == self.fitted()
    }
}

impl Spot {
    /// Of a number in a column with these `specials`.
    #[inline]
    pub fn of(number: f64, specials: &[f64]) -> Self {
        specials.iter().position(|&code| code == number).map_or(Self::Number(number), Self::Special)
    }
}

/// The value within a cycle that `number` stands for.
#[inline]
pub(super) fn wrap(number: f64, [start, end]: [f64; 2]) -> f64 {
    if (start..end).contains(&number) { number } else { start + (number - start).rem_euclid(end - start) }
}

/// The same combination with each position once, in rising order.
pub(super) fn collected(mut entries: Combination) -> Combination {
    entries.sort_by_key(|entry| entry.0);
    // A bend between two knots cancels, and must not leave its rounding behind as a constraint.
    let sum = |same: &[(usize, f64)]| {
        let (sum, size) =
            same.iter().fold((0.0, 0.0), |sums, entry| (sums.0 + entry.1, sums.1 + entry.1.abs()));
        (f64::abs(sum) > 8.0 * f64::EPSILON * size).then_some((same[0].0, sum))
    };
    entries.chunk_by(|a, b| a.0 == b.0).filter_map(sum).collect()
}

impl std::fmt::Display for Node<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Knot(knot, kind) if kind.is_temporal() => out.write_str(&kind.spell(knot)),
            Self::Knot(knot, _) if knot != 0.0 && !(1e-5..1e16).contains(&knot.abs()) => {
                write!(out, "{knot:e}")
            }
            Self::Knot(knot, _) => write!(out, "{knot}"),
            Self::Bin(ends, kind) => {
                match (ends.map(f64::is_finite), ends.map(|end| Self::Knot(end, kind))) {
                    ([true, true], [from, to]) => write!(out, "[{from}, {to})"),
                    ([true, false], [from, _]) => write!(out, ">= {from}"),
                    ([false, true], [_, to]) => write!(out, "< {to}"),
                    ([false, false], _) => out.write_str("all"),
                }
            }
            Self::Special(code, kind) => Self::Knot(code, kind).fmt(out),
            Self::Level(level) => out.write_str(level),
            Self::Missing => out.write_str("(missing)"),
            Self::Unseen => out.write_str("(unseen)"),
        }
    }
}
