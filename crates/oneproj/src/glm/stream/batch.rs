//! The rows of a stream that are in memory: a batch, or a sample of all batches.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::linalg::Matrix;

/// Some rows, in memory.
pub struct Batch<'a> {
    /// One row an example.
    pub features: Matrix<'a>,
    /// One for each row.
    pub targets: Cow<'a, [f64]>,
    /// On one scale in all batches. At least one is positive.
    pub weights: Option<Cow<'a, [f64]>>,
    /// The fixed part of each score.
    pub offsets: Option<Cow<'a, [f64]>>,
}

impl Batch<'_> {
    pub(super) fn weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.targets.len() as f64, |weights| weights.iter().sum())
    }
}

/// Compressed rows. Each weight is over the row's chance of being here. Checkpoints hold these fields by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sample {
    lengths: Vec<usize>,
    pub indices: Vec<u32>,
    values: Vec<f64>,
    targets: Vec<f64>,
    weights: Vec<f64>,
    offsets: Vec<f64>,
}

impl Sample {
    pub fn of(batch: &Batch, chance: f64, seed: usize) -> Self {
        let (mut sample, mut random) = (Self::default(), fastrand::Rng::with_seed(seed as u64));
        for row in (0..batch.targets.len()).filter(|_| random.f64() < chance) {
            let (entries, weight) =
                (batch.features.row(row).entries(), batch.weights.as_ref().map_or(1.0, |it| it[row]));
            sample.lengths.push(entries.len());
            sample.indices.extend(entries.clone().map(|entry| entry.0 as u32));
            sample.values.extend(entries.map(|entry| entry.1));
            sample.targets.push(batch.targets[row]);
            sample.weights.push(weight / chance);
            sample.offsets.push(batch.offsets.as_ref().map_or(0.0, |offsets| offsets[row]));
        }
        sample
    }

    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    pub fn append(&mut self, other: Self) {
        self.lengths.extend(other.lengths);
        self.indices.extend(other.indices);
        self.values.extend(other.values);
        self.targets.extend(other.targets);
        self.weights.extend(other.weights);
        self.offsets.extend(other.offsets);
    }

    /// The rows, as a batch of this many columns.
    pub fn batch(&self, cols: usize) -> Result<Batch<'_>> {
        let ends = self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        let starts: Vec<usize> = [0].into_iter().chain(ends).collect();
        Ok(Batch {
            features: Matrix::sparse(cols, starts, &self.indices, &self.values)?,
            targets: (&self.targets).into(),
            weights: Some((&self.weights).into()),
            offsets: Some((&self.offsets).into()),
        })
    }
}
