//! The numeric features of a data file: chosen for a fit, or matched to a model's.

use std::collections::HashMap;

use oneproj::Matrix;
use oneproj_io::{Arrays, Column, Data, Table};
use oneproj_models::linear::Features;
use oneproj_models::stream::Chunk;
use oneproj_models::{Columns, Roles, Types};
use oneproj_models::{Model, Response};

use super::{DataFlags, Input, columns_without};
use crate::failure::{Failure, Result, bail};
use crate::output::say;

impl Input {
    /// Whether the file leaves its number of columns open, as LIBSVM does.
    pub fn has_open_width(&self) -> bool {
        matches!(&self.0, Data::Arrays(arrays) if arrays.first_index.is_some())
    }

    /// The columns that `flags` choose, or else all that have no role. `width` closes an open width,
    /// unless the flags do.
    pub fn features(&self, roles: &Roles, flags: &DataFlags, width: Option<usize>) -> Result<Features<'_>> {
        let (file, chosen, width) = (self.origin().file(), &flags.features, flags.width.or(width));
        match &self.0 {
            Data::Table(table) => {
                let indices = choose(table, roles, chosen)?;
                let has_text =
                    || indices.iter().any(|&index| matches!(table.column(index), Ok(Column::Text { .. })));
                let values = table.matrix(&indices).map_err(|error| {
                    let advice = if has_text() { " (--features chooses the columns)" } else { "" };
                    Failure(format!("{error}{advice}"))
                })?;
                Ok(Features::new(values, names(table, &indices))?.with_types(types(table, &indices)?))
            }
            Data::Arrays(_) if !chosen.is_empty() => {
                bail!("{file}: --features needs a table with named columns, such as CSV")
            }
            Data::Arrays(arrays) => {
                let values =
                    widened(arrays, width, "--width or the constraint matrix allows", "correct one of them")?;
                if flags.width.is_none()
                    && arrays.is_first_index_open
                    && arrays.features.cols() < values.cols()
                {
                    say(format_args!("warning: {}", open_first_index(file)));
                }
                let columns = Columns::Numbered { first: arrays.first_index, count: values.cols() };
                Ok(Features::new(values, columns)?)
            }
        }
    }

    /// The values of a model's `columns`: by name from a table, and by position from an array.
    pub fn features_like(&self, columns: &Columns) -> Result<Matrix<'_>> {
        match &self.0 {
            Data::Table(table) => Ok(table.matrix(&locate(table, columns)?)?),
            Data::Arrays(arrays) => {
                let has_own_index = matches!(columns, Columns::Numbered { first: Some(_), .. });
                if arrays.is_first_index_open && !has_own_index && arrays.features.cols() < columns.count() {
                    bail!(
                        "{}: neither index 0 nor {} occurs, so the features may count from 0 or from 1; pass \
                         --first-index 0 (as scikit-learn writes them) or --first-index 1",
                        arrays.origin.file(),
                        columns.count()
                    );
                }
                widened(arrays, Some(columns.count()), "the model has", "fit with a larger --width")
            }
        }
    }

    /// [The same](Self::features_like) as rows to fit, with the types that they have here.
    pub fn features_as(&self, columns: &Columns) -> Result<Features<'_>> {
        let features = Features::new(self.features_like(columns)?, columns.clone())?;
        let Data::Table(table) = &self.0 else { return Ok(features) };
        Ok(features.with_types(types(table, &locate(table, columns)?)?))
    }

    /// The rows under the columns of a `model`, in the form that it takes.
    pub fn chunk_for<'s>(&'s self, model: &Model, response: Response<'s>) -> Result<Chunk<'s>> {
        Ok(match model.needs_frame() {
            true => Chunk::of_frame(self.frame_like(model.columns())?, response),
            false => Chunk::new(self.features_as(model.columns())?, response),
        })
    }
}

/// The doubt about a LIBSVM file that is narrower than its constraint matrix.
pub(super) fn open_first_index(file: &str) -> String {
    format!(
        "{file} has neither index 0 nor that of the constraint matrix's last column, and is taken to count from 1; \
         --first-index says which it is"
    )
}

pub(super) fn names(table: &Table, indices: &[usize]) -> Columns {
    Columns::Named(indices.iter().map(|&index| table.names()[index].clone()).collect())
}

pub(super) fn types(table: &Table, indices: &[usize]) -> Result<Types> {
    Ok(indices.iter().map(|&index| table.kind(index)).collect::<Result<_, _>>()?)
}

/// Where a model's `columns` are in a table. Those of an array are taken in order, unless it has their names.
pub(super) fn locate(table: &Table, columns: &Columns) -> Result<Vec<usize>> {
    let has_no_names = matches!(columns, Columns::Numbered { .. }) && table.find(&columns.name(0)).is_err();
    if has_no_names && table.names().len() == table.keys() + columns.count() {
        let indices: Vec<usize> = (table.keys()..table.names().len()).collect();
        indices.iter().try_for_each(|&index| table.refuse_dates(index))?;
        return Ok(indices);
    }
    // A search for each name would take the square of a wide table's width.
    let mut unique = HashMap::new();
    for (index, name) in table.names().iter().enumerate() {
        unique.entry(name.as_str()).and_modify(|place| *place = None).or_insert(Some(index));
    }
    let indices = (0..columns.count()).map(|column| {
        let name = columns.name(column);
        unique.get(&*name).copied().flatten().map_or_else(|| table.find(&name), Ok)
    });
    Ok(indices.collect::<Result<_, _>>()?)
}

/// The `chosen` columns, or else all that have no role and do not name the rows.
pub(super) fn choose(table: &Table, roles: &Roles, chosen: &[String]) -> Result<Vec<usize>> {
    let available = columns_without(table, roles)?;
    if chosen.is_empty() {
        return Ok(available.into_iter().filter(|&index| index >= table.keys()).collect());
    }
    let mut indices = Vec::new();
    for name in chosen {
        let index = table.find(name)?;
        if available.binary_search(&index).is_err() || indices.contains(&index) {
            bail!("{}: --features names {name:?}, which is in use already", table.origin().file());
        }
        indices.push(index);
    }
    Ok(indices)
}

/// The features of a LIBSVM file at the `width` that `source` gives. Other arrays know their own.
fn widened<'a>(arrays: &'a Arrays, width: Option<usize>, source: &str, way_out: &str) -> Result<Matrix<'a>> {
    let features = arrays.features.view();
    let (Some(first), Some(width)) = (arrays.first_index, width) else { return Ok(features) };
    if features.cols() <= width {
        return Ok(features.widen(width)?);
    }
    // The reader may have dropped the one entry that set the width, if that was a zero.
    let beyond = |row| features.row(row).entries().find(|&(column, value)| column >= width && value != 0.0);
    let (place, column) = match (0..features.rows()).find_map(|row| Some((row, beyond(row)?.0))) {
        Some((row, column)) => (arrays.origin.locate(row), column),
        None => (arrays.origin.file().to_owned(), features.cols() - 1),
    };
    bail!("{place}: index {} is beyond the {width} features that {source}; {way_out}", column + first)
}
