//! Chunks as rows of a design, and the sums over those.

use oneproj::stream::{Batch, Scoring, Sums, joint};
use oneproj::{Context, Loss, Matrix};
use serde::{Deserialize, Serialize};

use super::source::MapReduce;
use crate::data::{Chunk, Encoded, counted, signs};
use crate::error::Result;
use crate::fit::audit::{Audit, Audited, Findings};
use crate::fit::extremes::{ranges, widest};
use crate::fit::theta::{self, Coefficients};
use crate::wire::{Coding, Design, Evaluate, EvaluateClasses, LinearOptions, Schema, garbled};

impl Design {
    /// `schema` need hold only the roles, the classes and any event.
    fn rows<'a>(&self, chunk: &'a Chunk, loss: Loss, schema: &Schema) -> Result<(Matrix<'a>, Encoded<'a>)> {
        let mut response = chunk.encoded(loss, &schema.roles, schema.classes.as_ref())?;
        if let Some(event) = &schema.event {
            response.targets = signs(&response.targets, event).into();
        }
        let features = match self {
            Self::Linear(columns) => chunk.matrix(columns)?,
            Self::Coded(coding) => coding.rows(chunk)?,
            Self::Shape(basis) => basis.matrix(
                &*chunk.frame(&basis.columns)?,
                response.weights.as_deref(),
                &Context::new(0, 1)?,
            )?,
        };
        Ok((features, response))
    }

    pub fn batch<'a>(&self, chunk: &'a Chunk, loss: Loss, schema: &Schema) -> Result<Batch<'a>> {
        let (features, Encoded { targets, weights, offsets, .. }) = self.rows(chunk, loss, schema)?;
        Ok(Batch { features, targets, weights, offsets: offsets.map(Into::into) })
    }

    /// Whether the sums of earlier rows are exact in its terms.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Shape(basis) if basis.layout.is_approximate)
    }

    /// How points score its rows.
    pub fn scoring(
        &self,
        LinearOptions { loss, intercept, .. }: LinearOptions,
        schema: &Schema,
    ) -> Result<Scoring> {
        let columns = match self {
            Self::Linear(columns) | Self::Coded(Coding { columns, .. }) => columns,
            Self::Shape(basis) => return Ok(Scoring { loss, cols: basis.dim, centre: None }),
        };
        let mut centre = vec![0.0; columns.count()];
        if let Some((own, values)) = &schema.centre {
            centre[own.offset_in(columns)?..][..values.len()].copy_from_slice(values);
        }
        if let Self::Coded(coding) = self {
            centre = coding.spread(&centre);
        }
        Ok(Scoring { loss, cols: centre.len(), centre: intercept.then_some(centre) })
    }

    /// Each weight of an `earlier` design as a combination of this one's, which is empty if no row can have held it.
    pub fn combinations_for(&self, earlier: &Self) -> Result<Vec<Vec<(usize, f64)>>> {
        let moved = |place: Option<usize>| Vec::from_iter(place.map(|at| (at, 1.0)));
        match (self, earlier) {
            (Self::Linear(now), Self::Linear(earlier)) => {
                let offset =
                    earlier.first_index().zip(now.first_index()).map_or(0, |(earlier, now)| earlier - now);
                Ok((offset..)
                    .take(earlier.count())
                    .map(|at| moved((at < now.count()).then_some(at)))
                    .collect())
            }
            (Self::Coded(now), Self::Coded(earlier)) => {
                Ok(now.places_of(earlier).into_iter().map(moved).collect())
            }
            (Self::Shape(now), Self::Shape(earlier)) => Ok(now.combinations_for(earlier)),
            _ => Err(garbled("it is of another kind of model")),
        }
    }
}

impl MapReduce for Evaluate {
    type Answer = Sums;

    fn add(&self, chunk: &Chunk, sums: &mut Sums, context: &mut Context) -> Result<()> {
        Ok(self.request.add(&self.design.batch(chunk, self.request.loss(), &self.schema)?, sums, context)?)
    }

