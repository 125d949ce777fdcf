//! A thin QR factorisation `N = Q R` of independent unit normals, kept up as they come and go.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as expand_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as expand,
};
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
use faer::{Conj, Mat, MatMut};

use crate::linalg::Threads;
use crate::linalg::vector::{add_scaled, dot, norm, vectorised};

/// A unit normal nearer than this to the span of the others depends on them.
pub const DEPENDENT: f64 = 1e-10;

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

    /// Factors many normals, laid end to end, at the speed of GEMM. `None` if they are dependent.
    pub fn of(dim: usize, normals: &[f64], threads: &Threads) -> Option<Self> {
        let count = normals.len() / dim;
        if count > dim {
            return None;
        }
        threads.faer((dim * count * count) as f64, |par| {
            let mut packed = Mat::from_fn(dim, count, |row, col| normals[col * dim + row]);
            let block = recommended_block_size::<f64>(dim, count);
            let mut reflectors = Mat::zeros(block, count);
            let size = qr_in_place_scratch::<f64>(dim, count, block, par, Default::default());
            let mut scratch = MemBuffer::new(size.or(expand_scratch::<f64>(dim, block, count)));
            let stack = MemStack::new(&mut scratch);
            let rank = qr_in_place(packed.as_mut(), reflectors.as_mut(), par, stack, Default::default()).rank;
            if rank < count || (0..count).any(|col| packed[(col, col)].abs() <= DEPENDENT) {
                return None;
            }
            let mut q = vec![0.0; dim * count];
            (0..count).for_each(|col| q[col * dim + col] = 1.0);
            let identity = MatMut::from_column_major_slice_mut(&mut q, dim, count);
            expand(packed.as_ref(), reflectors.as_ref(), Conj::No, identity, par, stack);
            Some(Self {
                dim,
                q,
                r: (0..count).map(|col| packed.col_as_slice(col)[..=col].to_vec()).collect(),
            })
        })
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
