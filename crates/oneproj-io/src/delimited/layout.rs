//! Finds the delimiter, the titles and the header from a prefix of the file.
//!
//! A row with a number in it is skipped as a title only if a header follows, so no data is lost.

use std::collections::HashSet;

use oneproj_table::number::integer;
use oneproj_table::{Kind, clean};

use super::record::Delimiter;
use super::sample::{Row, Sample};
use crate::error::{Error, Result};
use crate::options::ReadOptions;
use crate::table::{Heading, Purpose};

/// The whole numbers that are taken for years.
const YEARS: std::ops::RangeInclusive<usize> = 1900..=2100;

/// All that is needed to parse the rows.
pub(crate) struct Layout {
    pub(super) delimiter: Delimiter,
    /// The columns' names. An unnamed one is empty.
    pub header: Option<Vec<String>>,
    /// The header's line, or else the first row's. What is above it is titles.
    pub first_line: usize,
    /// The cells that a row must have. It may have more if they are empty.
    pub width: usize,
    /// Whether the first column names the rows of a matrix, whatever it holds.
    has_key: bool,
    margin: usize,
}

impl Layout {
    /// Of the `prefix` that follows so many lines `above`. `None` if it has no rows.
    pub(super) fn sniff(
        file: &str,
        prefix: &[u8],
        above: usize,
        purpose: Purpose,
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let mut sample = Sample::best(prefix);
        if purpose != Purpose::Matrix && matches!(sample.delimiter, Delimiter::Byte(b',') | Delimiter::Spaces)
        {
            let whole_lines = Sample::new(prefix, Delimiter::None);
            if is_one_column(&sample, &whole_lines, options.decimal) {
                sample = whole_lines;
            }
        }
        Self::of(file, &sample, above, purpose, options.header)
    }

    /// The same for the top of a sheet, given as CSV.
    pub fn of_sheet(
        file: &str,
        top: &[u8],
        above: usize,
        purpose: Purpose,
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        Self::of(file, &Sample::new(top, Delimiter::Byte(b',')), above, purpose, options.header)
    }

    /// A `header` that is asked for is the first row of the `sample`.
    fn of(
        file: &str,
        sample: &Sample,
        above: usize,
        purpose: Purpose,
        header: Option<usize>,
    ) -> Result<Option<Self>> {
        let top = Top::new(sample, purpose);
        let at = match header {
            None => top.first_row(),
            Some(0) => sample.rows.iter().position(|row| !row.is_comment()),
            Some(_) => sample.rows.first().map(|_| 0),
        };
        let Some(at) = at else { return Ok(None) };
        let (first, first_line) = (&sample.rows[at], above + sample.rows[at].record.line);
        if let Some(cause) = top.doubt(at).filter(|_| header.is_none()) {
            return Err(Error::at_line(file, first_line, cause));
        }
        let mut header = header.map_or_else(|| top.is_header(at), |line| line > 0).then(|| names(first));
        let mut width = first.kinds.len();
        if let Some(names) = &mut header {
            if top.lacks_corner(at) {
                names.insert(0, String::new());
                width += 1;
            } else {
                // A delimiter at the end of the header alone makes no column.
                width = width.min(sample.width).max(first.extent());
                names.truncate(width);
            }
        }
        let margin = top.used.first().copied().unwrap_or(0);
        let has_key = purpose == Purpose::Matrix
            && width > 1
            && header.as_ref().is_some_and(|names| names[0].is_empty() || top.lists_codes_of_rows(at));
        Ok(Some(Self { delimiter: sample.delimiter, header, first_line, width, has_key, margin }))
    }

    pub fn heading(&self) -> Heading {
        Heading {
            names: self.header.clone().unwrap_or_else(|| vec![String::new(); self.width]),
            has_header: self.header.is_some(),
            keys: self.has_key.into(),
            margin: self.margin,
        }
    }
}

