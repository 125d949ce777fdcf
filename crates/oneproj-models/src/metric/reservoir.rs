//! A bounded sample of labelled rows or of tuples, chosen by a hash of their contents.
//!
//! So the sample is the same in whatever order, in whatever parts and however often the rows come.
//! A tuple ranks by the last of its rows, which keeps the most tuples for a given number of rows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use oneproj::{Matrix, Row};

use crate::error::Result;
use crate::wire::{Item, Point, Reservoir, mix};

const MOST_ITEMS: usize = 1 << 18;
/// A class keeps this many items however rare it is, as long as that adds at most half to the sample.
const FEWEST_OF_A_CLASS: usize = 8;

/// Rows by their hash.
pub(crate) type Points = BTreeMap<u64, Point>;

/// It must never change, since checkpoints hold it.
pub(super) fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |state, word| mix((state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15)))
}

impl Reservoir {
    /// The sample, of about `size` rows, of `items`: each a class, rows of `features` and a weight.
    /// `first` is the index of a LIBSVM file's first column.
    pub fn new<'a>(
        features: &Matrix,
        first: Option<usize>,
        items: impl Iterator<Item = (u64, &'a [usize], f64)>,
        size: usize,
    ) -> Self {
        let (mut reservoir, mut hashes) = (Self::default(), vec![None; features.rows()]);
        for (class, rows, weight) in items.filter(|item| item.2 > 0.0) {
            let of = |row| hash_row(features.row(row), first);
            let members: Vec<_> =
                rows.iter().map(|&row| *hashes[row].get_or_insert_with(|| of(row))).collect();
            let key =
                (members.iter().copied().fold(0, u64::max), hash(members.iter().copied().chain([class])));
            reservoir.insert(key, Item { class, members, weight, is_repeated: false });
        }
        let kept = reservoir.cut(size);
        let rows = (0..hashes.len()).filter(|&row| hashes[row].is_some_and(|hash| kept.contains(&hash)));
        reservoir.points = points(features, first, rows, &kept);
        reservoir
    }

    pub fn merge(&mut self, other: Self, size: usize) {
        other.items.into_iter().for_each(|(key, item)| self.insert(key, item));
        self.points.extend(other.points);
        self.is_cut |= other.is_cut;
        let kept = self.cut(size);
        self.points.retain(|hash, _| kept.contains(hash));
    }

    fn insert(&mut self, key: (u64, u64), item: Item) {
        let weight = item.weight;
        let repeat = |known: &mut Item| (known.weight, known.is_repeated) = (known.weight + weight, true);
        self.items.entry(key).and_modify(repeat).or_insert(item);
    }

    /// Keeps the first items, up to `size` rows, and the first few of the first classes. More items can
    /// only push one further back, so none that is dropped would ever return. Returns the rows that are left.
    fn cut(&mut self, size: usize) -> HashSet<u64> {
        let classes: BTreeSet<_> = self.items.values().map(|item| item.class).collect();
        let protected = classes.into_iter().take(size / (2 * FEWEST_OF_A_CLASS));
        let mut owed: HashMap<_, _> = protected.map(|class| (class, FEWEST_OF_A_CLASS)).collect();
        let (mut rows, mut count, before) = (HashSet::new(), 0, self.items.len());
        self.items.retain(|_, item| {
            let is_owed =
                owed.get_mut(&item.class).filter(|owed| **owed > 0).map(|owed| *owed -= 1).is_some();
            let is_kept = is_owed || (rows.len() < size && count < MOST_ITEMS);
            if is_kept {
                rows.extend(item.members.iter().copied());
                count += 1;
            }
            is_kept
        });
        self.is_cut |= count < before;
        rows
    }

    pub fn items(&self) -> impl ExactSizeIterator<Item = &Item> + Clone {
        self.items.values()
    }

    /// Those of the items' rows.
    pub fn hashes(&self) -> HashSet<u64> {
        self.items().flat_map(|item| item.members.iter().copied()).collect()
    }

    /// The rows of `items`, one after the other.
    pub fn rows_of<'a>(
        &self,
        items: impl Iterator<Item = &'a Item>,
        first: usize,
        cols: usize,
    ) -> Result<Matrix<'static>> {
        matrix(items.flat_map(|item| &item.members).map(|hash| &self.points[hash]).collect(), first, cols)
    }

    /// Each row once, and where the members of the items are among them.
    pub fn tuples(&self, first: usize, cols: usize) -> Result<(Matrix<'static>, Vec<usize>)> {
        let hashes: Vec<_> = self.points.keys().collect();
        let members = self.items().flat_map(|item| &item.members);
        let members = members.map(|hash| hashes.partition_point(|other| *other < hash)).collect();
        Ok((matrix(self.points.values().collect(), first, cols)?, members))
    }
}

/// Those of the `rows` of `features` whose hash is `wanted`.
pub(crate) fn points(
    features: &Matrix,
    first: Option<usize>,
    rows: impl Iterator<Item = usize>,
    wanted: &HashSet<u64>,
) -> Points {
    let point = |row: Row| match features.is_sparse() || first.is_some() {
        true => Point::Sparse(nonzeros(row, first).collect()),
        false => Point::Dense(row.entries().map(|entry| entry.1).collect()),
    };
    let hashed = rows.map(|row| (hash_row(features.row(row), first), features.row(row)));
    hashed.filter(|(hash, _)| wanted.contains(hash)).map(|(hash, row)| (hash, point(row))).collect()
}

fn hash_row(row: Row, first: Option<usize>) -> u64 {
    hash(nonzeros(row, first).flat_map(|(col, value)| [col as u64, value.to_bits()]))
}

fn nonzeros(row: Row<'_>, first: Option<usize>) -> impl Iterator<Item = (usize, f64)> {
    row.entries().filter(|entry| entry.1 != 0.0).map(move |(col, value)| (col + first.unwrap_or(0), value))
}

fn matrix(points: Vec<&Point>, first: usize, cols: usize) -> Result<Matrix<'static>> {
    let dense =
        points.iter().map(|point| if let Point::Dense(values) = point { Some(&values[..]) } else { None });
    if let Some(rows) = dense.collect::<Option<Vec<_>>>() {
        return Ok(Matrix::dense(rows.len(), cols, rows.concat())?);
    }
    let mut entries = Vec::new();
    for (row, point) in points.iter().enumerate() {
        match point {
            Point::Dense(values) => {
                entries.extend(values.iter().enumerate().map(|(col, &value)| (row, col, value)))
            }
            Point::Sparse(stored) => {
                entries.extend(stored.iter().map(|&(col, value)| (row, col - first, value)))
            }
        }
    }
    Ok(Matrix::from_triplets(points.len(), cols, entries)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_is_bounded_keeps_rare_classes_and_ignores_order() {
        let features = Matrix::dense(5000, 1, (0..5000).map(f64::from).collect::<Vec<_>>()).unwrap();
        let sample = |rows: Vec<usize>, part: usize| {
            let mut whole = Reservoir::default();
            for rows in rows.chunks(part) {
                let items = rows.chunks(1).map(|row| (u64::from(row[0] < 5), row, 1.0));
                whole.merge(Reservoir::new(&features, None, items, 100), 100);
            }
            whole
        };
        let once = sample((0..5000).collect(), 5000);
        let twice = sample((0..5000).rev().chain(0..5000).collect(), 70);
        assert!(once.is_cut && (100..=105).contains(&once.points.len()));
        assert_eq!(once.items().filter(|item| item.class == 1).count(), 5);
        assert!(once.points.keys().eq(twice.points.keys()) && twice.items().all(|item| item.weight == 2.0));
    }
}
