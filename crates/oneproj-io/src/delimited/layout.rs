//! Finds the delimiter, the titles and the header from a prefix of the file.
//!
//! A row with a number in it is skipped as a title only if a header follows, so no data is lost.

use std::collections::HashSet;

use super::Purpose;
use super::record::Delimiter;
use super::sample::{Kind, Row, Sample};
use crate::error::{Error, Result};
use crate::lines::clean;
use crate::number::{Mark, Readings, integer};

/// All that is needed to parse the rows.
pub(super) struct Layout {
    pub delimiter: Delimiter,
    /// The columns' names. An unnamed one is empty.
    pub header: Option<Vec<String>>,
    /// The header's line, or else the first row's. What is above it is titles.
    pub first_line: usize,
    /// The cells that a row must have. It may have more if they are empty.
    pub width: usize,
}

impl Layout {
    /// `None` if the file has no rows.
    pub fn sniff(file: &str, prefix: &[u8], purpose: Purpose, asked: Option<Mark>) -> Result<Option<Self>> {
        let mut sample = Sample::best(prefix);
        if purpose != Purpose::Matrix && matches!(sample.delimiter, Delimiter::Byte(b',') | Delimiter::Spaces)
        {
            let whole_lines = Sample::new(prefix, Delimiter::None);
            if is_one_column(&sample, &whole_lines, asked) {
                sample = whole_lines;
            }
        }
        let top = Top::new(&sample, purpose);
        let Some(at) = top.first_row() else { return Ok(None) };
        let first = &sample.rows[at];
        if purpose != Purpose::Table && counts_from_zero(first) && at + 1 < sample.rows.len() {
            let cause = "0, 1, 2, ... may be a row of numbers or the column names that pandas writes; \
                         delete the line if it is names, or else write its first number as 0.0";
            return Err(Error::at_line(file, first.record.line, cause));
        }
        let mut header = top.is_header(at).then(|| names(first));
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
        Ok(Some(Self { delimiter: sample.delimiter, header, first_line: first.record.line, width }))
    }
}

/// Whether lines such as `1,5` or `1 234` are each one number. They could be two, so something else
/// must say so: one name above them, a line that does not split, or the user.
fn is_one_column(split: &Sample, whole_lines: &Sample, asked: Option<Mark>) -> bool {
    let names = whole_lines.rows.iter().take_while(|row| row.has(Kind::Word)).count();
    let body = &whole_lines.rows[names..];
    if body.is_empty() || body.iter().any(|row| row.has(Kind::Word)) {
        return false;
    }
    let is_whole = |row: &Row| row.kinds.len() == 1 && !row.is_comment();
    match names.checked_sub(1) {
        Some(last_name) => split.rows.get(last_name).is_some_and(is_whole),
        None => asked == Some(Mark::Comma) || split.rows.iter().any(is_whole),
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
            && (after_corner.try_fold(None, |last, name| (name > last).then_some(name)).is_some()
                || self.purpose == Purpose::Matrix && self.lists_codes_of_rows(at));
        is_indexed || self.purpose == Purpose::Table && (self.heads_numbers(at) || counts_from_zero(row))
    }

    /// Whether a row lists the codes that start the rows below it, as tickers label a correlation matrix.
    fn lists_codes_of_rows(&self, at: usize) -> bool {
        let (row, below) = (&self.sample.rows[at], &self.sample.rows[at + 1..]);
        let codes: Vec<_> = row.record.cells().take(row.extent()).skip(1).map(integer).collect();
        let are_distinct = codes.iter().flatten().collect::<HashSet<_>>().len() == codes.len();
        let mut pairs = below.iter().zip(&codes);
        codes.len() > 2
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
        && text.split([' ', '=']).all(|word| Readings::of(word).is_none())
}

fn names(row: &Row) -> Vec<String> {
    let mut names: Vec<String> = row.record.cells().map(|cell| clean(cell).into()).collect();
    // numpy.savetxt writes its header as a comment.
    if let Some(name) = names[0].strip_prefix("# ").filter(|name| !name.starts_with("of ")) {
        names[0] = name.trim_start().into();
    }
    names
}