/// Whether lines such as `1,5` or `1 234` are each one number. They could be two, so something else
/// must say so: one name above them, a line that does not split, or the user.
fn is_one_column(split: &Sample, whole_lines: &Sample, asked: Option<char>) -> bool {
    let names = whole_lines.rows.iter().take_while(|row| row.has(Kind::Word)).count();
    let body = &whole_lines.rows[names..];
    if body.is_empty() || body.iter().any(|row| row.has(Kind::Word)) {
        return false;
    }
    let is_whole = |row: &Row| row.kinds.len() == 1 && !row.is_comment();
    match names.checked_sub(1) {
        Some(last_name) => split.rows.get(last_name).is_some_and(is_whole),
        None => asked == Some(',') || split.rows.iter().any(is_whole),
    }
}

/// The top of a file, seen against the rows below it.
struct Top<'a> {
    sample: &'a Sample,
    purpose: Purpose,
    /// The columns that hold anything.
    used: Vec<usize>,
}

impl<'a> Top<'a> {
    fn new(sample: &'a Sample, purpose: Purpose) -> Self {
        let is_used = |&col: &usize| sample.regular().any(|row| row.kind(col) != Kind::Empty);
        Self { sample, purpose, used: (0..sample.width).filter(is_used).collect() }
    }

    /// The header, or the first row of data if there is none.
    fn first_row(&self) -> Option<usize> {
        let rows = &self.sample.rows;
        let first = rows.iter().position(|row| !self.is_plain_title(row))?;
        let Some(mut at) = (first..rows.len()).find(|&at| self.is_complete(&rows[at])) else {
            return Some(first);
        };
        while self.yields_to_next(at) {
            at += 1;
        }
        let is_names =
            |row: &Row| row.extent() > 2 && row.extent() + 1 >= self.sample.width && !row.has(Kind::Number);
        let is_better = self.is_header(at) && (self.heads_numbers(at) || !is_names(&rows[first]));
        Some(if is_better { at } else { first })
    }

    /// A comment or a lone text that cannot be a row of the table.
    fn is_plain_title(&self, row: &Row) -> bool {
        let is_lone_word = row.extent() == 1 && row.has(Kind::Word) && self.used.len() > 1;
        let is_r_header = row.record.opens_with_quote && self.sample.width == 2 && row.kinds.len() == 1;
        let may_be_names = !row.has(Kind::Number)
            && self.is_complete(row)
            && (self.purpose == Purpose::Table || self.sample.width > 1);
        is_lone_word && !is_r_header || row.is_comment() && !may_be_names
    }

    /// Whether a row fills every column, but perhaps that of the row names.
    fn is_complete(&self, row: &Row) -> bool {
        let skipped = usize::from(self.used.len() > 1);
        row.extent() <= self.sample.width
            && self.used[skipped..].iter().all(|&col| row.kind(col) != Kind::Empty)
    }

    /// Whether a row as wide as the table is a title all the same, because the header comes next.
    fn yields_to_next(&self, at: usize) -> bool {
        let [row, next, ..] = &self.sample.rows[at..] else { return false };
        let stands_apart =
            row.has(Kind::Number) || row.is_comment() || next.record.line > row.record.line + 1;
        let is_title = row.has(Kind::Word) && (stands_apart || self.sample.width == 1);
        is_title && self.is_complete(next) && !next.has(Kind::Number) && self.heads_numbers(at + 1)
    }

    /// Whether a row has a word above a column of numbers.
    fn heads_numbers(&self, at: usize) -> bool {
        let below = &self.sample.rows[at + 1..];
        let count = |col, kind| below.iter().filter(|row| row.kind(col) == kind).count();
        let heads = |&col: &usize| {
            self.sample.rows[at].kind(col) == Kind::Word && count(col, Kind::Number) > count(col, Kind::Word)
        };
        self.used.iter().any(heads)
    }

