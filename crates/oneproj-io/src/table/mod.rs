//! Named, typed columns.

mod builder;
mod totals;

pub(crate) use builder::{Builder, Heading};
use oneproj::Matrix;
use oneproj_table::{Column, Flaw, Kind, Type, Typed, clean};

use crate::array::{Array, Entries, check_vector, interleave};
use crate::error::{Error, Result, bail, quote};
use crate::origin::Origin;
use crate::read::NamedMatrix;

/// What the caller expects, which decides some doubtful first and last rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Table,
    Matrix,
    Vector,
}

/// Named columns of equal length. A fault in a column is raised only when that column is asked for.
#[derive(Clone, Debug)]
pub struct Table {
    rows: usize,
    names: Vec<String>,
    columns: Vec<Typed>,
    keys: usize,
    /// The unnamed first column that R and pandas write.
    index: Option<Typed>,
    has_header: bool,
    empty_rows: Vec<usize>,
    origin: Origin,
}

impl Table {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns' names. Without a header they are `column1`, `column2` and so on.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// How many of the first columns name the rows, as the index of pandas does. They are no features unless chosen.
    pub fn keys(&self) -> usize {
        self.keys
    }

    /// The rows whose cells are all empty, if [any are kept](crate::EmptyRows).
    pub fn empty_rows(&self) -> &[usize] {
        &self.empty_rows
    }

    /// Where the rows came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The index of the column with this name: exactly, or else but for letter case and spaces.
    pub fn find(&self, name: &str) -> Result<usize> {
        let indices = 0..self.names.len();
        let folded = fold(name);
        let mut found: Vec<_> = indices.clone().filter(|&at| self.names[at] == name).collect();
        if found.is_empty() {
            found.extend(indices.filter(|&at| fold(&self.names[at]) == folded));
        }
        let Some((&first, others)) = found.split_first() else {
            bail!(self.origin.file(), "there is no column {}; {}", quote(name), self.hint(&folded))
        };
        let is_copy = |other| matches!((self.column(first), self.column(other)), (Ok(a), Ok(b)) if a == b);
        if let Some(other) = others.iter().find(|&&other| !is_copy(other)) {
            bail!(
                self.origin.file(),
                "columns {} and {} both answer to {}; rename one",
                first + 1,
                other + 1,
                quote(name)
            );
        }
        Ok(first)
    }

    /// What a column holds.
    pub fn kind(&self, index: usize) -> Result<Type> {
        Ok(self.typed(index)?.kind)
    }

    /// A column, with any missing and infinite values. One that is numeric but for a few cells is an error.
    pub fn column(&self, index: usize) -> Result<&Column> {
        self.sound(index, self.typed(index)?.values.as_ref())
    }

    /// A column as class labels: none is missing, and classes such as `1`, `2` and `other` are text.
    pub fn labels(&self, index: usize) -> Result<&Column> {
        self.whole(index, self.sound(index, self.typed(index)?.labels())?)
    }

    /// A column of finite numbers, which are no dates or times.
    pub fn numbers(&self, index: usize) -> Result<&[f64]> {
        self.refuse_dates(index)?;
        self.quantities(index)
    }

    /// The same, but they may be missing or infinite.
    pub fn numbers_with_gaps(&self, index: usize) -> Result<&[f64]> {
        self.refuse_dates(index)?;
        self.numeric(index)
    }

