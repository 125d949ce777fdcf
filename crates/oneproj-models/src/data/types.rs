//! What the numbers of each column stand for, and how the chunks of one data set agree on it.

use oneproj_table::Type;

use super::chunk::{Chunk, Features, Inputs};
use super::frame::Values;
use crate::error::{Error, Result};
use crate::wire::{Columns, Types};

impl Types {
    /// The type of the column at this position.
    pub fn of(&self, column: usize) -> Type {
        self.0.get(column).copied().unwrap_or_default()
    }

    /// Whether all columns hold plain numbers.
    pub fn are_plain(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Type> for Types {
    fn from_iter<I: IntoIterator<Item = Type>>(each: I) -> Self {
        let each: Vec<Type> = each.into_iter().collect();
        Self(if each.iter().all(|&kind| kind == Type::Number) { Vec::new() } else { each })
    }
}

impl Features<'_> {
    /// Fails on dates and times, for a model that does not record them.
    pub(crate) fn check_undated(&self) -> Result<()> {
        let Some(column) = self.types.0.iter().position(|kind| kind.is_temporal()) else { return Ok(()) };
        let (name, noun) = (self.columns.name(column), self.types.of(column).noun());
        Err(Error::Invalid(format!(
            "\"{name}\" is {noun}, but a metric needs numbers; convert it, or leave it out"
        )))
    }
}

impl Chunk<'_> {
    pub(crate) fn check_undated(&self) -> Result<()> {
        if let Inputs::Numbers(features) = &self.inputs { features.check_undated() } else { Ok(()) }
    }

    /// The type of each column, unless all its cells are missing. A plain array, which may be very wide, gives none.
    pub(crate) fn shown_types(&self) -> Vec<Option<Type>> {
        if matches!(&self.inputs, Inputs::Numbers(Features { columns: Columns::Numbered { .. }, types, .. }) if types.are_plain())
        {
            return Vec::new();
        }
        let shown = |column| match &self.inputs {
            Inputs::Numbers(features) => Some(features.types.of(column)),
            Inputs::Frame(frame) => match &frame.values[column] {
                Values::Numbers(numbers) if numbers.iter().all(|number| number.is_nan()) => None,
                Values::Text { codes, .. } if codes.iter().all(Option::is_none) => None,
                _ => Some(frame.types.of(column)),
            },
        };
        (0..self.columns().count()).map(shown).collect()
    }
}

/// Adds the types that `later` rows have shown to those that are `known`.
pub(crate) fn merge_types(
    known: &mut Vec<Option<Type>>,
    later: &[Option<Type>],
    columns: &Columns,
) -> Result<()> {
    known.resize(known.len().max(later.len()), None);
    for (column, (known, &later)) in known.iter_mut().zip(later).enumerate() {
        *known = match (*known, later) {
            // Codes may come as numbers. The tally of their values knows whether these are codes.
            (Some(Type::Number), Some(Type::Text)) | (Some(Type::Text), Some(Type::Number)) => {
                Some(Type::Text)
            }
            (Some(one), Some(other)) if one != other => {
                let (name, one, other) = (columns.name(column), one.noun(), other.noun());
                return Err(Error::Invalid(format!(
                    "\"{name}\" is {one} in some chunks, and {other} in others; write it alike in all, or list it \
                     among the categorical columns"
                )));
            }
            (known, later) => known.or(later),
        };
    }
    Ok(())
}
