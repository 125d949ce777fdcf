//! A sheet of a workbook that is to be written.

use crate::column::Type;

/// The most columns of a sheet.
pub const MOST_COLUMNS: usize = 1 << 14;

/// Rows under a header.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sheet {
    /// What its tab and other sheets' formulas call it.
    pub name: &'static str,
    /// The header, and then the others.
    pub rows: Vec<Vec<Cell>>,
    /// What each of its first columns takes, if those are for the user to fill.
    pub inputs: Vec<Type>,
}

/// What a cell holds.
#[derive(Clone, Debug)]
pub enum Cell {
    /// Nothing.
    Empty,
    /// Text, which is never run as a formula.
    Text(String),
    /// A number.
    Number(f64),
    /// A formula without its `=`, and its value if that is known.
    Formula(String, Option<f64>),
}

impl Sheet {
    /// One that takes no inputs.
    pub fn new(name: &'static str, header: Vec<Cell>, mut rows: Vec<Vec<Cell>>) -> Self {
        rows.insert(0, header);
        Self { name, rows, inputs: Vec::new() }
    }
}

impl Cell {
    /// A cell of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }
}

impl From<Option<f64>> for Cell {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Self::Empty, Self::Number)
    }
}

/// `A` for column 0, `Z` for 25, and `AA` for 26.
pub fn column_letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
