//! A thin QR factorisation `N = Q R` of independent unit normals, kept up as they come and go.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef};

use crate::linalg::Threads;
use crate::linalg::blocks::product;
use crate::linalg::vector::{add_scaled, dot, norm, vectorised};

/// A unit normal nearer than this to the span of the others depends on them.
pub const DEPENDENT: f64 = 1e-10;

/// The normals that are appended at once. More suit GEMM, but cost more among themselves.
const BLOCK: usize = 24;

pub struct Basis {
    dim: usize,
    /// The columns of `Q`, end to end.
    q: Vec<f64>,
    /// The columns of `R`, down to the diagonal.
    r: Vec<Vec<f64>>,
}

impl Basis {
    pub fn new(dim: usize) -> Self {
        Self { dim, q: Vec::new(), r: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.q.clear();
        self.r.clear();
    }

    /// Appends those of the unit `normals`, laid end to end, that do not depend on earlier ones. Returns which.
    pub fn extend(&mut self, normals: &[f64], threads: &Threads) -> Vec<bool> {
        let blocks = normals.chunks(BLOCK * self.dim);
        let append = |block: &[f64]| {
            let at_once = (self.r.len() >= 2 * BLOCK).then(|| self.append_at_once(block, threads)).flatten();
            at_once.unwrap_or_else(|| self.append_each(&mut block.to_vec()))
        };
        blocks.flat_map(append).collect()
    }

    fn append_each(&mut self, normals: &mut [f64]) -> Vec<bool> {
        let dim = self.dim;
        let append = |normal: &mut [f64]| {
            let (coordinates, length) = self.split(normal);
            if length > DEPENDENT {
                self.push(coordinates, normal, length);
            }
            length > DEPENDENT
        };
        normals.chunks_exact_mut(dim).map(append).collect()
    }

    /// Block Gram-Schmidt, twice over: `N = Q C + P S`, and then `P = Q E + U T`, so that `U` joins `Q`.
    /// `None`, with nothing appended, if the first round lost too many digits for the second to mend.
    fn append_at_once(&mut self, normals: &[f64], threads: &Threads) -> Option<Vec<bool>> {
        let round = |mut vectors: Vec<f64>| {
            let (along, mut rest) = (self.remove_span_of_many(&mut vectors, threads), Self::new(self.dim));
            (along, rest.append_each(&mut vectors), rest)
        };
        let (along, is_kept, first) = round(normals.to_vec());
        let (leaked, _, second) = round(first.q);
        let is_mended = second.r.iter().enumerate().all(|(col, column)| column[col] > 0.5);
        if !is_mended || second.r.len() < first.r.len() {
            return None;
        }
        let held = self.r.len();
        for (at, shares) in (0..is_kept.len()).filter(|&at| is_kept[at]).zip(&first.r) {
            let mut column = along.col_as_slice(at).to_vec();
            column.resize(held + shares.len(), 0.0);
            for (col, &share) in shares.iter().enumerate() {
                add_scaled(&mut column[..held], share, leaked.col_as_slice(col));
                add_scaled(&mut column[held..=held + col], share, &second.r[col]);
            }
            self.r.push(column);
        }
        self.q.extend(second.q);
        Some(is_kept)
    }

    /// [`remove_span`](Self::remove_span) for `vectors` laid end to end. Returns their coordinates.
    fn remove_span_of_many(&self, vectors: &mut [f64], threads: &Threads) -> Mat<f64> {
        let (q, count) =
            (MatRef::from_column_major_slice(&self.q, self.dim, self.r.len()), vectors.len() / self.dim);
        let vectors = MatMut::from_column_major_slice_mut(vectors, self.dim, count);
        let along = product(q.transpose(), vectors.as_ref(), threads);
        threads.faer((self.q.len() * count) as f64, |par| {
            matmul(vectors, Accum::Add, q, along.as_ref(), -1.0, par)
        });
        along
    }

    /// Splits a unit `vector` as `Q coordinates + rest`, and leaves `rest` in it. Returns the
    /// coordinates and the length of the rest.
    pub fn split(&self, vector: &mut [f64]) -> (Vec<f64>, f64) {
        let mut coordinates = vec![0.0; self.r.len()];
        self.remove_span(vector, &mut coordinates);
        // Where the first pass cancelled digits, a second restores orthogonality, and twice is enough.
        if norm(vector) < 0.1 {
            self.remove_span(vector, &mut coordinates);
        }
        (coordinates, norm(vector))
    }

    /// Moves the part of `vector` that lies in the span into `coordinates`.
    pub fn remove_span(&self, vector: &mut [f64], coordinates: &mut [f64]) {
        for (column, coordinate) in self.q.chunks_exact(self.dim).zip(coordinates) {
            let along = dot(column, vector);
            add_scaled(vector, -along, column);
            *coordinate += along;
        }
    }

    /// `sum += Q coordinates`.
    pub fn add_to(&self, coordinates: &[f64], sum: &mut [f64]) {
        self.q
            .chunks_exact(self.dim)
            .zip(coordinates)
            .for_each(|(column, &along)| add_scaled(sum, along, column));
    }

    /// Appends the normal that [`split`](Self::split) took apart.
    pub fn push(&mut self, mut coordinates: Vec<f64>, rest: &[f64], length: f64) {
        self.q.extend(rest.iter().map(|value| value / length));
        coordinates.push(length);
        self.r.push(coordinates);
    }

    /// Removes normal `at`, and rotates `R` back to a triangle.
    pub fn remove(&mut self, at: usize) {
        self.r.remove(at);
        let rotate = |[cos, sin]: [f64; 2], a: &mut f64, b: &mut f64| {
            (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a)
        };
        let mut rotations = Vec::with_capacity(self.r.len() - at);
        for (col, column) in self.r.iter_mut().enumerate().skip(at) {
            for (row, &rotation) in (at..).zip(&rotations) {
                let (above, below) = column.split_at_mut(row + 1);
                rotate(rotation, &mut above[row], &mut below[0]);
            }
            let (a, b) = (column[col], column[col + 1]);
            let length = a.hypot(b);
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
    pub fn solve(&self, vector: &mut [f64]) {
        for (col, column) in self.r.iter().enumerate().rev() {
            vector[col] /= column[col];
            let pivot = vector[col];
            add_scaled(&mut vector[..col], -pivot, &column[..col]);
        }
    }

    /// Applies `R'^-1`.
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        for (col, column) in self.r.iter().enumerate() {
            vector[col] = (vector[col] - dot(&column[..col], &vector[..col])) / column[col];
        }
    }
}
