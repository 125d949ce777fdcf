//! Where each row came from.

/// The file that rows were read from, and the place of each in it.
#[derive(Clone, Debug)]
pub struct Origin {
    file: String,
    /// `(row, line)` at the start of each run of rows on consecutive lines. A binary file has none.
    runs: Vec<(usize, usize)>,
    /// What the file calls a line.
    unit: &'static str,
    /// The rows of the file that come before these.
    earlier: usize,
}

impl Origin {
    pub(crate) fn new(file: &str) -> Self {
        Self { file: file.into(), runs: Vec::new(), unit: "line", earlier: 0 }
    }

    pub(crate) fn of_sheet(file: &str) -> Self {
        Self { unit: "row", ..Self::new(file) }
    }

    /// The origin of the `rows` so far. This one goes on with those after them.
    pub(crate) fn take(&mut self, rows: usize) -> Self {
        let next = Self { earlier: self.earlier + rows, unit: self.unit, ..Self::new(&self.file) };
        std::mem::replace(self, next)
    }

    /// Records the line of the next row.
    pub(crate) fn note(&mut self, row: usize, line: usize) {
        if self.runs.last().is_none_or(|&(first, at)| at + (row - first) != line) {
            self.runs.push((row, line));
        }
    }

    /// The file's name, as messages give it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The place of a row (counted from 0), to begin a message with: `data.csv, line 17`, or
    /// `x.npz, row 3 (counted from 0)` in a file that has no lines.
    pub fn locate(&self, row: usize) -> String {
        match self.runs[..self.runs.partition_point(|run| run.0 <= row)].last() {
            Some((first, line)) => {
                format!("{}, {} {}", self.file, self.unit, line.saturating_add(row - first))
            }
            None => format!("{}, row {} (counted from 0)", self.file, self.earlier + row),
        }
    }
}
