//! A column's type and values.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::time::{spell_date, spell_duration};

/// What a column holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Plain numbers.
    #[default]
    Number,
    /// False and true, as 0 and 1.
    Boolean,
    /// Days since 1970-01-01, with the time of day as their fraction.
    Date,
    /// A time of day or a duration, in days.
    Time,
    /// Categories.
    Text,
}

impl Type {
    /// A value of this type as text that reads back as it.
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::Boolean => if value == 0.0 { "False" } else { "True" }.into(),
            Self::Date => spell_date(value),
            Self::Time => spell_duration(value),
            Self::Number | Self::Text => value.to_string(),
        }
    }

    /// Whether its numbers are days.
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time)
    }

    /// Whether a column of this type can take a value of the `other`.
    pub fn admits(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Number, Self::Boolean)
    }

    /// One such value, in words.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Date => "a date",
            Self::Time => "a time or duration",
            Self::Text => "text",
        }
    }
}

/// What the user or a model says that a column holds, whatever its cells look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Declared {
    /// Categories whose levels are known, so that even `NA` may be one.
    Levels,
    /// Cells that are carried through as they are spelt. Only an empty one is missing.
    Verbatim,
    /// Values of a type.
    #[serde(untagged)]
    As(Type),
}

impl Declared {
    pub(crate) fn kind(self) -> Type {
        if let Self::As(kind) = self { kind } else { Type::Text }
    }
}

/// One value for each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Numbers. NaN is a missing one.
    Numbers(Vec<f64>),
    /// Categories.
    Text {
        /// The distinct texts, in order of first appearance.
        levels: Vec<String>,
        /// Each row's index into `levels`, or `None` where it is missing.
        codes: Vec<Option<u32>>,
    },
}

impl Column {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }

    /// The first row that is missing or infinite, and what to tell the user about it.
    pub fn first_gap(&self) -> Option<(usize, &'static str)> {
        const MISSING: &str = "the value is missing; fill it in or remove the row";
        const INFINITE: &str = "the value is infinite; correct it or remove the row";
        match self {
            Self::Numbers(values) => {
                let row = values.iter().position(|value| !value.is_finite())?;
                Some((row, if values[row].is_nan() { MISSING } else { INFINITE }))
            }
            Self::Text { codes, .. } => Some((codes.iter().position(Option::is_none)?, MISSING)),
        }
    }
}

/// Numbers distinct texts in order of first appearance.
#[derive(Default)]
pub struct Coder(HashMap<String, u32>);

impl Coder {
    /// The number of this `text`.
    pub fn code(&mut self, text: &str) -> u32 {
        let next = self.0.len() as u32;
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.into()).or_insert(next))
    }

    /// The column of these `codes`.
    pub fn into_column(self, codes: Vec<Option<u32>>) -> Column {
        let mut levels = vec![String::new(); self.0.len()];
        self.0.into_iter().for_each(|(text, code)| levels[code as usize] = text);
        Column::Text { levels, codes }
    }
}

/// The cell that spoils a column.
#[derive(Clone, Debug)]
pub struct Flaw {
    /// Counted from 0.
    pub row: usize,
    /// What is wrong, and the way out.
    pub cause: String,
}

/// A column, or why it cannot be used.
#[derive(Clone, Debug)]
pub struct Typed {
    /// What its values stand for.
    pub kind: Type,
    /// The values.
    pub values: Result<Column, Flaw>,
    /// The same cells for a role that needs the other form: spelt, as class labels, or typed text as numbers.
    pub other: Option<Column>,
}

impl Typed {
    /// A row whose cell is not missing, if there is one.
    pub fn filled_row(&self) -> Option<usize> {
        match &self.values {
            Ok(Column::Numbers(values)) => values.iter().position(|value| !value.is_nan()),
            Ok(Column::Text { codes, .. }) => codes.iter().position(Option::is_some),
            Err(flaw) => Some(flaw.row),
        }
    }

    /// The cells as text where they have that form, and else as numbers.
    pub fn labels(&self) -> Result<&Column, &Flaw> {
        self.other
            .as_ref()
            .filter(|other| matches!(other, Column::Text { .. }))
            .map_or(self.values.as_ref(), Ok)
    }

    /// The cells as numbers where they have that form, and else as text.
    pub fn quantities(&self) -> Result<&Column, &Flaw> {
        self.other
            .as_ref()
            .filter(|other| matches!(other, Column::Numbers(_)))
            .map_or(self.values.as_ref(), Ok)
    }
}
