//! Where a numeric column's curve may bend.

use super::axis::wrap;
use crate::wire::Tally;

/// The knots of a curve grow as this multiple of the cube root of the rows, within these limits. The
/// penalty, not their number, sets the smoothness, so more of them cost only time.
const PER_CUBE_ROOT: f64 = 2.0;
const FEWEST: usize = 10;
const MOST: usize = 64;
/// That time grows as the cube of all curves' knots, so many curves share this many, but keep `AMONG_MANY` each.
const SHARED: usize = 512;
const AMONG_MANY: usize = 32;
/// The cells of a lattice grow as the square root of the rows, and the knots of its axes have limits too.
const CELLS_PER_ROOT: f64 = 2.0;
const MOST_CELLS: f64 = 256.0;
const FEWEST_IN_LATTICE: usize = 3;
const MOST_IN_LATTICE: usize = 32;
/// Knots closer than this share of the median gap differ by rounding, and a slope between them is noise.
const DISTINCT: f64 = 1e-6;
/// In a single pass, the range of a column weighs this much beside its rows, since more may come where few are now.
const ROOM: f64 = 0.5;
/// A gap between its knots is split once it holds this many even shares of the weight, or this part of it all.
const CROWDED: f64 = 6.0;
const MOST_IN_A_GAP: f64 = 0.75;
/// A cycle's knots in a single pass, which cannot follow the rows. Hours and months fall on them.
pub const OF_FIXED_CYCLE: usize = 48;

/// For each of so many `curves`.
pub fn of_curve(rows: usize, curves: usize) -> usize {
    let most = (SHARED / curves.max(1)).clamp(AMONG_MANY, MOST);
    ((PER_CUBE_ROOT * (rows as f64).cbrt()) as usize).clamp(FEWEST, most)
}

/// For each of the `open` axes of a lattice whose other axes span `given` cells.
pub fn of_lattice(rows: usize, given: f64, open: usize) -> usize {
    let cells = (CELLS_PER_ROOT * (rows as f64).sqrt()).min(MOST_CELLS) / given;
    (cells.powf((open as f64).recip()).round() as usize).clamp(FEWEST_IN_LATTICE, MOST_IN_LATTICE)
}

/// At most `count` of `values`, with the least and the greatest, and the `wanted` that lie between those.
///
/// They are quantiles in which a distinct value weighs the square root of its rows. So knots follow the
/// data, yet a value that fills 95% of a column leaves most of them to the other 5%.
pub fn place(values: &Tally, count: usize, wanted: impl Iterator<Item = f64>) -> Vec<f64> {
    quantiles(&weighted(values), count, wanted)
}

/// The same round a `cycle`, from its start and without its end. Without `values` they are even. There are at least three.
pub fn place_in_cycle(
    values: Option<&Tally>,
    cycle @ [start, end]: [f64; 2],
    count: usize,
    wanted: impl Iterator<Item = f64>,
) -> Vec<f64> {
    let even = |count: usize| (1..count).map(move |at| start + (end - start) * at as f64 / count as f64);
    let inner: Vec<(f64, f64)> = match values {
        Some(values) => weighted(values).into_iter().map(|run| (wrap(run.0, cycle), run.1)).collect(),
        None => even(count).map(|knot| (knot, 1.0)).collect(),
    };
    let mut runs = [vec![(start, 0.0), (end, 0.0)], inner].concat();
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let join = |same: &[(f64, f64)]| (same[0].0, same.iter().map(|run| run.1 * run.1).sum::<f64>().sqrt());
    let runs: Vec<_> = runs.chunk_by(|a, b| a.0 == b.0).map(join).collect();
    let mut knots = quantiles(&runs, count + 1, wanted);
    if knots.len() <= 3 {
        knots = distinct(knots.into_iter().chain(even(3)).collect());
    }
    knots.pop();
    knots
}

fn weighted(values: &Tally) -> Vec<(f64, f64)> {
    values.runs().into_iter().map(|(value, rows)| (value, (rows as f64).sqrt())).collect()
}

fn quantiles(runs: &[(f64, f64)], count: usize, wanted: impl Iterator<Item = f64>) -> Vec<f64> {
    let (Some(&(least, _)), Some(&(most, _))) = (runs.first(), runs.last()) else { return vec![0.0] };
    let (mut left, mut mass) = (runs.len(), runs.iter().map(|run| run.1).sum::<f64>());
    let (mut knots, mut since) = (Vec::new(), 0.0);
    for &(value, weight) in runs {
        // Each knot shares out anew what is left, so that a heavy value does not swallow several.
        let free = count - knots.len();
        (since, left) = (since + weight, left - 1);
        if knots.is_empty() || left < free || (free > 1 && since >= mass / free as f64) {
            knots.push(value);
            (mass, since) = (mass - since, 0.0);
        }
    }
    knots.extend(wanted.filter(|&knot| least < knot && knot < most));
    distinct(knots)
}

