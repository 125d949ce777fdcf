//! Rows that are copies of one another, which a cross-validation must hold out together.
//!
//! Identical rows need not be copies. In a table of a few categories and a label every row recurs, and each time it is
//! new evidence. So they are copies only if so many rows of independent columns would hold less than one such by chance.

use std::collections::HashMap;

use crate::data::{Frame, Values};
use crate::wire::mix;

/// The buckets in which a column's values are counted.
const BUCKETS: usize = 1 << 16;

/// What is known of each row from its columns so far.
struct Likeness {
    hashes: Vec<u64>,
    /// The number of rows like it that chance would give.
    expected: Vec<f64>,
}

/// For each of some `rows`, the position among them of the first that it copies, or else its own.
pub fn originals(frame: &Frame, targets: &[f64], rows: &[usize]) -> Vec<usize> {
    let mut likeness =
        Likeness { hashes: vec![0; rows.len()], expected: vec![rows.len() as f64; rows.len()] };
    for values in &frame.values {
        likeness.add(&match values {
            Values::Numbers(numbers) => hashes(numbers, rows),
            Values::Text { codes, .. } => {
                rows.iter().map(|&row| mix(codes[row].map_or(u64::MAX, u64::from))).collect()
            }
        });
    }
    let (mut cells, targets) = (firsts(&likeness.hashes), hashes(targets, rows));
    // Targets with more values than the features have cells tell the rows of a cell apart.
    if (1..rows.len()).contains(&distinct(&cells)) && distinct(&firsts(&targets)) > distinct(&cells) {
        likeness.add(&targets);
        cells = firsts(&likeness.hashes);
    }
    let mut is_copied: Vec<bool> = likeness.expected.iter().map(|&rows| rows < 1.0).collect();
    cells.iter().zip(&targets).for_each(|(&first, &target)| is_copied[first] &= target == targets[first]);
    cells.into_iter().enumerate().map(|(at, first)| if is_copied[first] { first } else { at }).collect()
}

impl Likeness {
    /// Takes in the hashes of another column.
    fn add(&mut self, column: &[u64]) {
        let mut counts = vec![0u32; BUCKETS];
        column.iter().for_each(|&value| counts[value as usize % BUCKETS] += 1);
        for ((hash, expected), &value) in self.hashes.iter_mut().zip(&mut self.expected).zip(column) {
            *hash = mix(*hash).wrapping_add(value);
            *expected *= f64::from(counts[value as usize % BUCKETS]) / column.len() as f64;
        }
    }
}

fn hashes(numbers: &[f64], rows: &[usize]) -> Vec<u64> {
    rows.iter().map(|&row| mix((numbers[row] + 0.0).to_bits())).collect()
}

/// For each, the position of the first that equals it.
fn firsts(hashes: &[u64]) -> Vec<usize> {
    let mut seen = HashMap::with_capacity(hashes.len());
    hashes.iter().enumerate().map(|(at, &hash)| *seen.entry(hash).or_insert(at)).collect()
}

fn distinct(firsts: &[usize]) -> usize {
    firsts.iter().enumerate().filter(|&(at, &first)| at == first).count()
}
