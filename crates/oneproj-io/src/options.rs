//! What a file may leave open, and what its reader knows of it beforehand.

use encoding_rs::Encoding;
use oneproj_table::{Declared, Dialect, quote};

use crate::error::{Result, bail};

/// How to read a file. By default it is taken as it comes, on one thread.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The encoding of text without a byte-order mark, by its name on the web. By default it is UTF-8.
    pub encoding: Option<String>,
    /// The sheet of a workbook, by its name or its number from 1.
    pub sheet: Option<String>,
    /// The line of the header, counted from 1, or 0 if there is none.
    pub header: Option<usize>,
    /// The decimal mark, `.` or `,`, for cells such as `1,234` in a file that does not settle it.
    pub decimal: Option<char>,
    /// Whether the month comes before the day, in a file that does not settle it.
    pub has_month_first: Option<bool>,
    /// Further marks of a missing value.
    pub missing: Vec<String>,
    /// What the columns of these names hold, whatever their cells look like.
    pub declared: Vec<(String, Declared)>,
    /// The index of a LIBSVM file's first column. By default the file tells it, or else it is 1.
    pub first_index: Option<usize>,
    /// That index as a model remembers it, which the file must not contradict.
    pub fitted_first_index: Option<usize>,
    /// What becomes of rows whose cells are all empty.
    pub empty_rows: EmptyRows,
    /// Whether the NaNs of an array are [gaps](crate::Arrays::gaps), and no error.
    pub allows_gaps: bool,
    /// The rows of a [chunk](crate::read_chunks). By default, as many as hold about 260,000 cells.
    pub chunk_rows: Option<usize>,
    /// The threads that may share the reading of a whole file.
    pub threads: usize,
}

/// Which rows of empty cells are rows of the table. An empty line is one only in a file of one column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EmptyRows {
    /// None of them.
    #[default]
    Skipped,
    /// Those above another row, whose place would shift without them.
    Inner,
    /// All of them.
    Kept,
}

impl ReadOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        if let Some(other) = self.decimal.filter(|mark| !matches!(mark, '.' | ',')) {
            bail!("--decimal", "{other:?} is no decimal mark; give '.' or ','");
        }
        if let Some(name) = self.encoding.as_ref().filter(|_| self.known_encoding().is_none()) {
            bail!(
                "--encoding",
                "{} is no known encoding; give a name such as windows-1252, shift_jis or utf-16le",
                quote(name)
            );
        }
        Ok(())
    }

    pub(crate) fn known_encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label_no_replacement(self.encoding.as_ref()?.as_bytes())
    }

    pub(crate) fn dialect(&self, points_are_decimal: bool) -> Dialect {
        Dialect {
            missing: self.missing.iter().map(|mark| mark.trim().into()).collect(),
            has_decimal_comma: self.decimal.map(|mark| mark == ','),
            has_month_first: self.has_month_first,
            points_are_decimal,
        }
    }
}
