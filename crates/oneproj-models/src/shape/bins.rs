//! The edges of a binned column, chosen from the rows.
//!
//! A pilot fit gives each such column many fine bins, beside all other columns and under their directions. Dynamic
//! programming then merges neighbours so as to minimise the deviance that is lost, in its quadratic approximation, plus a
//! price for each bin. Means of runs of a monotone sequence are monotone, so the bins keep the directions.

use oneproj::Smoothness;

use super::knots;
use crate::wire::{Axis, Scale, Tally};

/// A bin must earn the price that Schwarz's criterion sets, and this share of all that its column explains. A straight
/// line then gets about ten bins, however many rows show it.
const LEAST_GAIN: f64 = 0.002;
/// The most bins, unless their number is given.
const MOST: usize = 20;
/// In a lattice, a column keeps at least its quartiles: it may matter there without an effect of its own.
const FEWEST_IN_LATTICE: usize = 4;
/// What a column counts for in a lattice until its bins are known.
pub const USUAL: usize = 6;

/// The edges of about `count` fine bins, as round as they can be. A value that fills more than a bin has one to
/// itself, and so has every value if there are at most twice as many.
pub fn fine(values: &Tally, count: usize) -> Vec<f64> {
    let runs = values.runs_and_extremes();
    let count = if runs.len() <= 2 * count { runs.len().max(2) } else { count };
    let due = values.runs().iter().map(|run| run.1).sum::<usize>() / count;
    let heavy = runs.windows(2).filter(|pair| pair[0].1 > due.max(1)).flat_map(|pair| [pair[0].0, pair[1].0]);
    let mut starts = [knots::place(values, count, [].into_iter()), heavy.collect()].concat();
    starts.sort_unstable_by(f64::total_cmp);
    starts.dedup();
    starts.windows(2).map(|pair| roundest(pair[0].midpoint(pair[1]), pair[1])).collect()
}

/// The number with the fewest digits that is above `least` and at most `most`.
fn roundest(least: f64, most: f64) -> f64 {
    let top = least.abs().max(most.abs()).log10().ceil() as i32;
    let units = (top - 15..=top).rev().flat_map(|exponent| [(5.0, exponent), (1.0, exponent)]);
    let below = |(unit, exponent): (f64, i32)| {
        let count = (most / 10f64.powi(exponent) / unit * (1.0 + f64::EPSILON.copysign(most))).floor();
        format!("{}e{exponent}", unit * count).parse::<f64>().ok()
    };
    units.filter_map(below).find(|&number| least < number && number <= most).unwrap_or(most) + 0.0
}

/// A column of fine bins in a pilot fit.
pub struct Pilot<'a> {
    pub axis: &'a Axis,
    /// Its first coordinate.
    pub start: usize,
    pub most: Option<usize>,
    pub is_in_lattice: bool,
}

impl Pilot<'_> {
    /// Its axis with the bins that the `point` calls for, which was fitted to so many `rows`.
    pub fn merged(&self, point: &[f64], found: &Smoothness, rows: usize) -> Axis {
        let (axis, count, most) = (self.axis, self.axis.count(), self.most.unwrap_or(MOST));
        let Scale::Bins { edges } = &axis.scale else { return axis.clone() };
        // A search that was stopped at once leaves only the rows to go by.
        let information = found.information.get(self.start..).unwrap_or(&axis.shares);
        let price = found.noise * (rows as f64).ln();
        let mut cuts = partition(&point[self.start..][..count], &information[..count], price, most);
        if self.is_in_lattice && cuts.len() + 1 < FEWEST_IN_LATTICE.min(most) {
            cuts = quantiles(&axis.shares[..count], FEWEST_IN_LATTICE.min(most));
        }
        let ends: Vec<usize> =
            [0].into_iter().chain(cuts.iter().copied()).chain(count..=axis.fitted()).collect();
        Axis {
            scale: Scale::Bins { edges: cuts.iter().map(|cut| edges[cut - 1]).collect() },
            shares: ends.windows(2).map(|run| axis.shares[run[0]..run[1]].iter().sum()).collect(),
            ..axis.clone()
        }
    }
}

/// Where each run but the first starts, in at most `most` runs of `values` that minimise their weighted squares about
/// the runs' means, plus a `price` each.
fn partition(values: &[f64], weights: &[f64], price: f64, most: usize) -> Vec<usize> {
    let count = values.len();
    // `squares[from][length - 1]`, by Welford's update.
    let from = |from: usize| {
        let grow = |(total, mean, squares): &mut (f64, f64, f64), at: usize| {
            let (weight, distance) = (weights[at], values[at] - *mean);
            *total += weight;
            *mean += if weight > 0.0 { distance * weight / *total } else { 0.0 };
            *squares += weight * distance * (values[at] - *mean);
            Some(*squares)
        };
        (from..count).scan((0.0, values[from], 0.0), grow).collect()
    };
    let squares: Vec<Vec<f64>> = (0..count).map(from).collect();
    let price = price.max(LEAST_GAIN * squares[0][count - 1]);
    // For each last value, the cost and the cuts of the best runs up to it.
    let mut best: Vec<(f64, Vec<usize>)> = squares[0].iter().map(|&cost| (cost, Vec::new())).collect();
    for _ in 1..most.min(count) {
        for last in (1..count).rev() {
            for cut in 1..=last {
                let cost = best[cut - 1].0 + squares[cut][last - cut] + price;
                if cost < best[last].0 {
                    best[last] = (cost, [&best[cut - 1].1[..], &[cut]].concat());
                }
            }
        }
    }
    best.swap_remove(count - 1).1
}

/// Where each run but the first starts, in up to so many `parts` of about equal `shares`.
fn quantiles(shares: &[f64], parts: usize) -> Vec<usize> {
    let (due, mut below) = (shares.iter().sum::<f64>() / parts as f64, 0.0);
    let part_of = |share: &f64| {
        below += share;
        (((below - share / 2.0) / due) as usize).min(parts - 1)
    };
    let each: Vec<usize> = shares.iter().map(part_of).collect();
    (1..each.len()).filter(|&at| each[at] != each[at - 1]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_cut_where_that_is_worth_its_price() {
        let (values, weights) = ([0.0, 0.1, 0.0, 2.0, 2.1, 5.0], [1.0; 6]);
        assert_eq!(partition(&values, &weights, 0.1, 9), [3, 5]);
        assert_eq!(partition(&values, &weights, 0.1, 2), [5]);
        assert!(partition(&values, &weights, 99.0, 9).is_empty());
    }

    #[test]
    fn edges_are_round() {
        let ranges = [(24.5, 25.0), (7073.0, 7298.0), (-0.4, 0.3), (0.25, 0.3), (-17.5, -13.0)];
        assert_eq!(ranges.map(|(least, most)| roundest(least, most)), [25.0, 7200.0, 0.0, 0.3, -15.0]);
    }
}
