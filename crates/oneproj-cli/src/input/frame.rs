//! The features of a data file with their categories and missing values, as `shape` and `linear` take them.

use oneproj_io::{Column, Data};
use oneproj_models::shape::{Frame, RuleColumns, ShapeOptions, Values};
use oneproj_models::stream::Chunk;
use oneproj_models::{Columns, Response, Roles};

use super::features::{choose, locate, names, types};
use super::{DataFlags, Input};
use crate::failure::{Failure, Result, bail};

/// Texts, and each row's position among them unless it is missing.
type Spelt = (Vec<String>, Vec<Option<usize>>);

impl Input {
    /// The columns that `flags` choose, or else all that have no role.
    pub fn columns(&self, roles: &Roles, flags: &DataFlags) -> Result<Columns> {
        Ok(match &self.0 {
            Data::Table(table) => names(table, &choose(table, roles, &flags.features)?),
            Data::Arrays(_) => self.features(roles, flags, None)?.columns().clone(),
        })
    }

    /// The columns that the rules among the `options` name.
    pub fn rule_columns(&self, options: &ShapeOptions) -> Result<RuleColumns<'_>> {
        let mut columns = RuleColumns::default();
        let find = |flag: &str, name: &str| match &self.0 {
            Data::Table(table) => Ok((table, table.find(name)?)),
            Data::Arrays(_) => {
                bail!("{}: {flag} needs a table with named columns, such as CSV", self.origin().file())
            }
        };
        let sides = [("--row-lower", &options.row_lower), ("--row-upper", &options.row_upper)];
        for (limits, (flag, name)) in columns.limits.iter_mut().zip(sides) {
            if let Some(name) = name {
                let (table, index) = find(flag, name)?;
                *limits = Some(table.numbers_with_gaps(index)?.into());
            }
        }
        if let Some(name) = &options.parity {
            let (table, index) = find("--parity", name)?;
            columns.groups = Some(values(table.column(index)?));
        }
        Ok(columns)
    }

    /// The `columns` but those of rules. A limit stays if the `flags` ask for it.
    pub fn without_rules(
        &self,
        columns: Columns,
        options: &ShapeOptions,
        flags: &DataFlags,
    ) -> Result<Columns> {
        let (Data::Table(table), Columns::Named(mut kept)) = (&self.0, columns.clone()) else {
            return Ok(columns);
        };
        let spelt = |name: &Option<String>| Some(&table.names()[table.find(name.as_ref()?).ok()?]);
        if flags.features.is_empty() {
            let taken = [&options.row_lower, &options.row_upper, &options.parity].map(spelt);
            kept.retain(|name| !taken.contains(&Some(name)));
        } else if let Some(name) = spelt(&options.parity).filter(|name| kept.contains(name)) {
            bail!("--features names {name:?}, which --parity uses; the column of groups is no feature");
        }
        Ok(Columns::Named(kept))
    }

    /// The positions of the `columns` that hold text or are `declared` to be categories, in rising order.
    pub fn categories(&self, columns: &Columns, declared: &[String]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for name in declared {
            found.push(columns.find(name).map_err(|cause| Failure(format!("--categorical: {cause}")))?);
        }
        if let Data::Table(table) = &self.0 {
            let is_text = |at: &usize| matches!(table.column(*at), Ok(Column::Text { .. }));
            let names = (0..table.names().len()).filter(is_text).map(|at| &table.names()[at]);
            let is_chosen = |name: &String| columns.find(name).ok().filter(|&at| columns.name(at) == **name);
            found.extend(names.filter_map(is_chosen));
        } else if !found.is_empty() && self.has_open_width() {
            bail!("--categorical: the columns of a LIBSVM file cannot be categorical");
        }
        found.sort_unstable();
        Ok(found)
    }

    /// Rows for a linear model of these `columns`, of which those at the positions `categories` are such.
    pub fn chunk_like<'a>(
        &'a self,
        columns: &Columns,
        categories: &[usize],
        response: Response<'a>,
    ) -> Result<Chunk<'a>> {
        Ok(match categories {
            [] => Chunk::new(self.features_as(columns)?, response),
            _ => Chunk::of_frame(self.frame_like(columns)?, response),
        })
    }

    /// A column that is carried through: its name as the file has it, and its cells.
    pub fn spelt(&self, name: &str) -> Result<(&str, Spelt)> {
        let Data::Table(table) = &self.0 else {
            bail!("{}: --keep needs a table with named columns, such as CSV", self.origin().file())
        };
        let index = table.find(name)?;
        let (name, kind) = (&table.names()[index], table.kind(index)?);
        let cells = match table.column(index)? {
            Column::Text { levels, codes } => {
                (levels.clone(), codes.iter().map(|code| code.map(|code| code as usize)).collect())
            }
            Column::Numbers(numbers) => {
                let rows = (0..numbers.len()).map(|row| (!numbers[row].is_nan()).then_some(row));
                (numbers.iter().map(|&number| kind.spell(number)).collect(), rows.collect())
            }
        };
        Ok((name, cells))
    }

    /// The values of a model's `columns`.
    pub fn frame_like(&self, columns: &Columns) -> Result<Frame<'_>> {
        let frame = match &self.0 {
            Data::Table(table) => {
                let indices = locate(table, columns)?;
                let each = indices.iter().map(|&index| table.column(index).map(values));
                let (each, types) = (each.collect::<Result<_, _>>()?, types(table, &indices)?);
                Frame::new(columns.clone(), each).map(|frame| frame.with_types(types))
            }
            Data::Arrays(arrays) => Frame::from_matrix(columns.clone(), &self.features_like(columns)?)
                .map(|frame| frame.with_gaps(&arrays.gaps)),
        };
        frame.map_err(|error| self.blame(error))
    }
}

fn values(column: &Column) -> Values<'_> {
    match column {
        Column::Numbers(numbers) => Values::Numbers(numbers.into()),
        Column::Text { levels, codes } => Values::Text { levels: levels.into(), codes: codes.into() },
    }
}
