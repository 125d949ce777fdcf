//! Nearest neighbours by brute force: one GEMM for each block of distances.

use faer::Mat;

use crate::linalg::blocks::{gather, image};
use crate::linalg::vector::{dot, vectorised};
use crate::linalg::{Matrix, Threads};

/// The queries and the candidates of one block.
pub(super) const QUERIES: usize = 256;
const CANDIDATES: usize = 512;
/// The most numbers in a block of queries, which is dense even if they are not.
const LARGEST_BLOCK: usize = 1 << 23;

/// The nearest few rows that one query has been offered, the nearest first. Ties go to the earlier offer.
#[derive(Clone)]
pub(super) struct Nearest {
    found: Vec<(f32, usize)>,
    wanted: usize,
}

impl Nearest {
    pub fn new(wanted: usize) -> Self {
        Self { found: Vec::with_capacity(wanted + 1), wanted }
    }

    /// Takes a row, and returns the distance that the next must beat.
    pub fn offer(&mut self, distance: f32, row: usize) -> f32 {
        // So few rows are quicker to shift one by one than to search and to move.
        let mut place = self.found.len();
        self.found.push((distance, row));
        while place > 0 && self.found[place - 1].0 > distance {
            self.found[place] = self.found[place - 1];
            place -= 1;
        }
        self.found[place] = (distance, row);
        self.found.truncate(self.wanted);
        self.found.get(self.wanted - 1).map_or(f32::INFINITY, |last| last.0)
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        self.found.iter().map(|found| found.1)
    }

    /// The commonest class among the nearest `count`. A tie goes to the class of the nearer row.
    pub fn vote(&self, count: usize, classes: &[u32]) -> Option<u32> {
        let voters = self.rows().take(count).map(|row| classes[row]);
        voters.clone().min_by_key(|&class| voters.clone().filter(|&other| other != class).count())
    }
}

/// The running search of a block of queries.
pub(super) struct Search {
    pub nearest: Vec<Nearest>,
    bars: Vec<f32>,
}

impl Search {
    pub fn new(queries: usize, wanted: usize) -> Self {
        Self { nearest: vec![Nearest::new(wanted); queries], bars: vec![f32::INFINITY; queries] }
    }

    /// Offers `row` to each query that `accepts` it, at one of the `distances`.
    #[inline]
    pub fn offer(&mut self, row: usize, distances: &[f32], accepts: impl Fn(usize) -> bool) {
        // Nearly every offer fails, and a test of many at once vectorises.
        const LANES: usize = 64;
        let chunks = distances.chunks(LANES).zip(self.bars.chunks_mut(LANES)).zip((0..).step_by(LANES));
        vectorised(
            #[inline(always)]
            || {
                for ((distances, bars), first) in chunks {
                    let tests = distances.iter().zip(&*bars).enumerate();
                    let mut nearer =
                        tests.fold(0, |bits, (at, (distance, bar))| bits | u64::from(distance < bar) << at);
                    while nearer != 0 {
                        let at = nearer.trailing_zeros() as usize;
                        if accepts(first + at) {
                            bars[at] = self.nearest[first + at].offer(distances[at], row);
                        }
                        nearer &= nearer - 1;
                    }
                }
            },
        );
    }
}

/// For each of the `queries` of one matrix, the `wanted` nearest of the `candidates` of another that it
/// `accepts`. The rows should be centred and of a moderate size, since the products are in single precision.
/// `None` once `has_time` returns false, which is asked before each thread's next block.
pub(super) fn search(
    (asking, queries): (&Matrix, &[usize]),
    (points, candidates): (&Matrix, &[usize]),
    wanted: usize,
    accepts: impl Fn(usize, usize) -> bool + Sync,
    threads: &Threads,
    has_time: &mut dyn FnMut() -> bool,
) -> Option<Vec<Nearest>> {
    let norm = |&row: &usize| dot(points.row(row).values, points.row(row).values) as f32;
    let norms: Vec<f32> = candidates.iter().map(norm).collect();
    let block = (LARGEST_BLOCK / points.cols()).clamp(1, QUERIES);
    let work = queries.len() as f64 * candidates.len() as f64 * points.cols() as f64 / 30.0;
    let search_block = |queries: &[usize]| {
        let map: Mat<f32> = gather::<f32>(asking, queries).transpose().to_owned();
        let mut search = Search::new(queries.len(), wanted);
        for (rows, norms) in candidates.chunks(CANDIDATES).zip(norms.chunks(CANDIDATES)) {
            let mut products = image(&map, points, rows, &Threads::one());
            for (col, (&row, norm)) in rows.iter().zip(norms).enumerate() {
                // The query's own norm is the same for every candidate, and is left out.
                let distances = products.col_as_slice_mut(col);
                distances.iter_mut().for_each(|product| *product = norm - 2.0 * *product);
                search.offer(row, distances, |query| accepts(queries[query], row));
            }
        }
        search.nearest
    };
    let (mut nearest, parts) = (Vec::with_capacity(queries.len()), threads.share(work));
    for round in queries.chunks(parts * block) {
        has_time().then_some(())?;
        nearest.extend(
            threads.map(round.chunks(round.len().div_ceil(parts)), search_block).into_iter().flatten(),
        );
    }
    Some(nearest)
}
