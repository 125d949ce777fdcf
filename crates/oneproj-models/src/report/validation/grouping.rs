//! The groups that one column sorts rows into, and the share of the training rows in each.

use crate::fit::Scored;
use crate::report::shape::brief;
use crate::shape::{Node, Placed};
use crate::wire::{Axis, Histogram, Scale};

/// Beyond the commonest so many levels, the others are one group.
const MOST_LEVELS: usize = 50;
/// The least share of the training rows in a range that is made of knots.
const LEAST_SHARE: f64 = 0.08;
/// The stability index takes a smaller share for this one, as is customary, and so stays finite.
const EMPTY: f64 = 1e-4;

pub struct Grouping {
    pub labels: Vec<String>,
    /// For each of the first groups, if those are ranges, its least value.
    pub starts: Vec<f64>,
    /// Each group's share of the training weight, if that is known.
    pub training: Option<Vec<f64>>,
    /// The group of each row.
    pub members: Vec<usize>,
    /// How many of the first groups lie in order.
    pub ordered: usize,
}

impl Grouping {
    /// Levels and bins are groups. Any other numbers are cut as the `histogram` of the training rows is, if there is one.
    pub fn new(axis: &Axis, histogram: Option<&Histogram>, placed: &Placed, rows: &[Scored]) -> Self {
        match &axis.scale {
            Scale::Levels { .. } => Self::of_levels(axis, placed, rows),
            Scale::Bins { edges } => {
                let shares = axis.shares[..axis.count()].to_vec();
                Self::of_ranges(axis, edges, Some(shares), placed, rows)
            }
            Scale::Knots { .. } | Scale::Cycle { .. } => {
                let ordinary = 1.0 - axis.shares.iter().skip(axis.count()).sum::<f64>();
                let kept = histogram
                    .map(|it| (it.edges.clone(), it.shares.iter().map(|share| ordinary * share).collect()));
                if let Some((edges, shares)) = kept.or_else(|| between_knots(axis)) {
                    return Self::of_ranges(axis, &edges, Some(shares), placed, rows);
                }
                let number = |row: &Scored| Some((placed.number(axis, row.row)?, row.exposure));
                let own = Histogram::of(&rows.iter().filter_map(number).collect::<Vec<_>>());
                Self::of_ranges(axis, &own.unwrap_or_default().edges, None, placed, rows)
            }
        }
    }

    fn of_levels(axis: &Axis, placed: &Placed, rows: &[Scored]) -> Self {
        let mut kept: Vec<usize> = (0..axis.count()).collect();
        kept.sort_by(|&a, &b| axis.shares[b].total_cmp(&axis.shares[a]));
        kept.truncate(MOST_LEVELS);
        kept.sort_unstable();
        let ordered = if axis.is_ordered() { kept.len() } else { 0 };
        kept.extend(axis.count()..axis.size());
        let group = |node: usize| kept.binary_search(&node).unwrap_or(kept.len());
        let mut training = vec![0.0; kept.len() + 1];
        axis.shares.iter().enumerate().for_each(|(node, share)| training[group(node)] += share);
        Self {
            labels: kept
                .iter()
                .map(|&node| axis.node(node).to_string())
                .chain(["(other levels)".into()])
                .collect(),
            starts: Vec::new(),
            training: Some(training),
            members: rows.iter().map(|row| group(placed.node(axis, row.row))).collect(),
            ordered,
        }
    }

    /// Special codes and missing values follow the ranges.
    fn of_ranges(
        axis: &Axis,
        edges: &[f64],
        shares: Option<Vec<f64>>,
        placed: &Placed,
        rows: &[Scored],
    ) -> Self {
        let ends = [&[f64::NEG_INFINITY], edges, &[f64::INFINITY]].concat();
        let (ranges, others) =
            (ends.array_windows().map(|&ends| Node::Bin(ends, axis.kind)), axis.count()..axis.size());
        let group = |row: &Scored| match placed.number(axis, row.row) {
            Some(number) => edges.partition_point(|&edge| edge <= number),
            None => edges.len() + 1 + placed.node(axis, row.row) - axis.count(),
        };
        let other_shares = others.clone().map(|node| axis.shares.get(node).copied().unwrap_or(0.0));
        Self {
            labels: ranges.chain(others.map(|node| axis.node(node))).map(brief).collect(),
            starts: ends[..=edges.len()].into(),
            training: shares.map(|shares| shares.into_iter().chain(other_shares).collect()),
            members: rows.iter().map(group).collect(),
            ordered: edges.len() + 1,
        }
    }
}

/// For a curve without a histogram: edges midway between knots, and shares that are exact if the rows lie on knots, and
/// close if they spread smoothly.
fn between_knots(axis: &Axis) -> Option<(Vec<f64>, Vec<f64>)> {
    let Scale::Knots { knots, .. } = &axis.scale else { return None };
    let (mut edges, mut shares) = (Vec::new(), vec![0.0]);
    for (node, share) in axis.shares.iter().take(knots.len()).enumerate() {
        if shares[edges.len()] >= LEAST_SHARE {
            edges.push(knots[node - 1].midpoint(knots[node]));
            shares.push(0.0);
        }
        shares[edges.len()] += share;
    }
    (!axis.is_line && !axis.shares.is_empty()).then_some((edges, shares))
}

/// The population stability index of pairs of shares: `sum((now - then) ln(now / then))`.
pub fn stability(shares: impl Iterator<Item = (f64, f64)>) -> f64 {
    let shares = shares.map(|(now, then)| (now.max(EMPTY), then.max(EMPTY)));
    shares.fold(0.0, |sum, (now, then)| sum + (now - then) * (now / then).ln())
}
