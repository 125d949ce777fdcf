//! Parts of the inverse, from a factor in double precision.

use super::{Ldl, Pattern, Values};
use crate::linalg::vector::{add_scaled, dot, vectorised};

/// The entries of the inverse on the pattern of the factor, which holds that of the matrix.
pub struct Selected<'a> {
    pattern: &'a Pattern,
    values: Vec<f64>,
}

impl Ldl {
    fn doubles(&self) -> &[f64] {
        let Values::Double(values) = &self.values else {
            unreachable!("only an interior point extends a factor")
        };
        values
    }

    /// Applies the inverse to `count` vectors at once. Each coordinate has its entries of all of them side by side.
    pub fn solve_many(&self, vectors: &mut [f64], count: usize) {
        let (Pattern { places, starts, rows, .. }, values) = (&self.pattern, self.doubles());
        let mut origins = vec![0; places.len()];
        places.iter().enumerate().for_each(|(at, &place)| origins[place as usize] = at * count);
        let mut own = vec![0.0; count];
        vectorised(
            #[inline(always)]
            || {
                for (col, &origin) in origins.iter().enumerate() {
                    own.copy_from_slice(&vectors[origin..][..count]);
                    for at in starts[col] + 1..starts[col + 1] {
                        let (entry, below) = (values[at], &mut vectors[origins[rows[at] as usize]..]);
                        below.iter_mut().zip(&own).for_each(|(below, own)| *below -= entry * own);
                    }
                }
                for (col, &origin) in origins.iter().enumerate().rev() {
                    let inverse = values[starts[col]].recip();
                    own.iter_mut().zip(&vectors[origin..]).for_each(|(own, given)| *own = inverse * given);
                    for at in starts[col] + 1..starts[col + 1] {
                        let (entry, below) = (values[at], &vectors[origins[rows[at] as usize]..]);
                        own.iter_mut().zip(below).for_each(|(own, below)| *own -= entry * below);
                    }
                    vectors[origin..][..count].copy_from_slice(&own);
                }
            },
        );
    }

    /// By the recurrence of Takahashi, Fagan and Chin (1973), at about twice the cost of the factor: from the last column
    /// back, `Z[below, j] = -Z[below, below] L[below, j]`. Columns with the same rows share one dense copy of that block.
    pub fn selected_inverse(&self) -> Selected<'_> {
        let (pattern @ Pattern { starts, rows, .. }, factor) = (&self.pattern, self.doubles());
        let (mut values, mut block) = (vec![0.0; factor.len()], Vec::new());
        let mut slots = vec![0; starts.len()];
        for &[first, end] in super::supernodes(starts, rows).array_windows().rev() {
            let own = &rows[starts[first]..starts[first + 1]];
            // Entries that the block has no use for land in a spare last row.
            let (side, stride) = (own.len(), own.len() + 1);
            block.resize(block.len().max(side * stride), 0.0);
            own.iter().enumerate().for_each(|(at, &row)| slots[row as usize] = side - at);
            for (at, &col) in own.iter().enumerate().skip(end - first) {
                let column = &mut block[at * stride..][..stride];
                for known in starts[col as usize]..starts[col as usize + 1] {
                    column[side - slots[rows[known] as usize]] = values[known];
                }
            }
            own.iter().for_each(|&row| slots[row as usize] = 0);
            for (at, col) in (first..end).enumerate().rev() {
                let span = starts[col]..starts[col + 1];
                let (entries, found) = (&factor[span.clone()], &mut values[span]);
                for below in 1..entries.len() {
                    let column = &block[(at + below) * stride..][at + below..side];
                    found[below] -= dot(column, &entries[below..]);
                    add_scaled(&mut found[below + 1..], -entries[below], &column[1..]);
                }
                found[0] = entries[0].recip() - dot(&entries[1..], &found[1..]);
                block[at * stride..][at..side].copy_from_slice(found);
            }
        }
        Selected { pattern, values }
    }
}

impl Selected<'_> {
    /// At a place where the matrix has an entry.
    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.values[self.pattern.place(row, col)]
    }
}
