//! A column as small integer codes, and the axes that it may have in a lattice.

use crate::shape::axis::Spot;
use crate::shape::cells::{Cells, Locator};
use crate::wire::Axis;

/// A column with more nodes than this is in no pair: few of its levels could have the rows for one.
const MOST_NODES: usize = 1024;
/// The most knots in a lattice, and the fewest.
const MOST_KNOTS: usize = 65;
const FEWEST_KNOTS: usize = 3;
/// The knots at which a pair is first tried.
const FIRST_KNOTS: usize = 9;
/// The segments of a curve with few knots are split, until they are about so many. A line's one segment does not follow
/// the rows, and takes more.
const FEWEST_CODES: usize = 16;
const CODES_OF_LINE: usize = 128;

/// One axis of a column.
pub struct Resolution {
    pub axis: Axis,
    /// For each code, the two nodes around it, with their weights.
    pub stencils: Vec<[(usize, f64); 2]>,
}

pub struct Column {
    /// For each row, the nearest of some points on the axis, which are in order.
    pub codes: Vec<u16>,
    /// From fine to coarse. Each has the knots of the next, so a shape that holds at the finest one's holds everywhere.
    pub resolutions: Vec<Resolution>,
}

impl Column {
    /// For some `rows` of a column's `cells`, on its `own` axis. `finest` is the only axis if its knots `are_given`.
    pub fn new(
        own: &Axis,
        finest: &Axis,
        are_given: bool,
        (cells, rows): (&Cells, &[usize]),
    ) -> Option<Self> {
        let mut axes = vec![finest.thinned(usize::MAX)];
        while let Some(knots) =
            axes[axes.len() - 1].knots().filter(|it| it.len() > FEWEST_KNOTS && !are_given)
        {
            axes.push(axes[axes.len() - 1].thinned(knots.len() / 2 + 1));
        }
        axes.retain(|axis| are_given || axis.knots().is_none_or(|knots| knots.len() <= MOST_KNOTS));
        if !(2..=MOST_NODES).contains(&axes[0].fitted()) {
            return None;
        }
        let grid = if own.count() > MOST_KNOTS { &axes[0] } else { own };
        let fewest = if grid.is_line { CODES_OF_LINE } else { FEWEST_CODES };
        let parts = if grid.knots().is_some() { (fewest / grid.segments().max(1)).max(1) } else { 1 };
        let place = |(node, along): (usize, f64)| {
            let part = (along.clamp(0.0, 1.0) * parts as f64 + 0.5) as usize;
            // The end of a cycle is not the first special code.
            (if part == parts { grid.after(node) * parts } else { node * parts + part }) as u16
        };
        let (locator, mut ranks) = (Locator::new(cells, grid), vec![None; (grid.size() + 1) * parts]);
        let mut codes: Vec<u16> = rows.iter().map(|&row| place(locator.locate(row))).collect();
        codes.iter().for_each(|&code| ranks[usize::from(code)] = Some(0));
        let mut points = Vec::new();
        for (code, rank) in ranks.iter_mut().enumerate().filter(|pair| pair.1.is_some()) {
            *rank = Some(points.len() as u16);
            points.push(between(grid, code / parts, (code % parts) as f64 / parts as f64));
        }
        codes.iter_mut().for_each(|code| *code = ranks[usize::from(*code)].unwrap_or(0));
        let resolution = |axis: Axis| Resolution {
            stencils: points.iter().map(|&point| stencil(&axis, point)).collect(),
            axis,
        };
        Some(Self { codes, resolutions: axes.into_iter().map(resolution).collect() })
    }

    /// Among the model's columns.
    pub fn position(&self) -> usize {
        self.resolutions[0].axis.column
    }

    /// The number of distinct codes.
    pub fn count(&self) -> usize {
        self.resolutions[0].stencils.len()
    }

    /// The resolution at which a pair is first tried.
    pub fn first(&self) -> usize {
        let is_coarse = |resolution: &Resolution| resolution.axis.count() <= FIRST_KNOTS;
        self.resolutions.iter().position(is_coarse).unwrap_or(0)
    }

    /// The nearest node of each of these `rows` at that resolution, and the number of nodes.
    pub fn coarse(&self, rows: &[usize]) -> (Vec<u16>, usize) {
        let Resolution { axis, stencils } = &self.resolutions[self.first()];
        // All rows of a skewed column are nearest to one end of its line, so they are parted at their mean.
        let middle = match axis.shares[..] {
            [lower, upper, ..] if axis.is_line => upper / (lower + upper),
            _ => 0.5,
        };
        let nearest = |&row: &usize| {
            let [lower, upper] = stencils[usize::from(self.codes[row])];
            (if upper.1 > middle { upper.0 } else { lower.0 }) as u16
        };
        (rows.iter().map(nearest).collect(), axis.fitted())
    }
}

/// The point that lies so far `along` the segment after a node.
fn between(axis: &Axis, node: usize, along: f64) -> Spot {
    match along == 0.0 {
        true => axis.spot(node),
        false => Spot::Number(axis.position(node) * (1.0 - along) + axis.position(node + 1) * along),
    }
}

/// The last segment of a cycle goes to its nearer end, which keeps a lattice's equations banded.
fn stencil(axis: &Axis, point: Spot) -> [(usize, f64); 2] {
    let (node, along) = axis.locate(point);
    let after = axis.after(node);
    if along != 0.0 && after > node {
        return [(node, 1.0 - along), (after, along)];
    }
    let nearest = if along > 0.5 { after } else { node };
    [(nearest, 1.0), (nearest, 0.0)]
}
