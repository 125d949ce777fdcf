//! Evening out a diagonal preconditioner among the coordinates that constraints compare.
//!
//! In its norm, a row moves its lightest coordinate most. Two rows that share a very light one are thus nearly
//! parallel, and Hildreth's sweeps converge slowly on them: on a lattice, a corner that the data never reach can cost
//! thousands. Making it heavier only shortens its own gradient steps.

use super::constraints::Constraints;
use super::rounding::root;

/// A row with at most this many entries, within this ratio of each other, compares like with like.
const MOST_ENTRIES: usize = 4;
const MOST_RATIO: f64 = 4.0;
/// The least entry of a group, as a share of its mean. More means fewer sweeps and more steps.
const LEAST_SHARE: f64 = 0.15;

/// Groups of coordinates that share a unit, because chains of such rows link them.
pub struct Exchangeable {
    /// Each coordinate's group, as one member of it, and the number of rows that pass through it.
    groups: Vec<(usize, u32)>,
}

impl Exchangeable {
    pub fn of(constraints: &Constraints) -> Self {
        let cols = constraints.rows.cols();
        let (mut parents, mut degrees): (Vec<usize>, _) = ((0..cols).collect(), vec![0u32; cols]);
        for row in (0..constraints.len()).map(|row| constraints.rows.row(row)) {
            let entries = row.nonzeros();
            let sizes = entries.clone().take(MOST_ENTRIES + 1).map(|entry| entry.1.abs());
            let (count, least, most) = sizes.fold((0, f64::MAX, 0f64), |(count, least, most), size| {
                (count + 1, least.min(size), most.max(size))
            });
            if (2..=MOST_ENTRIES).contains(&count) && most <= MOST_RATIO * least {
                let mut group = None;
                for (col, _) in entries {
                    degrees[col] += 1;
                    let own = root(&mut parents, col);
                    parents[own] = *group.get_or_insert(own);
                }
            }
        }
        Self { groups: (0..cols).map(|col| (root(&mut parents, col), degrees[col])).collect() }
    }

    /// Raises each entry to a share of its group's mean. One that a single row passes through does no harm, unless it is zero.
    pub fn even_out(&self, diagonal: &mut [f64]) {
        let mut totals = vec![(0.0, 0.0); self.groups.len()];
        for (entry, &(group, _)) in diagonal.iter().zip(&self.groups).filter(|member| member.1.1 > 1) {
            totals[group] = (totals[group].0 + entry, totals[group].1 + 1.0);
        }
        for (entry, &(group, degree)) in diagonal.iter_mut().zip(&self.groups) {
            if degree > 1 || *entry == 0.0 {
                *entry = entry.max(LEAST_SHARE * totals[group].0 / f64::max(totals[group].1, 1.0));
            }
        }
    }
}
