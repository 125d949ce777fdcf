//! The features of a data file with their categories and missing values, as `shape` takes them.

use oneproj_io::{Column, Data, Table};
use oneproj_models::shape::{Frame, ShapeOptions, Values};
use oneproj_models::{Columns, Roles};

use super::features::choose;
use super::{DataFlags, Input};
use crate::failure::Result;

impl Input {
    /// The columns that `flags` choose, or else all that have no role.
    pub fn frame(&self, roles: &Roles, flags: &DataFlags, options: &ShapeOptions) -> Result<Frame<'_>> {
        let columns = match &self.0 {
            Data::Table(table) => {
                let indices = choose(table, roles, &flags.features)?;
                Columns::Named(indices.iter().map(|&index| table.names()[index].clone()).collect())
            }
            Data::Arrays(_) => self.features(roles, flags, None)?.columns().clone(),
        };
        self.frame_like(&columns, |column| options.declares_categories(&columns.name(column)))
    }

    /// The values of a model's `columns`. Only those that hold categories may mix numbers and words.
    pub fn frame_like(&self, columns: &Columns, has_categories: impl Fn(usize) -> bool) -> Result<Frame<'_>> {
        let frame = match (&self.0, columns) {
            (Data::Table(table), Columns::Named(names)) => {
                let each = names.iter().enumerate().map(|(at, name)| values(table, name, has_categories(at)));
                Frame::new(columns.clone(), each.collect::<Result<_>>()?)
            }
            _ => Frame::from_matrix(columns.clone(), &self.features_like(columns)?),
        };
        frame.map_err(|error| self.blame(error))
    }
}

fn values<'a>(table: &'a Table, name: &str, has_categories: bool) -> Result<Values<'a>> {
    let index = table.find(name)?;
    let column =
        table.column(index).or_else(|error| if has_categories { table.labels(index) } else { Err(error) });
    Ok(match column? {
        Column::Numbers(numbers) => Values::Numbers(numbers.into()),
        Column::Text { levels, codes } => Values::Text { levels: levels.into(), codes: codes.into() },
    })
}
