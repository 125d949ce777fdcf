//! A chunk that owns its rows, and can be written down.
//!
//! A checkpoint knows a pipe by the checksum of these bytes, so their layout is part of its format.

use std::ops::ControlFlow;
use std::sync::Arc;

use oneproj::Matrix;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::chunk::{Chunk, Inputs};
use super::source::{Chunks, Take};
use crate::columns::Columns;
use crate::error::Result;
use crate::linear::Features;
use crate::response::{Offsets, Response, Series, Targets};
use crate::shape::{Frame, Values};

/// A copy shares the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kept(#[serde(serialize_with = "write", deserialize_with = "read")] Arc<Rows>);

fn write<S: Serializer>(rows: &Arc<Rows>, out: S) -> Result<S::Ok, S::Error> {
    Rows::serialize(rows, out)
}

fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<Rows>, D::Error> {
    Rows::deserialize(input).map(Arc::new)
}

#[derive(Debug, Serialize, Deserialize)]
struct Rows {
    columns: Columns,
    cells: Cells,
    targets: Column<u32>,
    target_name: Option<String>,
    /// The weights, the offset and the exposure.
    series: [Option<(String, Vec<f64>)>; 3],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Cells {
    Dense { rows: usize, values: Vec<f64> },
    Sparse { starts: Vec<usize>, indices: Vec<u32>, values: Vec<f64> },
    Frame(Vec<Column<Option<u32>>>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Column<Code> {
    Numbers(Vec<f64>),
    Text(Vec<String>, Vec<Code>),
}

impl Kept {
    pub fn of(chunk: &Chunk) -> Self {
        let Response { targets, target_name, weights, offsets: Offsets { offset, exposure } } =
            &chunk.response;
        let column = |values: &Values| match values {
            Values::Numbers(numbers) => Column::Numbers(numbers.to_vec()),
            Values::Text { levels, codes } => Column::Text(levels.to_vec(), codes.to_vec()),
        };
        Self(Arc::new(Rows {
            columns: chunk.columns().clone(),
            cells: match &chunk.inputs {
                Inputs::Numbers(features) => Cells::of(&features.values),
                Inputs::Frame(frame) => Cells::Frame(frame.values.iter().map(column).collect()),
            },
            targets: match targets {
                Targets::Numbers(numbers) => Column::Numbers(numbers.to_vec()),
                Targets::Text { levels, codes } => Column::Text(levels.to_vec(), codes.to_vec()),
            },
            target_name: target_name.clone(),
            series: [weights, offset, exposure]
                .map(|it| it.as_ref().map(|it| (it.name.clone(), it.values.to_vec()))),
        }))
    }

    pub fn chunk(&self) -> Result<Chunk<'_>> {
        let targets = match &self.0.targets {
            Column::Numbers(numbers) => Targets::Numbers(numbers.into()),
            Column::Text(levels, codes) => Targets::Text { levels: levels.into(), codes: codes.into() },
        };
        let [weights, offset, exposure] =
            self.0.series.each_ref().map(|it| it.as_ref().map(|(name, values)| Series::new(name, values)));
        let offsets = Offsets { offset, exposure };
        let response = Response { targets, target_name: self.0.target_name.clone(), weights, offsets };
        let (columns, cols) = (self.0.columns.clone(), self.0.columns.count());
        let matrix = match &self.0.cells {
            Cells::Dense { rows, values } => Matrix::dense(*rows, cols, values)?,
            Cells::Sparse { starts, indices, values } => Matrix::sparse(cols, starts, indices, values)?,
            Cells::Frame(each) => {
                let values = each.iter().map(|column| match column {
                    Column::Numbers(numbers) => Values::Numbers(numbers.into()),
                    Column::Text(levels, codes) => {
                        Values::Text { levels: levels.into(), codes: codes.into() }
                    }
                });
                return Ok(Chunk::of_frame(Frame::new(columns, values.collect())?, response));
            }
        };
        Ok(Chunk::new(Features::new(matrix, columns)?, response))
    }

    /// The rows, and about how many numbers they hold.
    pub fn size(&self) -> (usize, usize) {
        let rows = match &self.0.targets {
            Column::Numbers(numbers) => numbers.len(),
            Column::Text(_, codes) => codes.len(),
        };
        let cells = match &self.0.cells {
            Cells::Dense { values, .. } | Cells::Sparse { values, .. } => values.len(),
            Cells::Frame(each) => rows * each.len(),
        };
        (rows, rows + cells)
    }
}

impl Cells {
    fn of(matrix: &Matrix) -> Self {
        let (rows, mut values) = (matrix.rows(), Vec::with_capacity(matrix.stored()));
        (0..rows).for_each(|row| values.extend(matrix.row(row).entries().map(|entry| entry.1)));
        if !matrix.is_sparse() {
            return Self::Dense { rows, values };
        }
        let (mut starts, mut indices) = (vec![0], Vec::with_capacity(values.len()));
        for row in 0..rows {
            indices.extend(matrix.row(row).entries().map(|entry| entry.0 as u32));
            starts.push(indices.len());
        }
        Self::Sparse { starts, indices, values }
    }
}

impl Chunks for &[Kept] {
    fn read(&mut self, take: &mut Take) -> Result<()> {
        for kept in self.iter() {
            if take(&kept.chunk()?)? == ControlFlow::Break(()) {
                break;
            }
        }
        Ok(())
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}
