//! A chunk that owns its rows, and can be written down.

use std::sync::Arc;

use oneproj::Matrix;
use oneproj_table::Type;

use super::chunk::{Chunk, Features, Inputs};
use super::frame::{Frame, Values};
use super::response::{Offsets, Response, Series};
use super::targets::Targets;
use crate::error::Result;
use crate::wire::{Cells, Column, OwnedChunk, Rows, encode};

impl OwnedChunk {
    pub fn of(chunk: &Chunk) -> Self {
        let Response {
            targets,
            target_name,
            weights,
            offsets: Offsets { offset, exposure },
            class_order,
            ..
        } = &chunk.response;
        let column = |values: &Values| match values {
            Values::Numbers(numbers) => Column::Numbers(numbers.to_vec()),
            Values::Text { levels, codes } => Column::Text(levels.to_vec(), codes.to_vec()),
        };
        let (Inputs::Numbers(Features { types, .. }) | Inputs::Frame(Frame { types, .. })) = &chunk.inputs;
        let are_evident = types.0.iter().all(|kind| matches!(kind, Type::Number | Type::Text));
        Self(Arc::new(Rows {
            types: (!are_evident).then(|| types.clone()),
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
            class_order: class_order.clone(),
            series: [weights, offset, exposure]
                .map(|it| it.as_ref().map(|it| (it.name.clone(), it.values.to_vec()))),
        }))
    }

    /// The bytes by which a checkpoint knows these rows again. Codes that are all numbers count by their values.
    pub fn fingerprint(chunk: &Chunk) -> Result<Vec<u8>> {
        let mut owned = Self::of(chunk);
        if let Some(Rows { cells: Cells::Frame(each), .. }) = Arc::get_mut(&mut owned.0) {
            for column in each {
                if let Column::Text(levels, codes) = column
                    && let Ok(values @ [_, ..]) =
                        levels.iter().map(|it| it.parse()).collect::<Result<Vec<f64>, _>>().as_deref()
                {
                    let value = |code: &Option<u32>| code.map_or(f64::NAN, |code| values[code as usize]);
                    *column = Column::Numbers(codes.iter().map(value).collect());
                }
            }
        }
        encode(&owned)
    }

    pub fn chunk(&self) -> Result<Chunk<'_>> {
        let targets = match &self.0.targets {
            Column::Numbers(numbers) => Targets::Numbers(numbers.into()),
            Column::Text(levels, codes) => Targets::Text { levels: levels.into(), codes: codes.into() },
        };
        let [weights, offset, exposure] =
            self.0.series.each_ref().map(|it| it.as_ref().map(|(name, values)| Series::new(name, values)));
        let offsets = Offsets { offset, exposure };
        let (target_name, class_order) = (self.0.target_name.clone(), self.0.class_order.clone());
        let response =
            Response { targets, target_name, weights, offsets, class_order, rules: Default::default() };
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
                let frame = Frame::new(columns, values.collect())?;
                return Ok(Chunk::of_frame(
                    self.0.types.clone().into_iter().fold(frame, Frame::with_types),
                    response,
                ));
            }
        };
        Ok(Chunk::new(
            Features::new(matrix, columns)?.with_types(self.0.types.clone().unwrap_or_default()),
            response,
        ))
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
