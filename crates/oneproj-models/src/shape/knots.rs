//! Where a numeric column's curve may bend.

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
const MOST_IN_LATTICE: usize = 16;
/// Knots closer than this share of the median gap differ by rounding, and a slope between them is noise.
const DISTINCT: f64 = 1e-6;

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
    let runs = values.runs();
    let (Some(&(least, _)), Some(&(most, _))) = (runs.first(), runs.last()) else { return vec![0.0] };
    let runs = || runs.iter().map(|&(value, rows)| (value, (rows as f64).sqrt()));
    let (mut left, mut mass) = runs().fold((0, 0.0), |(left, mass), run| (left + 1, mass + run.1));
    let (mut knots, mut since) = (Vec::new(), 0.0);
    for (value, weight) in runs() {
        // Each knot shares out anew what is left, so that a heavy value does not swallow several.
        let free = count - knots.len();
        (since, left) = (since + weight, left - 1);
        if knots.is_empty() || left < free || (free > 1 && since >= mass / free as f64) {
            knots.push(value);
            (mass, since) = (mass - since, 0.0);
        }
    }
    knots.extend(wanted.filter(|&knot| least < knot && knot < most));
    knots.sort_unstable_by(f64::total_cmp);
    knots.dedup();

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

    #[test]
    fn few_values_are_all_knots_unless_they_differ_by_rounding() {
        let knots =
            place(&Tally::of([1.0, 0.3, 0.1 + 0.2, -0.0, 0.0].into_iter()), 10, [0.5, 7.0].into_iter());
        assert_eq!(knots, [0.0, 0.3, 0.5, 1.0]);
    }
}
