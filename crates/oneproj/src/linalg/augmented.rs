//! A positive definite matrix `S + R' R`, whose long rows `R` are never multiplied out.
//!
//! A row of `k` entries would fill `k^2` of the product. In the quasi-definite matrix `[S R'; R -I]`, whose Schur
//! complement the product is, it takes `k`.

use super::ldl::Ldl;
use super::{Matrix, SparseRows};
use crate::context::{Context, Stopped};

pub(crate) struct Augmented<'a> {
    /// The upper triangle of `S`. Each row begins on the diagonal.
    pub upper: Matrix<'a>,
    /// `R`.
    pub rows: Matrix<'a>,
}

impl Augmented<'_> {
    pub fn from_upper(upper: SparseRows, dim: usize) -> Self {
        Self { upper: upper.finish(dim), rows: SparseRows::default().finish(dim) }
    }

    /// A multiple of the identity.
    pub fn scalar(dim: usize, value: f64) -> Self {
        let mut upper = SparseRows::with_capacity(dim, dim);
        (0..dim).for_each(|at| upper.push_row([(at, value)].into_iter()));
        Self::from_upper(upper, dim)
    }

    pub fn view(&self) -> Augmented<'_> {
        Augmented { upper: self.upper.view(), rows: self.rows.view() }
    }

    /// Adds the product with `vector` to `sum`.
    pub fn add_product(&self, vector: &[f64], sum: &mut [f64]) {
        for (at, &value) in vector.iter().enumerate() {
            let row = self.upper.row(at);
            row.from(1).add_to(value, sum);
            sum[at] += row.dot(vector);
        }
        self.rows.add_gram_product(vector, sum);
    }

    /// The upper triangle of `[S A' R'; A -I 0; R 0 -I]`, for the rows `A` of `normals`.
    pub fn bordered(&self, normals: &Matrix) -> Matrix<'static> {
        let (dim, of_normals, of_rows) = (self.upper.rows(), normals.transposed(), self.rows.transposed());
        let (first_row, mut upper) = (dim + normals.rows(), SparseRows::default());
        for at in 0..dim {
            self.upper.row(at).entries().for_each(|(col, value)| upper.push(col, value));
            if at < normals.cols() {
                of_normals.row(at).entries().for_each(|(row, value)| upper.push(dim + row, value));
            }
            upper.push_row(of_rows.row(at).entries().map(|(row, value)| (first_row + row, value)));
        }
        let side = first_row + self.rows.rows();
        (dim..side).for_each(|at| upper.push_row([(at, -1.0)].into_iter()));
        upper.finish(side)
    }

    /// The factor of `[S R'; R -I]`. `None` if it is too large to lay out.
    pub fn factor(&self, context: &Context) -> Result<Option<Ldl>, Stopped> {
        let upper = self.bordered(&SparseRows::default().finish(0));
        let Some(mut factor) = Ldl::new(&upper) else { return Ok(None) };
        // Where `S` is only a ridge, its inverse leaves a double no digits for the rest.
        if self.rows.rows() > 0 {
            factor.extend_precision();
        }
        factor.factor(&(0..upper.rows()).map(|at| upper.row(at).values[0]).collect::<Vec<_>>(), context)?;
        Ok(Some(factor))
    }
}
