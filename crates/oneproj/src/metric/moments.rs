//! The classes' means and the covariance within them: all that the discriminants need of the rows.

use std::collections::BTreeMap;

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::linalg::blocks::{add_lower, cast, gram, mirror};
use crate::linalg::eigen::Real;
use crate::linalg::vector::{add_scaled, difference, scale};
use crate::linalg::{Matrix, Threads};

/// The moments of rows that are in memory.
pub(super) struct Spread<T> {
    /// Each class's share of the weight, and its mean as a column.
    pub shares: Vec<f64>,
    pub means: Mat<f64>,
    pub within: Mat<T>,
}

impl<T: Real> Spread<T> {
    /// `groups` are the rows of each class, which all have weight.
    pub fn new(points: &Matrix, groups: &[Vec<usize>], weights: &[f64], threads: &Threads) -> Self {
        let side = points.cols();
        let members =
            groups.iter().enumerate().flat_map(|(class, rows)| rows.iter().map(move |&row| (row, class)));
        let members: Vec<_> = members.collect();
        let total: f64 = members.iter().map(|&(row, _)| weights[row]).sum();
        let share = |row: usize| weights[row] / total;
        let shares: Vec<f64> = groups.iter().map(|group| group.iter().map(|&row| share(row)).sum()).collect();
        let mut means = Mat::zeros(side, groups.len());
        for &(row, class) in &members {
            points.row(row).add_to(share(row) / shares[class], means.col_as_slice_mut(class));
        }
        let within = if points.is_sparse() {
            let mut moments = Mat::zeros(side, side);
            for &(row, _) in &members {
                let point = points.row(row);
                point
                    .entries()
                    .for_each(|(col, value)| point.add_to(share(row) * value, moments.col_as_slice_mut(col)));
            }
            let weighted = Mat::from_fn(side, groups.len(), |at, class| shares[class] * means[(at, class)]);
            add_lower(&mut moments, -1.0, weighted.as_ref(), means.as_ref(), threads);
            mirror(&mut moments);
            cast(moments.as_ref())
        } else {
            gram(side, members.len(), threads, |at, out: &mut [T]| {
                let (row, class) = members[at];
                let (offsets, root) =
                    (points.row(row).values.iter().zip(means.col_as_slice(class)), share(row).sqrt());
                out.iter_mut()
                    .zip(offsets)
                    .for_each(|(out, (value, mean))| *out = T::of(root * (value - mean)));
            })
        };
        Self { shares, means, within }
    }
}

/// The same moments in a form that can be merged and saved. This is for `oneproj-models`, and promises nothing.
///
/// Checkpoints hold these fields by name, so none may be renamed or dropped, and a new one needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    side: usize,
    /// The weight and the mean of each class.
    classes: BTreeMap<u64, (f64, Vec<f64>)>,
    within: Vec<f64>,
}

impl Moments {
    /// Those of the rows whose weight is positive.
    pub fn new(features: &Matrix, classes: &[u64], weights: &[f64], context: &Context) -> Self {
        let (side, mut groups) = (features.cols(), BTreeMap::<u64, Vec<usize>>::new());
        for row in (0..features.rows()).filter(|&row| weights[row] > 0.0) {
            groups.entry(classes[row]).or_default().push(row);
        }
        let (keys, groups): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
        let Spread { means, within, .. } = Spread::<f64>::new(features, &groups, weights, &context.threads);
        let class =
            |at: usize| (groups[at].iter().map(|&row| weights[row]).sum(), means.col_as_slice(at).to_vec());
        Self {
            side,
            classes: keys.into_iter().enumerate().map(|(at, key)| (key, class(at))).collect(),
            within: (0..side).flat_map(|col| within.col_as_slice(col)).copied().collect(),
        }
    }

    fn weight(&self) -> f64 {
        self.classes.values().map(|class| class.0).sum()
    }

