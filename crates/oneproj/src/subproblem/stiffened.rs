//! The Hessian of an additive model, and its inverse under some stiff rows.

use crate::context::{Context, Stopped};
use crate::linalg::two_level::{Inverse, LONGEST_ROW, Split};
use crate::linalg::vector::{add_scaled, dot, scale};
use crate::linalg::{Hessian, Matrix};

/// The parts of the Hessian that its inverse is made from.
pub struct Blocks {
    split: Split,
    /// The penalties' part, as a `Root`.
    penalty: Hessian,
    /// Without any stiff row.
    pub inverse: Inverse,
}

/// About the inverse of the Hessian plus `R' R`.
pub struct Stiffened {
    /// With the short rows of `R`.
    inverse: Inverse,
    /// For each long row, the `u` of the correction `-u u'` of Sherman and Morrison.
    corrections: Vec<Vec<f64>>,
}

impl Blocks {
    /// `None` if the numbers break down.
    pub fn new(split: Split, penalty: Hessian, context: &Context) -> Result<Option<Self>, Stopped> {
        let Some(entries) = penalty.to_sparse(usize::MAX) else { return Ok(None) };
        Ok(Inverse::new(&split, &entries, None, context)?.map(|inverse| Self { split, penalty, inverse }))
    }

    /// That of the loss's Hessian.
    pub fn diagonal(&self) -> Vec<f64> {
        self.split.diagonal()
    }

    /// Under these `rows`, with what can be kept of an `earlier` one.
    pub fn stiffened(
        &self,
        rows: &Matrix,
        earlier: Option<Stiffened>,
        context: &Context,
    ) -> Result<Option<Stiffened>, Stopped> {
        let all = (0..rows.rows()).map(|row| (row, 1.0));
        let (long, short): (Vec<_>, Vec<_>) = all.partition(|it| rows.row(it.0).values.len() > LONGEST_ROW);
        let mut penalty = self.penalty.clone();
        if let Hessian::Root { parts, .. } = &mut penalty {
            parts.push(rows.scaled_rows(&short));
        }
        let Some(entries) = penalty.to_sparse(usize::MAX) else { return Ok(None) };
        let Some(inverse) = Inverse::new(&self.split, &entries, earlier.map(|it| it.inverse), context)?
        else {
            return Ok(None);
        };
        let mut stiffened = Stiffened { inverse, corrections: Vec::new() };
        for row in long.into_iter().map(|it| rows.row(it.0)) {
            context.check()?;
            let mut correction = vec![0.0; rows.cols()];
            row.add_to(1.0, &mut correction);
            stiffened.solve(&mut correction);
            let length = (1.0 + row.dot(&correction).max(0.0)).sqrt();
            scale(&mut correction, length.recip());
            stiffened.corrections.push(correction);
        }
        Ok(Some(stiffened))
    }
}

impl Stiffened {
    pub fn solve(&self, vector: &mut [f64]) {
        let along: Vec<f64> = self.corrections.iter().map(|correction| dot(correction, vector)).collect();
        self.inverse.solve(vector);
        self.corrections
            .iter()
            .zip(along)
            .for_each(|(correction, along)| add_scaled(vector, -along, correction));
    }

    /// The square of `vector` in the inverse.
    pub fn square(&self, vector: &[f64]) -> f64 {
        let mut solved = vector.to_vec();
        self.solve(&mut solved);
        dot(vector, &solved)
    }
}