    /// Columns of finite numbers, dates or times, side by side in the order given.
    pub fn matrix(&self, indices: &[usize]) -> Result<Matrix<'static>> {
        let columns = indices.iter().map(|&index| self.quantities(index)).collect::<Result<Vec<_>>>()?;
        let matrix = Matrix::dense(self.rows, columns.len(), interleave(self.rows, &columns));
        matrix.map(Matrix::compact).map_err(|error| Error::at(self.origin.file(), error))
    }

    pub(crate) fn into_matrix(mut self, allows_gaps: bool) -> Result<NamedMatrix> {
        let (is_headed, first) = (self.has_header && self.index.is_none(), self.names.first().cloned());
        let row_names = self.take_row_names();
        let corner = first.filter(|_| is_headed && row_names.is_some()).unwrap_or_default();
        let column = |index| match allows_gaps {
            true => self.numbers_with_gaps(index).and_then(|values| {
                match values.iter().position(|it| it.is_infinite()) {
                    Some(row) => {
                        Err(self.fault(row, index, "the value is infinite; correct it, or leave it missing"))
                    }
                    None => Ok(values),
                }
            }),
            false => self.numbers(index),
        };
        let columns = (0..self.columns.len()).map(column).collect::<Result<Vec<_>>>()?;
        let entries = Entries::Dense(interleave(self.rows, &columns));
        let mut array = Array { rows: self.rows, cols: columns.len(), entries };
        let (gaps, matrix) = (array.take_gaps(allows_gaps), array.into_matrix(&self.origin)?);
        Ok(NamedMatrix {
            matrix,
            gaps,
            row_names,
            column_names: self.has_header.then_some(self.names),
            corner,
        })
    }

    pub(crate) fn into_vector(mut self) -> Result<Vec<f64>> {
        // In a lone row a word is a slip, and to drop it would shift the numbers after it.
        if self.rows > 1 {
            self.take_row_names();
        }
        check_vector(self.origin.file(), self.rows, self.columns.len())?;
        let mut vector = Vec::new();
        for index in 0..self.columns.len() {
            let values = self.numbers_with_gaps(index)?;
            if let Some(row) = values.iter().position(|value| value.is_nan()) {
                return Err(self.fault(row, index, "the value is missing; give a number, inf or -inf"));
            }
            vector.extend(values);
        }
        Ok(vector)
    }

    /// The index, or else a first column of text or dates, which then leaves the table.
    fn take_row_names(&mut self) -> Option<Vec<String>> {
        let names_rows = |first: &Typed| match first.kind {
            Type::Text => first.values.is_ok(),
            kind => kind.is_temporal(),
        };
        let is_first =
            self.index.is_none() && matches!(&self.columns[..], [first, _, ..] if names_rows(first));
        let keys = self.keys.max(is_first.into());
        self.names.drain(..keys);
        let index = self.columns.drain(..keys).next_back().or(self.index.take())?;
        Some(match index.labels().ok()? {
            Column::Numbers(values) => values.iter().map(|&value| index.kind.spell(value)).collect(),
            Column::Text { levels, codes } => codes
                .iter()
                .map(|code| code.map_or_else(String::new, |code| levels[code as usize].clone()))
                .collect(),
        })
    }

    fn quantities(&self, index: usize) -> Result<&[f64]> {
        let values = self.numeric(index)?;
        self.whole(index, self.sound(index, self.typed(index)?.quantities())?).map(|_| values)
    }

    fn numeric(&self, index: usize) -> Result<&[f64]> {
        match self.sound(index, self.typed(index)?.quantities())? {
            Column::Numbers(values) => Ok(values),
            Column::Text { levels, codes } => {
                let cells = codes
                    .iter()
                    .enumerate()
                    .filter_map(|(row, code)| Some((row, &*levels[(*code)? as usize])));
                let word = cells.clone().find(|cell| Kind::of(cell.1.as_bytes()) != Kind::Number);
                let (row, text) = word.or(cells.clone().next()).unwrap_or_default();
                let cause = format!(
                    "{} is text, where a number is needed; give numbers or leave the column out",
                    quote(text)
                );
                Err(self.fault(row, index, &cause))
            }
        }
    }

    /// Fails if a column holds dates or times.
    pub fn refuse_dates(&self, index: usize) -> Result<()> {
        let column = self.typed(index)?;
        match column.filled_row().filter(|_| column.kind.is_temporal()) {
            Some(row) => {
                let cause = format!(
                    "this is {}, where a number is needed; convert it to the unit you mean",
                    column.kind.noun()
                );
                Err(self.fault(row, index, &cause))
            }
            None => Ok(()),
        }
    }

    fn sound<'a>(&self, index: usize, column: Result<&'a Column, &Flaw>) -> Result<&'a Column> {
        column.map_err(|flaw| self.fault(flaw.row, index, &flaw.cause))
    }

    fn whole<'a>(&self, index: usize, column: &'a Column) -> Result<&'a Column> {
        column.first_gap().map_or(Ok(column), |(row, cause)| Err(self.fault(row, index, cause)))
    }

    fn typed(&self, index: usize) -> Result<&Typed> {
        let beyond = || format!("there are {} columns, so none has index {index}", self.columns.len());
        self.columns.get(index).ok_or_else(|| Error::at(self.origin.file(), beyond()))
    }

    fn fault(&self, row: usize, index: usize, cause: &str) -> Error {
        let name = &self.names[index];
        let column = if self.has_header { quote(name) } else { name.replace("column", "") };
        Error::at(format_args!("{}, column {column}", self.origin.locate(row)), cause)
    }

    /// What to try instead of a name that is not there.
    fn hint(&self, folded: &str) -> String {
        const MOST_LISTED: usize = 12;
        /// The share of a name that must be right for a slip to be likelier than another name.
        const ALIKE: f64 = 0.5;
        if !self.has_header {
            return format!(
                "the file has no header, so add one, name its line in --header, or use the names column1 to column{}",
                self.names.len()
            );
        }
        let likeness =
            self.names.iter().map(|name| (strsim::normalized_damerau_levenshtein(folded, &fold(name)), name));
        match likeness.rev().max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, name)) if likeness >= ALIKE => format!("did you mean {}?", quote(name)),
            _ => {
                let listed: Vec<_> = self.names.iter().take(MOST_LISTED).map(quote).collect();
                let more = if self.names.len() > MOST_LISTED { ", ..." } else { "" };
                format!("the columns are {}{more}", listed.join(", "))
            }
        }
    }
}

/// A name without its letter case and stray spaces.
fn fold(name: &str) -> String {
    clean(name.as_bytes()).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}