    fn merge(&self, sums: &mut Sums, later: Sums) -> Result<()> {
        sums.merge(later);
        Ok(())
    }
}

impl MapReduce for EvaluateClasses {
    type Answer = joint::Sums;

    fn add(&self, chunk: &Chunk, sums: &mut joint::Sums, context: &mut Context) -> Result<()> {
        Ok(self.request.add(&self.design.batch(chunk, Loss::Logistic, &self.schema)?, sums, context)?)
    }

    fn merge(&self, sums: &mut joint::Sums, later: joint::Sums) -> Result<()> {
        sums.merge(later);
        Ok(())
    }
}

/// The least and the greatest entry of each column of the design.
#[derive(Serialize, Deserialize)]
pub(super) struct FindRanges(pub Design, pub Schema, pub Loss);

impl MapReduce for FindRanges {
    type Answer = Vec<[f64; 2]>;

    fn add(&self, chunk: &Chunk, found: &mut Self::Answer, _: &mut Context) -> Result<()> {
        let (features, response) = self.0.rows(chunk, self.2, &self.1)?;
        self.merge(found, ranges(&features, counted(features.rows(), response.weights.as_deref())))
    }

    fn merge(&self, found: &mut Self::Answer, later: Self::Answer) -> Result<()> {
        found.extend(later.iter().skip(found.len()));
        found.iter_mut().zip(later).for_each(|(own, later)| *own = widest(*own, later));
        Ok(())
    }
}

/// The rows of each of several classes.
#[derive(Serialize, Deserialize)]
pub(super) struct CountClasses(pub Schema);

impl MapReduce for CountClasses {
    type Answer = Vec<usize>;

    fn add(&self, chunk: &Chunk, sizes: &mut Vec<usize>, _: &mut Context) -> Result<()> {
        self.merge(
            sizes,
            chunk.encoded(Loss::Logistic, &self.0.roles, self.0.classes.as_ref())?.class_sizes(),
        )
    }

    fn merge(&self, sizes: &mut Vec<usize>, later: Vec<usize>) -> Result<()> {
        sizes.resize(sizes.len().max(later.len()), 0);
        sizes.iter_mut().zip(later).for_each(|(size, later)| *size += later);
        Ok(())
    }
}

/// The log-likelihood of the rows under each of some losses, which differ in their parameter.
#[derive(Serialize, Deserialize)]
pub(super) struct SumLikelihoods(pub Design, pub Schema, pub Vec<Loss>, pub Coefficients);

impl MapReduce for SumLikelihoods {
    type Answer = Vec<f64>;

    fn add(&self, chunk: &Chunk, sums: &mut Vec<f64>, _: &mut Context) -> Result<()> {
        let Self(design, schema, losses, coefficients) = self;
        let (features, response) = design.rows(chunk, losses[0], schema)?;
        self.merge(sums, theta::log_likelihoods(&features, &response, coefficients, losses))
    }

    fn merge(&self, sums: &mut Vec<f64>, later: Vec<f64>) -> Result<()> {
        sums.resize(self.2.len(), 0.0);
        sums.iter_mut().zip(later).for_each(|(sum, later)| *sum += later);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct AuditRows(pub Design, pub Schema, pub Audit);

impl MapReduce for AuditRows {
    type Answer = Findings;

    fn add(&self, chunk: &Chunk, found: &mut Findings, _: &mut Context) -> Result<()> {
        let Self(design, schema, audit) = self;
        let (features, response) = design.rows(chunk, audit.options.loss, schema)?;
        let (columns, offset) = (&chunk.response.rules, chunk.response.offsets.offset.as_ref());
        audit.merge(found, audit.findings(&features, &Audited { response: &response, columns, offset })?)
    }

    fn merge(&self, found: &mut Findings, later: Findings) -> Result<()> {
        self.2.merge(found, later)
    }
}