    /// Why a row of a matrix or a list could as well be its header.
    fn doubt(&self, at: usize) -> Option<&'static str> {
        if self.purpose == Purpose::Table || at + 1 == self.sample.rows.len() {
            None
        } else if counts_from_zero(&self.sample.rows[at]) {
            Some(
                "0, 1, 2, ... may be a row of numbers or the column names that pandas writes; \
                 delete the line if it is names, or else write its first number as 0.0",
            )
        } else {
            (self.lists_years(at) && !self.lists_codes_of_rows(at)).then_some(
                "a word and then years such as 2019 may be a row of numbers or the column names; \
                 delete the word if they are names, or else write the first as 2019.0",
            )
        }
    }

    /// Whether a row is a word and then years in order, above columns that do not hold years.
    fn lists_years(&self, at: usize) -> bool {
        let row = &self.sample.rows[at];
        let years = |row: &Row, count| -> Option<Vec<usize>> {
            row.record
                .cells()
                .take(count)
                .skip(1)
                .map(|cell| integer(cell).filter(|it| YEARS.contains(it)))
                .collect()
        };
        let are_in_order =
            |years: Vec<usize>| years.is_sorted_by(|a, b| a < b) || years.is_sorted_by(|a, b| a > b);
        row.kind(0) == Kind::Word
            && row.extent() > 2
            && years(row, row.extent()).is_some_and(are_in_order)
            && self.sample.rows.get(at + 1).is_some_and(|next| years(next, row.extent()).is_none())
    }

    fn is_header(&self, at: usize) -> bool {
        let row = &self.sample.rows[at];
        if !row.has(Kind::Number) {
            let needs_name = self.purpose != Purpose::Table && row.kinds.len() == 1;
            return row.has(Kind::Word) && (!needs_name || row.record.cells().all(is_name));
        }
        // Numbers as names: pandas' 0, 1, 2 or years, after the empty corner above an index.
        let mut after_corner = row.record.cells().take(row.extent()).skip(1).map(integer);
        let is_indexed = row.kind(0) == Kind::Empty
            && self.used.first() == Some(&0)
            && self.sample.rows[at + 1..].iter().all(|row| row.kind(0) != Kind::Empty)
            && after_corner.try_fold(None, |last, name| (name > last).then_some(name)).is_some();
        is_indexed
            || match self.purpose {
                Purpose::Table => self.heads_numbers(at) || counts_from_zero(row) || self.lists_years(at),
                Purpose::Matrix => row.kind(0) != Kind::Number && self.lists_codes_of_rows(at),
                Purpose::Vector => false,
            }
    }

    /// Whether a row lists the codes that start the rows below it, as tickers label a correlation matrix.
    fn lists_codes_of_rows(&self, at: usize) -> bool {
        let (row, below) = (&self.sample.rows[at], &self.sample.rows[at + 1..]);
        let codes: Vec<_> = row.record.cells().take(row.extent()).skip(1).map(integer).collect();
        let are_distinct = codes.iter().flatten().collect::<HashSet<_>>().len() == codes.len();
        let mut pairs = below.iter().zip(&codes);
        codes.len() > 2
            && !below.is_empty()
            && are_distinct
            && pairs.all(|(row, &code)| row.record.cells().next().and_then(integer) == code)
    }

    /// R's `write.table` quotes its row names, and writes no cell above them.
    fn lacks_corner(&self, at: usize) -> bool {
        let rows = &self.sample.rows[at..];
        let mut corners: Vec<_> = rows[1..].iter().map(|row| row.record.cells().next()).collect();
        corners.sort_unstable();
        rows[0].kinds.len() + 1 == self.sample.width
            && rows.iter().all(|row| row.record.opens_with_quote)
            && rows[1..].iter().any(|row| row.extent() == self.sample.width)
            && corners.is_sorted_by(|a, b| a < b)
    }
}

/// Whether a row is 0, 1, 2, ..., and too long for that to be chance.
fn counts_from_zero(row: &Row) -> bool {
    row.kinds.len() > 2 && row.record.cells().enumerate().all(|(col, cell)| integer(cell) == Some(col))
}

/// Whether the word above a list of numbers is its name, and no spoilt number such as `n/a` or `about 5`.
fn is_name(cell: &[u8]) -> bool {
    let text = clean(cell);
    let text = text.trim_start_matches("# ");
    text.starts_with(char::is_alphabetic)
        && !text.eq_ignore_ascii_case("n/a")
        && !text.eq_ignore_ascii_case("none")
        && text.split([' ', '=']).all(|word| Kind::of(word.as_bytes()) != Kind::Number)
}

fn names(row: &Row) -> Vec<String> {
    let mut names: Vec<String> = row.record.cells().map(|cell| clean(cell).into()).collect();
    // numpy.savetxt writes its header as a comment.
    if let Some(name) = names[0].strip_prefix("# ").filter(|name| !name.starts_with("of ")) {
        names[0] = name.trim_start().into();
    }
    names
}
