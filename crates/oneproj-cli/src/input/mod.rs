//! From a data file to the arrays that models take, with errors that point back into the file.

mod constraints;
mod data;
mod features;
mod frame;
mod reading;
mod stream;
mod tuples;

use std::collections::HashSet;

use clap::Args;
pub use constraints::{BoundFlags, ConstraintFlags};
pub use data::DataFlags;
use oneproj_io::{Column, Data, Origin, Table, Type};
use oneproj_models::{Error, Offsets, Response, Roles, Series, Targets};
pub use reading::{ReadFlags, Reader};
pub use stream::Files;
pub use tuples::TupleFlags;

use crate::failure::{Failure, Result, bail};
use crate::output::say;

#[derive(Args)]
struct RoleFlags {
    /// The column to predict; LIBSVM and .npz files carry their own
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// The column of row weights
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// A column to add to the score
    #[arg(long, value_name = "COL")]
    offset: Option<String>,
    /// A column whose logarithm is added to the score
    #[arg(long, value_name = "COL")]
    exposure: Option<String>,
}

/// A data file that has been read.
pub struct Input(Data);

impl RoleFlags {
    /// The columns that the flags name, as the file spells them.
    fn find(&self, input: &Input) -> Result<Roles> {
        let mut roles = Roles::default();
        let flags = [
            ("--target", &self.target, &mut roles.target),
            ("--weight", &self.weight, &mut roles.weight),
            ("--offset", &self.offset, &mut roles.offset),
            ("--exposure", &self.exposure, &mut roles.exposure),
        ];
        let (file, mut taken) = (input.origin().file(), Vec::new());
        for (flag, name, role) in flags {
            match (name, &input.0) {
                (None, _) => {}
                (Some(name), Data::Table(table)) => {
                    let name = &table.names()[table.find(name)?];
                    if let Some((other, _)) = taken.iter().find(|(_, taken)| *taken == name) {
                        bail!("{file}: {other} and {flag} both name {name:?}; a column can have one role");
                    }
                    taken.push((flag, name));
                    *role = Some(name.clone());
                }
                (Some(_), Data::Arrays(arrays)) if flag == "--target" && arrays.labels.is_some() => {
                    say(format_args!("warning: {file} carries its own targets, so --target is not used"));
                }
                (Some(_), Data::Arrays(_)) => {
                    bail!("{file}: {flag} needs a table with named columns, such as CSV")
                }
            }
        }
        Ok(roles)
    }
}

impl Input {
    fn origin(&self) -> &Origin {
        match &self.0 {
            Data::Table(table) => table.origin(),
            Data::Arrays(arrays) => &arrays.origin,
        }
    }

    /// A warning about the empty rows that were kept, if there are any.
    pub fn empty_rows(&self) -> Option<String> {
        let Data::Table(table) = &self.0 else { return None };
        let (place, count) = (table.origin().locate(*table.empty_rows().first()?), table.empty_rows().len());
        let others = if count > 1 { format!(" (as are {} more)", count - 1) } else { String::new() };
        Some(format!("{place}: the row is empty{others}, and is predicted as a row of missing values"))
    }

    /// Words an error about these rows with their file, and the line if it is about one of them.
    pub fn blame(&self, error: Error) -> Failure {
        Failure(match error {
            Error::Row { row, cause } => format!("{}: {cause}", self.origin().locate(row)),
            other => format!("{}: {other}", self.origin().file()),
        })
    }

    /// Targets, weights and offsets. Only labels may mix numbers and words.
    pub fn response(&self, roles: &Roles, has_labels: bool) -> Result<Response<'_>> {
        let file = self.origin().file();
        let targets = match (&self.0, &roles.target) {
            (Data::Table(table), Some(name)) => {
                let index = table.find(name)?;
                let allows_gaps = may_leave_rows_out(roles);
                match (!has_labels).then(|| numbers(table, index, allows_gaps)) {
                    Some(Ok(numbers)) => Targets::Numbers(numbers.into()),
                    // Of text, the model says which loss it needs.
                    Some(Err(error)) if table.kind(index)? != Type::Text => return Err(error),
                    _ => targets_of(match (table.labels(index), table.column(index)) {
                        (Err(_), Ok(with_gaps)) if allows_gaps => with_gaps,
                        (whole, _) => whole?,
                    }),
                }
            }
            (Data::Table(table), None) => {
                let last = table.names().last().map_or("COL", String::as_str);
                bail!("{file}: say which column to predict, for instance with --target {last:?}")
            }
            (Data::Arrays(arrays), _) => arrays.labels.as_ref().map(targets_of).ok_or_else(|| {
                Failure(format!(
                    "{file}: there are no targets; use a table, LIBSVM, or an .npz file of X and y"
                ))
            })?,
        };
        let mut response = Response::new(targets);
        response.target_name = roles.target.clone();
        response.weights = self.series(&roles.weight, false)?;
        response.offsets = self.offsets(roles)?;
        Ok(response)
    }

    pub fn offsets(&self, roles: &Roles) -> Result<Offsets<'_>> {
        let mut offsets = Offsets::default();
        offsets.offset = self.series(&roles.offset, may_leave_rows_out(roles))?;
        offsets.exposure = self.series(&roles.exposure, may_leave_rows_out(roles))?;
        Ok(offsets)
    }

    /// Arrays have no such columns, and the model says so if it needs one.
    fn series(&self, name: &Option<String>, allows_gaps: bool) -> Result<Option<Series<'_>>> {
        let (Data::Table(table), Some(name)) = (&self.0, name) else { return Ok(None) };
        Ok(Some(Series::new(name, numbers(table, table.find(name)?, allows_gaps)?)))
    }
}

/// If so, it is for the model to say whether a row may lack its target or its offsets.
fn may_leave_rows_out(roles: &Roles) -> bool {
    roles.weight.is_some() || roles.exposure.is_some()
}

fn numbers(table: &Table, index: usize, allows_gaps: bool) -> Result<&[f64]> {
    Ok(if allows_gaps { table.numbers_with_gaps(index)? } else { table.numbers(index)? })
}

fn targets_of(column: &Column) -> Targets<'_> {
    match column {
        Column::Numbers(numbers) => Targets::Numbers(numbers.into()),
        Column::Text { levels, codes } => Targets::Text {
            levels: levels.into(),
            codes: codes.iter().map(|code| code.unwrap_or(u32::MAX)).collect(),
        },
    }
}

/// The columns of `table` that have none of the `roles`.
fn columns_without(table: &Table, roles: &Roles) -> Result<Vec<usize>> {
    let taken = [&roles.target, &roles.weight, &roles.offset, &roles.exposure];
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    for (index, name) in table.names().iter().enumerate() {
        if !seen.insert(name) {
            // Fails unless the two are copies: no later file could be matched to them by name.
            table.find(name)?;
        }
        if !taken.iter().any(|role| role.as_ref() == Some(name)) {
            columns.push(index);
        }
    }
    Ok(columns)
}
