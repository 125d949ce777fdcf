//! Whether the last row sums up the others: by its label, or by its numbers under a label that is blank or its own.

use oneproj_table::{Cells, Column, Label, Type, Typed, quote};

use super::Purpose;

/// Sums are of numbers that may have been rounded since, by this share.
const ROUNDING: f64 = 1e-4;
/// So many nonzero cells must have gone into the sums for them to be no accident.
const FEWEST_SUMMANDS: usize = 5;

/// What the rows above the last have shown.
pub(super) struct Totals {
    /// A row of a matrix may well be the sum of the others, so only a table has these.
    sums: Vec<Sum>,
    rows: usize,
    /// Whether a word for totals has come, so that it is a category.
    has_met_word: bool,
    /// The cells of the last row.
    labels: Vec<Label>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    summands: usize,
}

impl Totals {
    pub fn new(width: usize, purpose: Purpose) -> Self {
        let sums = vec![Sum::default(); if purpose == Purpose::Table { width } else { 0 }];
        Self { sums, rows: 0, has_met_word: false, labels: Vec::new() }
    }

    /// Looks at a chunk before it is typed. The file's `last` row may be in it.
    pub fn meet_cells(&mut self, columns: &[Cells], last: Option<usize>) {
        self.rows += last.or(columns.first().map(Cells::rows)).unwrap_or(0);
        match last {
            Some(row) => self.labels = columns.iter().map(|column| column.label(row)).collect(),
            None => self.has_met_word |= columns.iter().flat_map(Cells::spellings).any(means_total),
        }
    }

    /// Looks at the same chunk once it is typed, and says what is wrong with the `last` row.
    pub fn meet_values(&mut self, columns: &[Typed], last: Option<usize>) -> Option<String> {
        let Some(row) = last else {
            self.sums
                .iter_mut()
                .zip(columns)
                .for_each(|(sum, column)| sum.add(numbers(column).unwrap_or(&[])));
            return None;
        };
        if let Some(Label::Lone(word)) = self.labels.iter().find(|label| **label != Label::Empty)
            && means_total(word.as_bytes())
            && !self.has_met_word
            && self.rows > 1
        {
            return Some(format!(
                "the last row starts with {}, so it seems to be the total of the others; delete it, or rename it if it is data",
                quote(word)
            ));
        }
        self.is_sum(columns, row).then(|| {
            "the last row holds the sums of the others, so it seems to be their total; delete it, or move it up if it is data"
                .into()
        })
    }

    fn is_sum(&mut self, columns: &[Typed], row: usize) -> bool {
        let is_own = |(label, column): (&Label, &Typed)| match label {
            Label::Empty => column.filled_row().is_some(),
            Label::Lone(_) => numbers(column).is_none(),
            Label::Other => false,
        };
        if !self.labels.iter().zip(columns).any(is_own) {
            return false;
        }
        let filled = |column| numbers(column).filter(|values| !values[row].is_nan());
        // At least half of the numbers must be sums.
        let (mut spare, mut summands) = (columns.iter().filter_map(filled).count() / 2, 0);
        for (sum, values) in
            self.sums.iter_mut().zip(columns).filter_map(|(sum, column)| Some((sum, filled(column)?)))
        {
            sum.add(&values[..row]);
            match spare {
                _ if sum.summands > 1 && (values[row] - sum.value).abs() < ROUNDING * sum.value.abs() => {
                    summands += sum.summands
                }
                0 => return false,
                _ => spare -= 1,
            }
        }
        summands >= FEWEST_SUMMANDS
    }
}

impl Sum {
    fn add(&mut self, values: &[f64]) {
        for &value in values {
            let counts = value.abs() > 0.0;
            self.value += if counts { value } else { 0.0 };
            self.summands += usize::from(counts);
        }
    }
}

fn numbers(column: &Typed) -> Option<&[f64]> {
    match (column.kind, &column.values) {
        (Type::Number, Ok(Column::Numbers(values))) => Some(values),
        _ => None,
    }
}

fn means_total(label: &[u8]) -> bool {
    let word = label.strip_suffix(b":").unwrap_or(label);
    ["total", "totals", "grand total", "sum"].iter().any(|total| word.eq_ignore_ascii_case(total.as_bytes()))
}
