//! Why rows score as they do: each term's part of the score, and the terms that raise it most.

use super::additive::Additive;
use crate::data::Frame;
use crate::error::{Error, Result, ensure};
use crate::memory;
use crate::model::Model;

/// A term that is held flat lies above its own mean by no more than this, and is no reason.
const ROUNDING: f64 = 1e-9;

/// With the intercept and any offset, a row's parts add up to its score.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The name of each term.
    pub terms: Vec<String>,
    /// The part of each term, row after row.
    pub parts: Vec<f64>,
    /// The part that all rows share.
    pub intercept: f64,
    /// For each column that holds what the fit never saw, a sentence that counts those rows.
    pub warnings: Vec<String>,
    /// Of each term's part on the training rows.
    means: Option<Vec<f64>>,
}

impl Explanation {
    /// Of a model of one score, or of [one](Model::scores) of several. `frame` must have the model's columns in their order.
    pub fn new(model: &Model, frame: &Frame) -> Result<Self> {
        let additive = Additive::new(model, "terms to explain a row by")?;
        let warnings = match model {
            Model::Linear(model) => model.frame_scores_from(frame, None)?.1,
            Model::Shape(model) => model.warnings(frame)?,
            Model::Metric(_) | Model::Joint(_) => Vec::new(),
        };
        let (rows, terms, placed) = (frame.rows(), &additive.terms, additive.place(frame)?);
        let count = terms.len();
        memory::check(8.0 * rows as f64 * count as f64, format_args!("{count} parts of {rows} rows"))?;
        let mut parts = Vec::with_capacity(rows * count);
        (0..rows).for_each(|row| parts.extend(terms.iter().map(|term| placed.effect(term, row))));
        Ok(Self {
            terms: terms.iter().map(|term| additive.name(term)).collect(),
            parts,
            intercept: additive.intercept,
            warnings,
            means: terms.iter().map(|term| additive.mean(term)).collect(),
        })
    }

    /// For row after row, the `count` terms whose parts lie furthest above their means on the training rows, the furthest
    /// first. A row with fewer above has `None` in the last places.
    pub fn reasons(&self, count: usize) -> Result<Vec<Option<usize>>> {
        let terms = self.terms.len();
        ensure!(
            (1..=terms).contains(&count),
            "the number of reasons must be from 1 to the model's {terms} terms, not {count}"
        );
        let means = self.means.as_ref().ok_or_else(|| {
            Error::Invalid(
                "reasons compare a row with the mean training row, which a linear model keeps only if it was fitted in memory \
                 to a table of at most 100 columns and at least 5 rows, by a later oneproj than 0.1.0"
                    .into(),
            )
        })?;
        let reasons = |parts: &[f64]| {
            let excess = |term: usize| parts[term] - means[term];
            let is_adverse = |&term: &usize| excess(term) > ROUNDING * (1.0 + means[term].abs());
            let mut adverse: Vec<usize> = (0..terms).filter(is_adverse).collect();
            adverse.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
            (0..count).map(move |at| adverse.get(at).copied())
        };
        Ok(self.parts.chunks(terms).flat_map(reasons).collect())
    }
}