    /// Adds features that were zero in every row: `before` the others, and after them up to this `side`.
    pub fn widen(&mut self, before: usize, side: usize) {
        if side == self.side {
            return;
        }
        let place = |old: &[f64], new: &mut [f64]| new[before..][..old.len()].copy_from_slice(old);
        for (_, mean) in self.classes.values_mut() {
            place(&std::mem::replace(mean, vec![0.0; side]), mean);
        }
        let within = std::mem::replace(&mut self.within, vec![0.0; side * side]);
        let columns = within.chunks(self.side.max(1)).zip(self.within.chunks_mut(side).skip(before));
        columns.for_each(|(old, new)| place(old, new));
        self.side = side;
    }

    /// Adds other rows of as many features. Where two means of a class differ, that is variance within it.
    pub fn merge(&mut self, other: Self) {
        let (own, theirs) = (self.weight(), other.weight());
        let (total, mut shifts) = (own + theirs, Vec::new());
        for (key, (weight, mean)) in other.classes {
            let Some((known, centre)) = self.classes.get_mut(&key) else {
                self.classes.insert(key, (weight, mean));
                continue;
            };
            let (mut shift, share) = (difference(&mean, centre), weight / (*known + weight));
            add_scaled(centre, share, &shift);
            scale(&mut shift, (share * *known / total).sqrt());
            shifts.push(shift);
            *known += weight;
        }
        let between =
            gram(self.side, shifts.len(), &Threads::one(), |at, out| out.copy_from_slice(&shifts[at]));
        scale(&mut self.within, own / total);
        add_scaled(&mut self.within, theirs / total, &other.within);
        for (col, within) in self.within.chunks_mut(self.side.max(1)).enumerate() {
            add_scaled(within, 1.0, between.col_as_slice(col));
        }
    }

    /// Those of the `kept` features, each times its factor. `None` if they are other features, or have overflowed.
    pub(super) fn spread(&self, kept: &[(usize, f64)]) -> Option<Spread<f32>> {
        let (total, classes) = (self.weight(), self.classes.values().collect::<Vec<_>>());
        kept.iter().all(|&(col, _)| col < self.side).then_some(())?;
        let within = Mat::from_fn(kept.len(), kept.len(), |row, col| {
            (self.within[kept[col].0 * self.side + kept[row].0] * kept[row].1 * kept[col].1) as f32
        });
        (within.is_all_finite() && total.is_finite()).then(|| Spread {
            shares: classes.iter().map(|class| class.0 / total).collect(),
            means: Mat::from_fn(kept.len(), classes.len(), |at, class| {
                classes[class].1[kept[at].0] * kept[at].1
            }),
            within,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_parts_have_the_moments_of_the_whole() {
        // The first part lacks the outer features and one class, and the second lacks another class.
        let context = &mut Context::new(0, 1).unwrap();
        let is_zero = |at: usize| at < 40 && [0, 3].contains(&(at % 4));
        let values: Vec<_> =
            (0..120).map(|at| if is_zero(at) { 0.0 } else { 5.0 + context.normal() }).collect();
        let classes: Vec<_> = (0..30).map(|row| row % 2 + u64::from(row >= 10)).collect();
        let weights: Vec<_> = (0..30).map(|row| f64::from(row % 7)).collect();
        let of = |values: &[f64], rows: std::ops::Range<usize>| {
            let features = Matrix::dense(rows.len(), values.len() / rows.len(), values).unwrap();
            Moments::new(&features, &classes[rows.clone()], &weights[rows], context)
        };
        let inner: Vec<_> = (0..40).filter(|&at| !is_zero(at)).map(|at| values[at]).collect();
        let (mut merged, whole) = (of(&inner, 0..10), of(&values, 0..30));
        merged.widen(1, 4);
        merged.merge(of(&values[40..], 10..30));

        let numbers = |moments: Moments| -> Vec<f64> {
            let classes =
                moments.classes.into_values().flat_map(|(weight, mean)| [vec![weight], mean].concat());
            classes.chain(moments.within).collect()
        };
        let (merged, whole) = (numbers(merged), numbers(whole));
        assert!(merged.len() == 31 && merged.iter().zip(whole).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}
