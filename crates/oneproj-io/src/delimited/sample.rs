//! The first rows of a file, and the delimiter that makes the most sense of them.

use std::collections::BTreeMap;

use oneproj_table::Kind;

use super::record::{Delimiter, Record};
use crate::lines::Lines;

/// Rows looked at: enough to outnumber any titles.
const MOST_ROWS: usize = 100;
/// On a tie the first wins. Commas come late because they also occur in numbers and in prose.
const CANDIDATES: [Delimiter; 5] = [
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'|'),
    Delimiter::Byte(b','),
    Delimiter::Spaces,
];

pub(super) struct Row {
    pub record: Record,
    pub kinds: Vec<Kind>,
}

impl Row {
    pub fn has(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    pub fn kind(&self, col: usize) -> Kind {
        self.kinds.get(col).copied().unwrap_or(Kind::Empty)
    }

    /// The number of cells up to the last that is not empty.
    pub fn extent(&self) -> usize {
        self.kinds.iter().rposition(|&kind| kind != Kind::Empty).map_or(0, |last| last + 1)
    }

    /// `#DIV/0!` or `#1` before numbers starts a row, and no comment.
    pub fn is_comment(&self) -> bool {
        match self.record.cells().next() {
            Some([b'#'] | [b'#', b' ', ..]) => true,
            Some([b'#', ..]) => !self.has(Kind::Number) && self.kinds.len() > 1,
            _ => false,
        }
    }
}

/// The rows that are not blank, under one delimiter.
pub(super) struct Sample {
    pub delimiter: Delimiter,
    pub rows: Vec<Row>,
    /// The number of cells in the rows that hold the most cells between them.
    pub width: usize,
}

impl Sample {
    pub fn new(prefix: &[u8], delimiter: Delimiter) -> Self {
        let (mut lines, mut rows) = (Lines::new(prefix), Vec::new());
        let mut cells_at_width = BTreeMap::new();
        let mut room = MOST_ROWS;
        while room > 0 {
            let mut record = Record::default();
            // A fault ends the sample. If the delimiter is right, it is met again and reported.
            let Ok(true) = record.read("", &mut lines, delimiter) else { break };
            let row = Row { kinds: record.cells().map(Kind::of).collect(), record };
            if !row.is_comment() {
                room -= 1;
                *cells_at_width.entry(row.kinds.len()).or_insert(0) += row.kinds.len();
            }
            rows.push(row);
        }
        let width = cells_at_width.into_iter().max_by_key(|entry| entry.1).map_or(1, |entry| entry.0);
        Self { delimiter, rows, width }
    }

    /// The sample under the delimiter that gives the most rows of one width, and the most numbers.
    pub fn best(prefix: &[u8]) -> Self {
        let lines = prefix.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
        let lines = lines.take(MOST_ROWS).count() as f64;
        let mut best: Option<(f64, Self)> = None;
        for delimiter in CANDIDATES {
            let is_worth_trying = match delimiter {
                Delimiter::Byte(byte) => prefix.contains(&byte),
                _ => best.as_ref().is_none_or(|best| best.1.share_of_numbers() == 0.0),
            };
            if !is_worth_trying {
                continue;
            }
            let sample = Self::new(prefix, delimiter);
            let (regular, numbers) = (sample.regular().count() as f64 / lines, sample.share_of_numbers());
            // Spaces occur in any text, so they separate cells only in rows of numbers below any title.
            let splits_body =
                sample.regular().count() > 1 || sample.rows.last().is_some_and(|row| row.kinds.len() > 1);
            let is_plausible =
                sample.width > 1 && (delimiter != Delimiter::Spaces || numbers > 1.0 / 3.0 && splits_body);
            if is_plausible && best.as_ref().is_none_or(|best| regular + numbers > best.0) {
                best = Some((regular + numbers, sample));
            }
        }
        best.map_or_else(|| Self::new(prefix, Delimiter::None), |best| best.1)
    }

    pub fn regular(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(|row| row.kinds.len() == self.width)
    }

    fn share_of_numbers(&self) -> f64 {
        let kinds = self.regular().flat_map(|row| &row.kinds);
        kinds.clone().filter(|&&kind| kind == Kind::Number).count() as f64 / kinds.count().max(1) as f64
    }
}
