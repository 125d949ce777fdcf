//! The covariance that a shape model keeps of its effects.

use oneproj::{Covariance, Loading};

use super::layout::starts;
use super::sag;
use crate::wire::{Archive, Axis, Precision, Term, damaged};

/// Of the fitted effects, term after term, with the intercept last.
#[derive(Clone, Debug)]
pub(super) struct Uncertainty {
    pub covariance: Covariance,
    /// From each of them to the middle of its interval.
    pub shift: Vec<f64>,
    pub spare: Option<f64>,
}

impl Uncertainty {
    /// That which the rows leave in these `terms`, and that of their straight pieces.
    pub fn new(of_rows: &oneproj::Uncertainty, terms: &[Term]) -> Self {
        let sags =
            terms.iter().zip(starts(terms)).flat_map(|(term, start)| sag::squares(term, start, of_rows));
        let covariance = of_rows.covariance.clone().with_noise(sags);
        Self { covariance, shift: of_rows.shift.clone(), spare: of_rows.spare }
    }

    pub fn variance(&self, combination: &[(usize, f64)]) -> f64 {
        self.covariance.between(combination, combination).max(0.0)
    }

    pub fn shift_of(&self, combination: &[(usize, f64)]) -> f64 {
        combination.iter().map(|&(col, share)| share * self.shift[col]).sum()
    }

    pub fn intercept(&self) -> (usize, f64) {
        (self.covariance.loadings().len() - 1, 1.0)
    }

    /// The variance of the effect at a node that no row reached: it could be any of the term's others.
    pub fn of_unseen(&self, term: &Term, start: usize) -> f64 {
        let mean = term.contract(Axis::average);
        let square =
            |node: usize| (term.effects[node] - mean).powi(2) + self.variance(&[(start + node, 1.0)]);
        (0..term.width()).map(square).sum::<f64>() / term.width() as f64
    }

    pub fn store(&self, archive: Archive) -> Archive {
        let (triangle, loadings) = (self.covariance.triangle(), self.covariance.loadings());
        let entries: Vec<[f64; 3]> = loadings.iter().map(|it| [it.place as f64, it.factor, it.own]).collect();
        archive
            .with("precision", &Precision { spare: self.spare })
            .with_tensor("covariance", &[triangle.len()], &triangle)
            .with_tensor("shift", &[self.shift.len()], &self.shift)
            .with_tensor("loadings", &[entries.len(), 3], entries.as_flattened())
    }

    /// Of a model with so many fitted `effects`, if its file has any.
    pub fn load(archive: &Archive, effects: usize) -> Result<Option<Self>, String> {
        let Some(Precision { spare }) = archive.get_or_default("precision")? else { return Ok(None) };
        let loading = |&[place, factor, own]: &[f64; 3]| Loading { place: place as usize, factor, own };
        let loadings = archive.rows("loadings", 3)?.as_chunks().0.iter().map(loading).collect();
        let triangle = archive.tensor("covariance", &[archive.length("covariance")])?;
        let covariance = Covariance::new(&triangle, loadings).filter(|it| it.loadings().len() > effects);
        let covariance = covariance.ok_or_else(|| damaged("its covariance does not fit its terms"))?;
        Ok(Some(Self { shift: archive.tensor("shift", &[covariance.loadings().len()])?, covariance, spare }))
    }
}
