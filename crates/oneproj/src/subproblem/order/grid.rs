//! Grids of two dimensions, whose minimum cuts a dynamic programme finds in one pass (Spouge, Wan and Wilbur 2003).
//!
//! An upper set holds an end of each row, which starts no later than the end that it holds of the row before.

use std::ops::Range;

use super::NONE;
use super::isotonic::{FREE, Isotonic, intersection, mean};

pub struct Grid {
    width: usize,
    /// The coordinate in each cell, row after row. The order rises along the rows and down the columns.
    cells: Vec<u32>,
}

/// The cells that lie between two staircases, as a stretch of each row.
type Band = Vec<Range<usize>>;

impl Grid {
    /// The grid that these `[low, high]` edges form, if they form one and nothing else.
    pub fn of(edges: impl Iterator<Item = [u32; 2]>, nodes: usize) -> Option<Self> {
        let (mut above, mut is_start) = (vec![[NONE; 2]; nodes], vec![true; nodes]);
        for [low, high] in edges {
            *above[low as usize].iter_mut().find(|slot| **slot == NONE || **slot == high)? = high;
            is_start[high as usize] = false;
        }
        let corner = above.iter().zip(is_start).position(|(above, is_start)| is_start && above[1] != NONE)?;
        let other = |node: u32, known: u32| match *above.get(node as usize)? {
            [found, skipped] | [skipped, found] if skipped == known => Some(found),
            _ => None,
        };
        // Of the two above a cell of the first row, the next row's is the one that is also above its last cell.
        let (mut cells, [mut next, mut under]) = (vec![corner as u32], above[corner]);
        while next != NONE && cells.len() < nodes {
            cells.push(next);
            under = *above[next as usize]
                .iter()
                .find(|&&it| it != NONE && above[under as usize].contains(&it))?;
            next = other(next, under)?;
        }
        let (width, mut at) = (cells.len(), 0);
        while at < cells.len() && cells.len() <= nodes {
            let next = if (at + 1) % width == 0 { NONE } else { *cells.get(at + 1)? };
            let under = other(cells[at], next)?;
            if under != NONE && cells.len() != at + width {
                return None;
            }
            cells.extend((under != NONE).then_some(under));
            at += 1;
        }
        // Each cell has shown the right edges. It remains that they are all there is, each once.
        let is_whole = cells.iter().all(|&node| {
            std::mem::replace(&mut above[node as usize], [NONE; 2]) != [NONE; 2]
                || Some(&node) == cells.last()
        });
        (is_whole && cells.len() % width == 0 && above.iter().all(|it| it[0] == NONE))
            .then_some(Self { width, cells })
    }

    /// Partitions the grid as far as no bound has a say. Calls `leave` with the coordinates of each region that is
    /// left, and with the least and the largest value that it can take.
    pub fn partition(
        &self,
        problem: &Isotonic,
        mut leave: impl FnMut(&mut dyn Iterator<Item = u32>, [f64; 2]),
    ) {
        let nodes = || self.cells.iter().map(|&node| node as usize);
        let terms: Vec<[f64; 2]> = nodes().map(|node| [problem.weight(node), problem.target(node)]).collect();
        let [floor, ceiling] = nodes().map(|node| problem.bounds(node)).fold(FREE, intersection);
        let rows = (0..terms.len()).step_by(self.width).map(|first| first..first + self.width);
        let (mut bands, mut gains): (Vec<(Band, _)>, _) = (vec![(rows.collect(), FREE)], Vec::new());
        while let Some((band, [least, most])) = bands.pop() {
            let cells = band.iter().flat_map(|row| &terms[row.clone()]);
            let level = mean(cells.copied()).max(least).min(most);
            let is_open = floor.max(least) < level && level < ceiling.min(most);
            let starts = if is_open { self.cut(&band, &terms, level, &mut gains) } else { Vec::new() };
            let rows = || band.iter().zip(&starts);
            if rows().all(|(row, &start)| start == row.start) || rows().all(|(row, &start)| start == row.end)
            {
                leave(&mut band.iter().flat_map(|row| &self.cells[row.clone()]).copied(), [least, most]);
                continue;
            }
            let lower: Band =
                rows().map(|(row, &start)| row.start..start).filter(|it| !it.is_empty()).collect();
            let upper: Band =
                rows().map(|(row, &start)| start..row.end).filter(|it| !it.is_empty()).collect();
            for (side, range) in [(lower, [least, level]), (upper, [level, most])] {
                let parts = side.chunk_by(|row, next| {
                    next.start < row.end + self.width && row.start + self.width < next.end
                });
                bands.extend(parts.map(|part| (part.to_vec(), range)));
            }
        }
    }

    /// Where the least upper set with the greatest sum of `weight (target - level)` starts in each row of `band`.
    fn cut(&self, band: &Band, terms: &[[f64; 2]], level: f64, gains: &mut Vec<f64>) -> Vec<usize> {
        // For each row from its end back, the best sum up to that row with a start there or later.
        gains.clear();
        let mut before = (0, 0);
        for (at, row) in band.iter().enumerate() {
            let (first, (earlier, end)) = (gains.len(), before);
            let (mut sum, mut best) = (0.0, f64::NEG_INFINITY);
            for start in (row.start..=row.end).rev() {
                let carried = if at == 0 {
                    0.0
                } else {
                    gains[(earlier + end - start).min(first - 1)] - gains[first - 1]
                };
                best = if sum + carried > best { sum + carried } else { best };
                gains.push(best);
                let [weight, target] = terms[start.saturating_sub(1)];
                sum += weight * (target - level);
            }
            before = (first, row.end + self.width);
        }
        let (mut starts, mut earliest) = (vec![0; band.len()], 0);
        for (row, start) in band.iter().zip(&mut starts).rev() {
            let own = &gains[gains.len() - row.len() - 1..];
            let best = own[row.end - earliest.max(row.start)];
            *start = row.end - own.partition_point(|&gain| gain < best);
            earliest = start.saturating_sub(self.width);
            gains.truncate(gains.len() - row.len() - 1);
        }
        starts
    }
}