/// The knots of a single pass for all its `values` so far, after the `earlier` ones. They are as many as a whole fit has
/// `placed`, and include the `fixed`.
///
/// The earlier rows are known only by their sums at the earlier knots. Those stay exact if knots are added beyond
/// them and dropped among them. A knot is added among them only where rows have come to crowd, and the second result
/// says so: the earlier rows there then speak only of the chord across the gap.
pub fn follow(earlier: &[f64], placed: &[f64], values: &Tally, fixed: &[f64]) -> (Vec<f64>, bool) {
    let (mut runs, count) = (weighted(values), placed.len());
    // If every value is a knot, no row lies between two.
    if runs.len() <= count {
        return (placed.to_vec(), false);
    }
    let (least, most) = (placed[0], placed[count - 1]);
    let room = ROOM * runs.iter().map(|run| run.1).sum::<f64>();
    let mut below = vec![0.0];
    for at in 0..runs.len() {
        runs[at].1 += room * ((runs[at].0 - runs[at.saturating_sub(1)].0) / (most - least));
        below.push(below[at] + runs[at].1);
    }
    let between = |from: f64, to: f64| {
        below[runs.partition_point(|run| run.0 < to)] - below[runs.partition_point(|run| run.0 <= from)]
    };

    let earlier: Vec<f64> = earlier.iter().copied().filter(|knot| (least..=most).contains(knot)).collect();
    let gap_of = |knot: f64| earlier.windows(2).find(|gap| gap[0] < knot && knot < gap[1]);
    let crowded = below[runs.len()] * MOST_IN_A_GAP.min(CROWDED / count as f64);
    let mut knots = quantiles(&runs, count, [].into_iter());
    knots.retain(|&knot| gap_of(knot).is_none_or(|gap| between(gap[0], gap[1]) > crowded));
    let mut knots = distinct([&knots[..], &earlier].concat());
    knots.extend(fixed);
    knots.sort_unstable_by(f64::total_cmp);
    knots.dedup();
    while knots.len() > count {
        let free = (1..knots.len() - 1).filter(|&at| !fixed.contains(&knots[at]));
        let merged = free.map(|at| (at, between(knots[at - 1], knots[at + 1])));
        let Some((lightest, _)) = merged.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        knots.remove(lightest);
    }
    let has_split = knots.iter().any(|&knot| gap_of(knot).is_some());
    (knots, has_split)
}

/// Some knots in rising order, without those that differ from a neighbour by rounding. The ends stay.
fn distinct(mut knots: Vec<f64>) -> Vec<f64> {
    knots.sort_unstable_by(f64::total_cmp);
    knots.dedup();
    let most = knots[knots.len() - 1];
    let mut gaps: Vec<f64> = knots.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let least_gap = DISTINCT * gaps.get(gaps.len() / 2).unwrap_or(&0.0);
    knots.dedup_by(|later, earlier| *later - *earlier < least_gap);
    knots.pop();
    knots.push(most);
    knots
}

/// At most `count` of `knots`, evenly by their order, with the first and the last.
pub fn thin(knots: &[f64], count: usize) -> Vec<f64> {
    if knots.len() <= count {
        return knots.to_vec();
    }
    (0..count).map(|at| knots[(at * (knots.len() - 1) + (count - 1) / 2) / (count - 1)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_of_mostly_zeros_keeps_all_its_knots() {
        let values = (0..10_000).map(|row| if row < 9500 { 0.0 } else { f64::from(row - 9499) });
        let knots = place(&Tally::of(values), 11, [].into_iter());
        assert_eq!(knots, (0..=10).map(|at| f64::from(50 * at)).collect::<Vec<_>>());
        assert_eq!(thin(&knots, 3), [0.0, 250.0, 500.0]);
    }

    /// The knots after each of a hundred batches, and whether a gap was ever split.
    fn followed(value: impl Fn(f64) -> f64, fixed: &[f64]) -> (Vec<f64>, bool) {
        (1..=100).fold((Vec::new(), false), |(earlier, was_split), batch| {
            let values = Tally::of((0..50 * batch).map(|row| value(f64::from(row))));
            let ideal = place(&values, 20, fixed.iter().copied());
            let fixed: Vec<f64> = fixed.iter().copied().filter(|knot| ideal.contains(knot)).collect();
            let (knots, has_split) = follow(&earlier, &ideal, &values, &fixed);
            assert_eq!(knots.len(), ideal.len());
            (knots, was_split || has_split)
        })
    }

    fn widest_gap(knots: &[f64]) -> f64 {
        knots.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
    }

    #[test]
    fn knots_follow_a_range_that_grows_and_lose_nothing() {
        for sign in [1.0, -1.0] {
            let (knots, has_split) = followed(|row| sign * row, &[sign * 77.5]);
            assert!(!has_split && knots.contains(&(sign * 77.5)) && knots.contains(&(sign * 4999.0)));
            assert!(widest_gap(&knots) <= 2.0 * 5000.0 / 19.0, "{knots:?}");
        }
    }

    #[test]
    fn a_gap_that_fills_later_is_split() {
        let (knots, has_split) = followed(|row| if row == 0.0 { 5000.0 } else { row }, &[]);
        assert!(has_split && widest_gap(&knots) <= CROWDED * 5000.0 / 19.0, "{knots:?}");
    }

    #[test]
    fn few_values_are_all_knots_unless_they_differ_by_rounding() {
        let knots =
            place(&Tally::of([1.0, 0.3, 0.1 + 0.2, -0.0, 0.0].into_iter()), 10, [0.5, 7.0].into_iter());
        assert_eq!(knots, [0.0, 0.3, 0.5, 1.0]);
    }
}
