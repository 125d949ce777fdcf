//! A thin QR factorisation `N = Q R` of independent unit normals, kept up as they come and go.

use super::precision::Precision;
use crate::linalg::Threads;
use crate::linalg::vector::vectorised;

/// A unit normal nearer than this to the span of the others may depend on them.
pub const DEPENDENT: f64 = 1e-10;

/// The normals that are appended at once. More suit GEMM, but cost more among themselves.
const BLOCK: usize = 24;

pub struct Qr<T> {
    dim: usize,
    /// The columns of `Q`, end to end.
    q: Vec<T>,
    /// The columns of `R`, down to the diagonal.
    r: Vec<Vec<T>>,
}

impl<T: Precision> Qr<T> {
    pub fn new(dim: usize) -> Self {
        Self { dim, q: Vec::new(), r: Vec::new() }
    }

    /// Appends those of the unit `normals`, laid end to end, that clearly do not depend on earlier ones. Returns which.
    pub fn extend(&mut self, normals: &[T], threads: &Threads) -> Vec<bool> {
        let blocks = normals.chunks(BLOCK * self.dim);
        let append = |block: &[T]| {
            let at_once = (self.r.len() >= 2 * BLOCK).then(|| self.append_at_once(block, threads)).flatten();
            at_once.unwrap_or_else(|| self.append_each(&mut block.to_vec()))
        };
        blocks.flat_map(append).collect()
    }

    fn append_each(&mut self, normals: &mut [T]) -> Vec<bool> {
        let dim = self.dim;
        let append = |normal: &mut [T]| {
            let (coordinates, length) = self.split(normal);
            let is_independent = length.rounded() > DEPENDENT;
            if is_independent {
                self.push(coordinates, normal, length);
            }
            is_independent
        };
        normals.chunks_exact_mut(dim).map(append).collect()
    }

    /// Block Gram-Schmidt, twice over: `N = Q C + P S`, and then `P = Q E + U T`, so that `U` joins `Q`.
    /// `None`, with nothing appended, if the first round lost too many digits for the second to mend.
    fn append_at_once(&mut self, normals: &[T], threads: &Threads) -> Option<Vec<bool>> {
        let held = self.r.len();
        let round = |mut vectors: Vec<T>| {
            let (mut along, mut rest) =
                (vec![T::default(); held * vectors.len() / self.dim], Self::new(self.dim));
            T::remove_span(&self.q, self.dim, &mut vectors, &mut along, threads);
            (along, rest.append_each(&mut vectors), rest)
        };
        let (along, is_kept, first) = round(normals.to_vec());
        let (leaked, _, second) = round(first.q);
        let is_mended = second.r.iter().enumerate().all(|(col, column)| column[col].rounded() > 0.5);
        if !is_mended || second.r.len() < first.r.len() {
            return None;
        }
        for (at, shares) in (0..is_kept.len()).filter(|&at| is_kept[at]).zip(&first.r) {
            let mut column = along[at * held..][..held].to_vec();
            column.resize(held + shares.len(), T::default());
            for (col, &share) in shares.iter().enumerate() {
                T::add_scaled(&mut column[..held], share, &leaked[col * held..][..held]);
                T::add_scaled(&mut column[held..=held + col], share, &second.r[col]);
            }
            self.r.push(column);
        }
        self.q.extend(second.q);
        Some(is_kept)
    }

    /// Splits a unit `vector` as `Q coordinates + rest`, and leaves `rest` in it. Returns the
    /// coordinates and the length of the rest.
    pub fn split(&self, vector: &mut [T]) -> (Vec<T>, T) {
        let mut coordinates = vec![T::default(); self.r.len()];
        self.remove_span(vector, &mut coordinates);
        // Where the first pass cancelled digits, a second restores orthogonality, and twice is enough.
        if T::norm(vector).rounded() < 0.1 {
            self.remove_span(vector, &mut coordinates);
        }
        (coordinates, T::norm(vector))
    }

    /// Moves the part of `vector` that lies in the span into `coordinates`.
    pub fn remove_span(&self, vector: &mut [T], coordinates: &mut [T]) {
        T::remove_span(&self.q, self.dim, vector, coordinates, &Threads::one());
    }

    /// `sum += Q coordinates`.
    pub fn add_to(&self, coordinates: &[T], sum: &mut [T]) {
        self.q
            .chunks_exact(self.dim)
            .zip(coordinates)
            .for_each(|(column, &along)| T::add_scaled(sum, along, column));
    }

    /// Appends the normal that [`split`](Self::split) took apart.
    pub fn push(&mut self, mut coordinates: Vec<T>, rest: &[T], length: T) {
        self.q.extend(rest.iter().map(|&value| value / length));
        coordinates.push(length);
        self.r.push(coordinates);
    }

    /// Removes normal `at`, and rotates `R` back to a triangle.
    pub fn remove(&mut self, at: usize) {
        #[inline(always)]
        fn rotate<T: Precision>([cos, sin]: [T; 2], a: &mut T, b: &mut T) {
            (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
        }

        self.r.remove(at);
        let mut rotations = Vec::with_capacity(self.r.len() - at);
        for (col, column) in self.r.iter_mut().enumerate().skip(at) {
            for (row, &rotation) in (at..).zip(&rotations) {
                let (above, below) = column.split_at_mut(row + 1);
                rotate(rotation, &mut above[row], &mut below[0]);
            }
            let (a, b) = (column[col], column[col + 1]);
            let length = (a * a + b * b).root();
            column.truncate(col);
            column.push(length);
            let rotation = [a / length, b / length];
            rotations.push(rotation);
            let (left, right) = self.q[col * self.dim..][..2 * self.dim].split_at_mut(self.dim);
            vectorised(
                #[inline(always)]
                || left.iter_mut().zip(right).for_each(|(a, b)| rotate(rotation, a, b)),
            );
        }
        self.q.truncate(self.r.len() * self.dim);
    }

    /// Applies `R^-1`.
    pub fn solve(&self, vector: &mut [T]) {
        for (col, column) in self.r.iter().enumerate().rev() {
            let pivot = vector[col] / column[col];
            vector[col] = pivot;
            T::add_scaled(&mut vector[..col], -pivot, &column[..col]);
        }
    }

    /// Applies `R'^-1`.
    pub fn solve_transposed(&self, vector: &mut [T]) {
        for (col, column) in self.r.iter().enumerate() {
            vector[col] = (vector[col] - T::dot(&column[..col], &vector[..col])) / column[col];
        }
    }
}
