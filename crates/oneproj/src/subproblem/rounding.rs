//! From a point that is feasible up to the rounding of its largest coordinate, to one that keeps each row in its own terms.
//!
//! Bounds and orders between two coordinates end up holding exactly, and a coordinate at a bound or at the kink of an L1 term equals it. To that
//! end the coordinates of tight orders are pooled, and each pool takes one value within its members' bounds. Any other
//! row may miss by [`FEASIBLE`] of the sum of its terms' magnitudes.

use std::collections::BTreeMap;

use super::constraints::{Constraints, clamp};
use crate::linalg::Row;

/// The share of its own terms by which a row may miss, and of the point's size by which a row counts as tight.
pub const FEASIBLE: f64 = 1e-9;
/// The share of the numbers that a point was computed from, below which a coordinate is noise.
pub const NOISE: f64 = 1e-14;
/// A point, or all terms of a violated row, this much smaller than those numbers stands for zero.
const NEGLIGIBLE: f64 = 1e-11;
/// The passes of half-space steps over the other rows.
const MOST_PASSES: usize = 30;

/// The representative of `member` in a forest of disjoint sets, with path halving.
pub fn root(parents: &mut [usize], mut member: usize) -> usize {
    while parents[member] != member {
        parents[member] = parents[parents[member]];
        member = parents[member];
    }
    member
}

/// Coordinates that share one value.
#[derive(Clone, Copy)]
struct Pool {
    value: f64,
    /// The sum of the members' squared scales.
    weight: f64,
    lower: f64,
    upper: f64,
}

impl Pool {
    fn set(&mut self, value: f64) {
        self.value = clamp(value, self.lower, self.upper);
    }

    /// Fixes the value at `limit`, if that is allowed and within `distance` in the pool's scale.
    fn pin_if_near(&mut self, limit: f64, distance: f64) {
        if (self.lower..=self.upper).contains(&limit)
            && (self.value - limit).abs() * self.weight.sqrt() <= distance
        {
            (self.value, self.lower, self.upper) = (limit, limit, limit);
        }
    }
}

struct Pools {
    parents: Vec<usize>,
    pools: Vec<Pool>,
}

impl Pools {
    fn of(&mut self, col: usize) -> &mut Pool {
        &mut self.pools[root(&mut self.parents, col)]
    }

    fn merge(&mut self, [a, b]: [usize; 2]) {
        let (a, b) = (root(&mut self.parents, a), root(&mut self.parents, b));
        let (heavy, light) = if self.pools[a].weight >= self.pools[b].weight { (a, b) } else { (b, a) };
        if heavy != light {
            self.parents[light] = heavy;
            let (other, pool) = (self.pools[light], &mut self.pools[heavy]);
            pool.weight += other.weight;
            (pool.lower, pool.upper) = (pool.lower.max(other.lower), pool.upper.min(other.upper));
            pool.set(pool.value + (other.value - pool.value) * (other.weight / pool.weight));
        }
    }

    /// Pools until no `[low, high]` of `orders` is out of order. Passes alternate, so that a cascade runs either way.
    fn sort(&mut self, orders: &mut [[usize; 2]]) {
        let mut is_sorted = false;
        while !std::mem::replace(&mut is_sorted, true) {
            for &[low, high] in &*orders {
                if self.of(low).value > self.of(high).value {
                    self.merge([low, high]);
                    is_sorted = false;
                }
            }
            orders.reverse();
        }
    }

    /// The shortest move that removes this `excess` of `row`, by the pools that are not at a bound.
    fn step(&mut self, row: Row, excess: f64) {
        let mut rates = BTreeMap::new();
        row.entries()
            .for_each(|(col, value)| *rates.entry(root(&mut self.parents, col)).or_insert(0.0) += value);
        let pools = &mut self.pools;
        rates.retain(|&at, rate| {
            *rate != 0.0 && pools[at].lower < pools[at].value && pools[at].value < pools[at].upper
        });
        let length = excess / rates.iter().map(|(&at, rate)| rate * rate / pools[at].weight).sum::<f64>();
        for (at, rate) in rates {
            let pool = &mut pools[at];
            pool.set(pool.value - length * rate / pool.weight);
        }
    }
}

/// The values of `x` that keep `lower <= factor * x <= upper` in floating point, where any does.
pub fn interval(factor: f64, lower: f64, upper: f64) -> (f64, f64) {
    let (factor, lower, upper) =
        if factor > 0.0 { (factor, lower, upper) } else { (-factor, -upper, -lower) };
    let (least, most) = (lower / factor + 0.0, upper / factor + 0.0);
    let inner = (
        if factor * least < lower { least.next_up() } else { least },
        if factor * most > upper { most.next_down() } else { most },
    );
    if inner.0 <= inner.1 { inner } else { (least, most) }
}

