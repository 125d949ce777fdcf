//! Rows grouped by a few rounds of k-means, so that a search need read only the cells around its query.

use super::neighbours::search;
use crate::context::Context;
use crate::linalg::Matrix;
use crate::linalg::vector::distance;

/// The candidates that one query reads. Up to this many rows, the search is exact.
pub(super) const CANDIDATES: usize = 3072;
/// The mean size of a cell. Smaller ones fit their queries better, and make GEMM slower.
const CELL: usize = 192;
const ROUNDS: usize = 3;

pub(super) struct Cells {
    /// None is empty.
    pub members: Vec<Vec<usize>>,
    centres: Matrix<'static>,
}

impl Cells {
    /// `None` once `has_time` returns false.
    pub fn new(
        points: &Matrix,
        rows: &[usize],
        context: &mut Context,
        has_time: &mut dyn FnMut() -> bool,
    ) -> Option<Self> {
        if rows.len() <= CANDIDATES {
            return Some(Self::of(points, vec![rows.to_vec()]));
        }
        // Past the root of the rows, finding a row's cell would cost more than searching it.
        let count = (rows.len() / CELL).min(rows.len().isqrt());
        let mut cells = Self::of(points, (0..count).map(|_| vec![rows[context.index(rows.len())]]).collect());
        for _ in 0..ROUNDS {
            let all: Vec<_> = (0..cells.members.len()).collect();
            let nearest =
                search((points, rows), (&cells.centres, &all), 1, |_, _| true, &context.threads, has_time)?;
            let mut members = vec![Vec::new(); all.len()];
            rows.iter()
                .zip(&nearest)
                .for_each(|(&row, nearest)| members[nearest.rows().next().unwrap_or(0)].push(row));
            members.retain(|members| !members.is_empty());
            cells = Self::of(points, members);
        }
        Some(cells)
    }

    fn of(points: &Matrix, members: Vec<Vec<usize>>) -> Self {
        let mut centres = vec![0.0; members.len() * points.cols()];
        for (centre, members) in centres.chunks_exact_mut(points.cols()).zip(&members) {
            members.iter().for_each(|&row| points.row(row).add_to(1.0 / members.len() as f64, centre));
        }
        Self { members, centres: Matrix::dense_unchecked(points.cols(), centres) }
    }

    /// All the rows, by the distance of their cell from this one.
    pub fn around(&self, cell: usize) -> impl Iterator<Item = usize> + Clone {
        let centre = |cell: usize| self.centres.row(cell).values;
        let mut order: Vec<_> =
            (0..self.members.len()).map(|other| (distance(centre(cell), centre(other)), other)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        order.into_iter().flat_map(|(_, cell)| self.members[cell].iter().copied())
    }
}
