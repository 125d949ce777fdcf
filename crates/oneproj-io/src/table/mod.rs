//! Named, typed columns.

mod builder;
mod column;

use oneproj::Matrix;

pub(crate) use builder::ColumnBuilder;
pub use column::Column;
pub(crate) use column::Levels;

use crate::array::{Array, Entries, check_vector, interleave};
use crate::error::{Error, Result, bail, quote};
use crate::lines::clean;
use crate::number::Readings;
use crate::origin::Origin;
use crate::read::NamedMatrix;

/// Named columns of equal length. A fault in a column is raised only when that column is asked for.
#[derive(Clone, Debug)]
pub struct Table {
    rows: usize,
    names: Vec<String>,
    slots: Vec<Slot>,
    /// The unnamed first column that R and pandas write.
    index: Option<Slot>,
    has_header: bool,
    origin: Origin,
}

/// A column and what it is good for.
#[derive(Clone, Debug)]
pub(crate) enum Slot {
    Sound(Column),
    /// Numbers among words, such as `1`, `2` and `other`: class labels, but no feature.
    LabelsOnly(Column, Flaw),
    Unusable(Flaw),
}

impl Slot {
    /// A row whose cell is not missing, if there is one.
    fn filled_row(&self) -> Option<usize> {
        match self {
            Self::Sound(Column::Numbers(values)) => values.iter().position(|value| !value.is_nan()),
            Self::Sound(Column::Text { codes, .. }) => codes.iter().position(Option::is_some),
            Self::LabelsOnly(_, flaw) | Self::Unusable(flaw) => Some(flaw.row),
        }
    }
}

/// The cell that spoils a column.
#[derive(Clone, Debug)]
pub(crate) struct Flaw {
    pub row: usize,
    pub cause: String,
}

/// Makes tables of the chunks of one file, all with the columns that the first has.
pub(crate) struct Header {
    names: Option<Vec<String>>,
    /// Whether each column was empty in the first chunk.
    blank: Option<Vec<bool>>,
}

impl Header {
    pub fn new(names: Option<Vec<String>>) -> Self {
        Self { names, blank: None }
    }

    /// Drops unnamed columns that are empty, sets an index aside, and names the other unnamed ones.
    pub fn table(&mut self, origin: Origin, rows: usize, slots: Vec<Slot>) -> Result<Table> {
        let has_header = self.names.is_some();
        let mut table = Table { rows, names: Vec::new(), slots: Vec::new(), index: None, has_header, origin };
        let has_room_for_index = has_header && slots.len() > 1;
        let is_blank = |slot: &Slot| slot.filled_row().is_none();
        let blank = self.blank.get_or_insert_with(|| slots.iter().map(is_blank).collect());
        // Without a header, an empty column between others is data that is missing, and no margin.
        let inner = blank.iter().position(|blank| !blank).unwrap_or(0)
            ..blank.iter().rposition(|blank| !blank).unwrap_or(slots.len());
        let names = self.names.clone().unwrap_or_else(|| vec![String::new(); slots.len()]);
        for (at, (name, slot)) in names.into_iter().zip(slots).enumerate() {
            let may_be_index = has_room_for_index && table.slots.is_empty();
            if name.is_empty() && blank[at] && (has_header || !inner.contains(&at)) {
                if let Some(row) = slot.filled_row().filter(|_| !may_be_index) {
                    bail!(
                        format_args!("{}, column {}", table.origin.locate(row), at + 1),
                        "the column has a value here, but was left out for having no name and none in the first chunk; \
                         name it in a header, or read larger chunks"
                    );
                }
                continue;
            }
            // "Unnamed: 0" is what becomes of an index that pandas has read and written again.
            if may_be_index && matches!(name.as_str(), "" | "Unnamed: 0") {
                table.index = Some(slot);
                continue;
            }
            table.names.push(if name.is_empty() { format!("column{}", table.slots.len() + 1) } else { name });
            table.slots.push(slot);
        }
        Ok(table)
    }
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

    /// A column, with any missing and infinite values. One that is numeric but for a few cells is an error.
    pub fn column(&self, index: usize) -> Result<&Column> {
        match self.slot(index)? {
            Slot::Sound(column) => Ok(column),
            Slot::LabelsOnly(_, flaw) | Slot::Unusable(flaw) => Err(self.fault(flaw.row, index, &flaw.cause)),
        }
    }

