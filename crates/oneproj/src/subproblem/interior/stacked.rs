//! The normal equations `H + A' W A` for a Hessian of dense blocks, whose rows tie each block to the next.
//!
//! They form a band about as wide as a block. Squaring the rows costs digits, so this only [approaches](super::approach) an answer.

use super::dense::HEAVIEST;
use super::path::{ROUNDING, System};
use super::program::{Products, Program};
use crate::context::{Context, Stopped};
use crate::linalg::Row;
use crate::linalg::cholesky::Band;

pub struct Stacked<'a> {
    program: &'a Program<'a>,
    /// Where each coordinate stands in the band.
    places: Vec<usize>,
    band: Band,
    weights: Vec<f64>,
}

/// For each of so many places, the end of the furthest `span` that begins at or before it.
fn envelope(count: usize, spans: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut ends: Vec<usize> = (1..=count).collect();
    spans.for_each(|(first, last)| ends[first] = ends[first].max(last + 1));
    (1..count).for_each(|at| ends[at] = ends[at].max(ends[at - 1]));
    ends
}

impl<'a> Stacked<'a> {
    /// `None` if the band is too large to lay out, or the Hessian is not assembled.
    pub fn new(program: &'a Program<'a>) -> Option<Self> {
        let (upper, normals, dim) = (&program.hessian.upper, &program.normals, program.linear.len());
        let of_hessian = || (0..dim).map(|at| upper.row(at));
        let of_normals = || (0..normals.rows()).map(|row| normals.row(row));
        let span = |row: Row, places: &[usize]| {
            row.entries()
                .map(|entry| places[entry.0])
                .fold((dim - 1, 0), |(first, last), at| (first.min(at), last.max(at)))
        };
        // Auxiliary coordinates come after all blocks. Each moves to the end of the first block that a row ties it to.
        let mut places: Vec<usize> = (0..dim).collect();
        let block_ends = envelope(dim, of_hessian().map(|row| span(row, &places)));
        let auxiliary = (0..dim).rfind(|&at| block_ends[at] > at + 1).map_or(dim, |at| block_ends[at]);
        let mut keys = places.clone();
        for row in of_normals() {
            let end = block_ends[span(row, &places).0] - 1;
            row.entries()
                .filter(|entry| entry.0 >= auxiliary)
                .for_each(|(col, _)| keys[col] = keys[col].min(end));
        }
        let mut order = places.clone();
        order.sort_by_key(|&at| keys[at]);
        order.into_iter().enumerate().for_each(|(place, at)| places[at] = place);

        let band = Band::new(envelope(dim, of_hessian().chain(of_normals()).map(|row| span(row, &places))))?;
        (program.hessian.rows.rows() == 0).then_some(Self { program, places, band, weights: Vec::new() })
    }
}

impl System for Stacked<'_> {
    fn products(&self) -> &dyn Products {
        self.program
    }

    fn factor(&mut self, ridges: &[f64], weights: &[f64], context: &Context) -> Result<bool, Stopped> {
        self.weights = weights.iter().map(|weight| weight.min(HEAVIEST)).collect();
        let Self { program, places, band, weights } = self;
        band.clear();
        for (row, weight) in weights.iter().enumerate().map(|(at, weight)| (program.normals.row(at), weight))
        {
            for (at, (col, factor)) in row.entries().enumerate() {
                for (other, value) in row.entries().skip(at) {
                    *band.entry(places[col], places[other]) += weight * factor * value;
                }
            }
        }
        for (at, (&place, ridge)) in places.iter().zip(ridges).enumerate() {
            program.hessian.upper.row(at).for_each(|col, value| *band.entry(place, places[col]) += value);
            *band.entry(place, place) += ridge + ROUNDING * *band.entry(place, place);
        }
        band.factor(context)
    }

    fn solve(&mut self, dual: &mut [f64], primal: &mut [f64]) {
        let Self { program: Program { normals, .. }, places, band, weights } = self;
        primal.iter_mut().zip(&*weights).for_each(|(target, weight)| *target *= weight);
        normals.add_rows(0..primal.len(), primal, dual);
        let mut placed = vec![0.0; dual.len()];
        places.iter().zip(&*dual).for_each(|(&place, &value)| placed[place] = value);
        band.solve(&mut placed);
        places.iter().zip(&mut *dual).for_each(|(&place, value)| *value = placed[place]);
        for (row, (step, weight)) in primal.iter_mut().zip(&*weights).enumerate() {
            *step = weight * normals.row(row).dot(dual) - *step;
        }
    }

    fn needs_refinement(&self) -> bool {
        true
    }
}
