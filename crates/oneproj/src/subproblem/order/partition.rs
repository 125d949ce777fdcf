//! Recursive partitioning, for any order (Maxwell and Muckstadt 1985; Hochbaum and Queyranne 2003).
//!
//! The coordinates whose projection exceeds a level `t` form the upper set with the greatest sum of `w (target - t)`.
//! That is a minimum cut, and its two sides are problems of their own. A region that no cut divides at its mean takes
//! that value, and the flow which proves so holds the multipliers. Each flow starts from that of the larger region.

use std::ops::Range;

use super::grid::Grid;
use super::isotonic::{FREE, Isotonic, mean};
use super::network::{Network, Way};
use crate::context::{Context, Stopped};

/// Connected regions that wait to be cut.
struct Regions {
    nodes: Vec<u32>,
    /// A stretch of the nodes, and the least and the largest value that the cuts so far leave it.
    waiting: Vec<(Range<usize>, [f64; 2])>,
}

impl Regions {
    /// The whole order, or what cheaper cuts leave of a `grid`.
    fn new(problem: &Isotonic, network: &mut Network, grid: Option<&Grid>) -> Self {
        let (mut nodes, mut parts, mut owners) = (Vec::new(), Vec::new(), vec![0; network.excess.len()]);
        if let Some(grid) = grid {
            grid.partition(problem, |members, range| {
                let first = nodes.len();
                nodes.extend(members.inspect(|&node| owners[node as usize] = first as u32 + 1));
                parts.push((first..nodes.len(), range));
            });
            nodes.iter().for_each(|&node| {
                network.retain(node, |head| owners[head as usize] == owners[node as usize])
            });
        }
        let first = nodes.len();
        nodes.extend((0..).zip(owners).filter(|node| node.1 == 0).map(|node| node.0));
        parts.push((first..nodes.len(), FREE));
        let mut regions = Self { nodes, waiting: Vec::new() };
        parts.into_iter().for_each(|(span, range)| regions.add(network, span, range));
        regions
    }

    fn add(&mut self, network: &mut Network, span: Range<usize>, range: [f64; 2]) {
        let mut start = span.start;
        for size in network.connect(&mut self.nodes[span]) {
            self.waiting.push((start..start + size, range));
            start += size;
        }
    }
}

/// Writes the projection into `point`, and leaves the multipliers of the edges and the bounds as the flows and the
/// excesses of `network`. False if the bounds contradict the order.
pub fn project(
    problem: &Isotonic,
    network: &mut Network,
    grid: Option<&Grid>,
    point: &mut [f64],
    context: &Context,
) -> Result<bool, Stopped> {
    let mut regions = Regions::new(problem, network, grid);
    'regions: while let Some((span, range)) = regions.waiting.pop() {
        let nodes = &mut regions.nodes[span.clone()];
        let (level, is_bound) = choose_level(problem, nodes, range);
        network.supply(nodes, |node| problem.pull(node, level));
        for way in [Way::Up, Way::Down].into_iter().take(1 + usize::from(is_bound)) {
            let (side, sign) = (way as usize, way.sign());
            let forced = |node| is_bound && sign * problem.bounds(node)[1 - side] > sign * level;
            let barred = |node| is_bound && sign * problem.bounds(node)[side] <= sign * level;
            let Some(count) = network.cut(nodes, way, forced, barred, context)? else { return Ok(false) };
            // Only rounding can put a whole region beyond its mean, or any of it beyond its range.
            if count > 0 && (count < nodes.len() || (is_bound && range[side] != level)) {
                let (mut beyond, mut rest) = (range, range);
                beyond[1 - side] = sign * (sign * level).next_up().min(sign * range[side]);
                rest[side] = level;
                regions.add(network, span.start..span.start + count, beyond);
                regions.add(network, span.start + count..span.end, rest);
                continue 'regions;
            }
        }
        nodes.iter().for_each(|&node| point[node as usize] = level);
    }
    Ok(true)
}

/// The mean of `nodes` within `range`, or else the median of the bounds that it touches or breaks, and which it is.
fn choose_level(problem: &Isotonic, nodes: &[u32], [least, most]: [f64; 2]) -> (f64, bool) {
    let nodes = || nodes.iter().map(|&node| node as usize);
    let mean = mean(nodes().map(|node| [problem.weight(node), problem.target(node)])).max(least).min(most);
    let mut broken = Vec::new();
    for [lower, upper] in nodes().map(|node| problem.bounds(node)) {
        broken.extend((lower >= mean).then_some(lower));
        broken.extend((upper <= mean).then_some(upper));
    }
    match broken.len() {
        0 => (mean, false),
        count => (*broken.select_nth_unstable_by(count / 2, f64::total_cmp).1, true),
    }
}