    /// A column as class labels: none is missing, and classes such as `1`, `2` and `other` are text.
    pub fn labels(&self, index: usize) -> Result<&Column> {
        let column = match self.slot(index)? {
            Slot::LabelsOnly(column, _) => column,
            _ => self.column(index)?,
        };
        column.first_gap().map_or(Ok(column), |(row, cause)| Err(self.fault(row, index, cause)))
    }

    /// A column of finite numbers.
    pub fn numbers(&self, index: usize) -> Result<&[f64]> {
        let values = self.numeric(index)?;
        self.labels(index).map(|_| values)
    }

    /// Columns of finite numbers, side by side in the order given.
    pub fn matrix(&self, indices: &[usize]) -> Result<Matrix<'static>> {
        let columns = indices.iter().map(|&index| self.numbers(index)).collect::<Result<Vec<_>>>()?;
        let matrix = Matrix::dense(self.rows, columns.len(), interleave(self.rows, &columns));
        matrix.map(Matrix::compact).map_err(|error| Error::at(self.origin.file(), error))
    }

    pub(crate) fn into_matrix(mut self) -> Result<NamedMatrix> {
        let (is_headed, first) = (self.has_header && self.index.is_none(), self.names.first().cloned());
        let row_names = self.take_row_names();
        let corner = first.filter(|_| is_headed && row_names.is_some()).unwrap_or_default();
        let columns = (0..self.slots.len()).map(|index| self.numbers(index)).collect::<Result<Vec<_>>>()?;
        let entries = Entries::Dense(interleave(self.rows, &columns));
        let matrix = Array { rows: self.rows, cols: columns.len(), entries }.into_matrix(&self.origin)?;
        Ok(NamedMatrix { matrix, row_names, column_names: self.has_header.then_some(self.names), corner })
    }

    pub(crate) fn into_vector(mut self) -> Result<Vec<f64>> {
        // In a lone row a word is a slip, and to drop it would shift the numbers after it.
        if self.rows > 1 {
            self.take_row_names();
        }
        check_vector(self.origin.file(), self.rows, self.slots.len())?;
        let mut vector = Vec::new();
        for index in 0..self.slots.len() {
            let values = self.numeric(index)?;
            if let Some(row) = values.iter().position(|value| value.is_nan()) {
                return Err(self.fault(row, index, "the value is missing; give a number, inf or -inf"));
            }
            vector.extend(values);
        }
        Ok(vector)
    }

    /// The index, or else a first column of text, which then leaves the table.
    fn take_row_names(&mut self) -> Option<Vec<String>> {
        if self.index.is_none() && matches!(self.slots[..], [Slot::Sound(Column::Text { .. }), _, ..]) {
            self.names.remove(0);
            self.index = Some(self.slots.remove(0));
        }
        let (Slot::Sound(column) | Slot::LabelsOnly(column, _)) = self.index.take()? else { return None };
        Some(match column {
            Column::Numbers(values) => values.iter().map(f64::to_string).collect(),
            Column::Text { levels, codes } => codes
                .iter()
                .map(|code| code.map_or_else(String::new, |code| levels[code as usize].clone()))
                .collect(),
        })
    }

    fn numeric(&self, index: usize) -> Result<&[f64]> {
        match self.column(index)? {
            Column::Numbers(values) => Ok(values),
            Column::Text { levels, codes } => {
                let is_word = |text: &str| Readings::of(text).is_none();
                let mut cells = codes
                    .iter()
                    .enumerate()
                    .filter_map(|(row, code)| Some((row, levels[(*code)? as usize].as_str())));
                let (row, text) = cells.find(|cell| is_word(cell.1)).unwrap_or_default();
                let cause = format!(
                    "{} is text, where a number is needed; give numbers or leave the column out",
                    quote(text)
                );
                Err(self.fault(row, index, &cause))
            }
        }
    }

    fn slot(&self, index: usize) -> Result<&Slot> {
        let beyond = || format!("there are {} columns, so none has index {index}", self.slots.len());
        self.slots.get(index).ok_or_else(|| Error::at(self.origin.file(), beyond()))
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
                "the file has no header, so add one or use the names column1 to column{}",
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