/// Rounds a projected `point`, and says whether it is then feasible. `multipliers` tell which rows are tight.
/// A unit step along each coordinate has the length `scales`, and the point came from doubles of the size `inputs`.
/// That is zero if it is right to its own last digit.
pub fn make_feasible(
    constraints: &Constraints,
    multipliers: &[f64],
    scales: &[f64],
    inputs: f64,
    point: &mut [f64],
) -> bool {
    if !point.iter().all(|value| value.is_finite()) {
        return false;
    }
    let (cols, size) = (constraints.rows.cols(), constraints.scale_in(scales, point));
    let reach = inputs.max(size);
    if size <= NEGLIGIBLE * reach && (0..constraints.len()).all(|row| constraints.admits_zero(row)) {
        point[..cols].fill(0.0);
        return true;
    }
    let free = |(&value, scale): (&f64, &f64)| Pool {
        value,
        weight: scale * scale,
        lower: f64::NEG_INFINITY,
        upper: f64::INFINITY,
    };
    let mut pools =
        Pools { parents: (0..cols).collect(), pools: point[..cols].iter().zip(scales).map(free).collect() };
    let (mut orders, mut others, mut tight_bounds) = (Vec::new(), Vec::new(), Vec::new());
    for (row, &multiplier) in multipliers.iter().enumerate() {
        let (lower, upper) = (constraints.lower[row], constraints.upper[row]);
        let mut entries = constraints.rows.row(row).nonzeros();
        match (entries.next(), entries.next(), entries.next()) {
            (Some((col, _)), None, _) if constraints.cap(row).is_finite() => {
                let is_held = multiplier.abs() < constraints.cap(row);
                tight_bounds.push((col, 0.0, reach * if is_held { FEASIBLE } else { NOISE }));
            }
            (Some((col, factor)), None, _) => {
                let ((least, most), pool) = (interval(factor, lower, upper), pools.of(col));
                (pool.lower, pool.upper) = (pool.lower.max(least), pool.upper.min(most));
                pool.set(pool.value);
                let distance = |side: f64| {
                    if side * factor * multiplier > 0.0 { NEGLIGIBLE * reach } else { NOISE * inputs }
                };
                // The side that a multiplier presses on goes first.
                let mut sides = [(col, least, distance(-1.0)), (col, most, distance(1.0))];
                sides.rotate_left(usize::from(factor * multiplier > 0.0));
                tight_bounds.extend(sides);
                others.extend((pool.lower > pool.upper).then_some(row));
            }
            (Some((first, factor)), Some((second, opposite)), None)
                if factor == -opposite && (lower == 0.0 || upper == 0.0) =>
            {
                let [low, high] = if factor > 0.0 { [first, second] } else { [second, first] };
                orders.extend(
                    (upper == 0.0)
                        .then_some([low, high])
                        .into_iter()
                        .chain((lower == 0.0).then_some([high, low])),
                );
                others.extend([lower, upper].iter().any(|limit| limit.is_normal()).then_some(row));
                if multiplier != 0.0
                    && (point[low] - point[high]).abs() * scales[low].min(scales[high]) <= FEASIBLE * reach
                {
                    pools.merge([low, high]);
                }
            }
            _ => others.push(row),
        }
    }
    tight_bounds.into_iter().for_each(|(col, limit, distance)| pools.of(col).pin_if_near(limit, distance));

    // Steps on rows that miss only by noise can leave their neighbours worse off, so the last such point is kept.
    let mut acceptable = None;
    for pass in 0..=MOST_PASSES {
        pools.sort(&mut orders);
        (0..cols).for_each(|col| point[col] = pools.of(col).value);
        let misses = |&row: &usize| {
            let excess = constraints.excess(row, point).abs();
            excess > 0.0 && excess > FEASIBLE * constraints.terms(row, point)
        };
        let missed: Vec<usize> = others.iter().copied().filter(misses).collect();
        let is_noise = |&row: &usize| {
            let units = constraints.rows.row(row).entries().map(|(col, value)| (value / scales[col]).abs());
            constraints.excess(row, point).abs() <= NOISE * inputs * units.sum::<f64>()
        };
        // Pooled bounds that cross by more than rounding contradict each other.
        let is_crossed = |pool: &Pool| pool.lower - pool.upper > FEASIBLE * pool.lower.abs();
        if missed.iter().all(is_noise) && !pools.pools.iter().any(is_crossed) {
            acceptable = Some(point.to_vec());
        }
        if missed.is_empty() || pass == MOST_PASSES {
            break;
        }
        for row in missed {
            let entries = constraints.rows.row(row);
            entries
                .entries()
                .filter(|entry| entry.1 != 0.0)
                .for_each(|(col, _)| pools.of(col).pin_if_near(0.0, NEGLIGIBLE * reach));
            let value: f64 = entries.entries().map(|(col, value)| value * pools.of(col).value).sum();
            pools.step(entries, value - clamp(value, constraints.lower[row], constraints.upper[row]));
        }
    }
    acceptable.map(|kept| point.copy_from_slice(&kept)).is_some()
}
