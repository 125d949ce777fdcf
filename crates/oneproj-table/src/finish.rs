//! From cells to typed columns.

use crate::cell::Cell;
use crate::cells::Cells;
use crate::column::{Coder, Column, Declared, Flaw, Type, Typed};
use crate::number::plain;
use crate::reading::{Reading, is_missing};
use crate::survey::{Survey, misfit};

/// Below this share of the cells, words among numeric labels are slips rather than classes.
const FEW_WORDS: f64 = 0.02;
/// With more distinct numbers than this, and fewer words, a column is no set of class labels.
const MOST_NUMERIC_LABELS: usize = 1 << 12;
/// Typed text with more distinct numbers than this may be a column of measurements.
const MANY_NUMERALS: usize = 50;

/// What the user and the format say of how cells are written.
#[derive(Clone, Debug, Default)]
pub struct Dialect {
    /// Further marks of a missing value.
    pub missing: Vec<String>,
    /// Whether the decimal mark is a comma, where the cells leave that open.
    pub has_decimal_comma: Option<bool>,
    /// Whether the month comes before the day, where the cells leave that open.
    pub has_month_first: Option<bool>,
    /// Holds in the formats that only those who write decimal points use.
    pub points_are_decimal: bool,
}

/// Ends the `columns` of one chunk, and leaves them ready for the next.
pub fn finish(columns: &mut [Cells], dialect: &Dialect) -> Vec<Typed> {
    let mut surveys: Vec<_> =
        columns.iter_mut().map(|column| Survey::new(column, &dialect.missing)).collect();
    let [marks, orders] = [Type::Number, Type::Date].map(|kind| {
        let sound = surveys.iter().filter(|it| it.misfit.is_none() && it.column.habits.counts.is_none());
        let habits = sound.map(|it| &it.column.habits).filter(|habits| habits.kind == Some(kind));
        [0, 1].map(|choice| habits.clone().any(|habits| habits.choice == Some(choice)))
    });
    for survey in &mut surveys {
        let Some(row) = survey.doubt.filter(|_| survey.misfit.is_none()) else { continue };
        let choice = match survey.column.habits.kind {
            Some(Type::Date) => dialect.has_month_first.or((orders[0] != orders[1]).then_some(orders[1])),
            _ => dialect.decimal_comma(&survey.spell(survey.column.cells[row]).unwrap_or_default(), marks),
        };
        survey.column.habits.choice = choice.map(usize::from);
        survey.doubt = survey.doubt.filter(|_| choice.is_none());
    }
    surveys.into_iter().map(Survey::typed).collect()
}

impl Dialect {
    /// For a `cell` that has two readings, in a file whose other columns show these `marks`.
    fn decimal_comma(&self, cell: &str, marks: [bool; 2]) -> Option<bool> {
        let by_format = self.points_are_decimal && cell.contains('.');
        match marks {
            [true, false] => Some(false),
            [false, true] if !by_format => Some(true),
            [false, false] if by_format => self.has_decimal_comma.or(Some(false)),
            _ => self.has_decimal_comma,
        }
    }
}

impl Survey<'_> {
    fn typed(mut self) -> Typed {
        let (stored, declared) = (self.column.stored, self.column.declared.map(Declared::kind));
        let typed = match (stored, declared) {
            // Numbers that are typed as numbers match by their value, so they stay numbers.
            (Some(Type::Number), Some(Type::Text)) => self.quantities(),
            (_, Some(Type::Text)) => Typed { kind: Type::Text, values: Ok(self.spelt()), other: None },
            (Some(Type::Text), None) => self.typed_text(),
            (None, None) if self.misfit.is_some() || self.column.habits.counts.is_some() => self.mixed(),
            // With no value beside it so far, `None` may as well be a level of the chunks to come.
            (None, None)
                if self.column.habits.kind.is_none()
                    && self.spellings.iter().flatten().any(|it| !is_missing(it)) =>
            {
                Typed { kind: Type::Text, values: Ok(self.spelt()), other: None }
            }
            _ => self.quantities(),
        };
        self.column.cells.clear();
        typed
    }

    /// The cells as categories.
    fn spelt(&self) -> Column {
        let is_verbatim = matches!(self.column.declared, Some(Declared::Levels | Declared::Verbatim));
        // pandas reads the other marks as missing values, so typed text that still has them means them.
        let is_absent = |text: &str| match self.column.stored {
            _ if is_verbatim => text.is_empty(),
            Some(Type::Text) => matches!(text, "" | "?"),
            _ => is_missing(text),
        };
        let (mut coder, mut by_index) = (Coder::default(), vec![None; self.spellings.len()]);
        let mut others = foldhash::HashMap::default();
        let code = |&cell: &Cell| {
            let known = match cell.spelling() {
                Some(at) => &mut by_index[at],
                None => others.entry(cell).or_default(),
            };
            *known.get_or_insert_with(|| {
                self.spell(cell).filter(|text| !is_absent(text)).map(|text| coder.code(&text))
            })
        };
        let codes = self.column.cells.iter().map(code).collect();
        coder.into_column(codes)
    }

    /// Why the cells are not values of one type, if they are not.
    fn fault(&self) -> Option<Flaw> {
        let band = |row| {
            let cause = "may be a negative number or an open band, as every number of the column ends in a minus; \
                         write the minus first, or declare the column categorical";
            self.flaw(row, cause)
        };
        let doubt = |row| {
            let Reading::Value(value) = self.reading(self.column.cells[row]) else { return None };
            let [one, other] = value.values.map(|it| value.kind.spell(it.unwrap_or_default()));
            let [first, second] = match value.kind {
                Type::Date => ["--date-order dmy", "--date-order mdy"],
                _ => ["--decimal .", "--decimal ,"],
            };
            let what = if value.kind == Type::Date { " (day and month could be swapped)" } else { "" };
            Some(self.flaw(row, format_args!(
                "is ambiguous{what}, and the file does not settle it; pass {first} to read it as {one}, or {second} to read it as {other}"
            )))
        };
        self.misfit.clone().or_else(|| self.open_band().map(band)).or_else(|| self.doubt.and_then(doubt))
    }

    fn quantities(&mut self) -> Typed {
        let (kind, fault) = (self.column.habits.kind.unwrap_or_default(), self.fault());
        let is_sniffed = self.column.stored.is_none() && self.column.declared.is_none();
        let has_labels = is_sniffed && (kind != Type::Number || self.open_band().is_some());
        let other = has_labels.then(|| self.spelt());
        let (cells, choice) =
            (std::mem::take(&mut self.column.cells), self.column.habits.choice.unwrap_or(0));
        Typed {
            kind,
            values: fault.map_or_else(|| Ok(Column::Numbers(self.values(cells, choice))), Err),
            other,
        }
    }

    /// Typed text is categories. But one stray word makes pandas type measurements as text, and those must not pass.
    fn typed_text(&mut self) -> Typed {
        let column = self.spelt();
        let are_numbers = self.fault().is_none() && self.column.habits.kind == Some(Type::Number);
        let choice = self.column.habits.choice.unwrap_or(0);
        let other = are_numbers.then(|| Column::Numbers(self.values(self.column.cells.clone(), choice)));
        let is_numeral = |text: &&String| plain(text.as_bytes()).is_some();
        let spellings = || self.spellings.iter().flatten();
        let numerals = spellings().filter(is_numeral).count();
        let is_padded = |text: &String| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_odd = |text: &String| text.parse::<i128>().is_err() && !text.is_empty();
        let is_suspect =
            numerals > MANY_NUMERALS.max(self.spellings.len() / 2) && !spellings().any(is_padded);
        let odd = self
            .column
            .cells
            .iter()
            .take_while(|_| is_suspect)
            .position(|&cell| self.spell(cell).is_some_and(|text| is_odd(&text)));
        let values = odd.map_or(Ok(column), |row| {
            let stray = spellings().find(|text| !text.is_empty() && !is_numeral(text));
            let but = stray
                .map(|text| format!(" but for cells such as {}", crate::quote(text)))
                .unwrap_or_default();
            let cause = format!(
                "the column is text that holds numbers{but}; convert it to numbers, or declare it categorical"
            );
            Err(Flaw { row, cause })
        });
        Typed { kind: Type::Text, values, other }
    }

    /// Untyped cells that are not all values: text if words are most of them, and else at best class labels.
    fn mixed(&mut self) -> Typed {
        let column = self.spelt();
        let Column::Text { levels, codes } = &column else { unreachable!("spellings are text") };
        let kinds: Vec<_> = levels.iter().map(|text| kind_among_words(text)).collect();
        let kind_at = |code: &u32| kinds[*code as usize];
        let all = self.column.habits.counts.get_or_insert_default();
        for code in codes.iter().flatten() {
            (all.cells, all.words) = (all.cells + 1, all.words + usize::from(kind_at(code).is_none()));
        }
        all.levels += levels.len();
        all.valued_levels += kinds.iter().flatten().count();

        let (all, has_few_values) = (*all, 2 * all.valued_levels <= all.levels);
        if 2 * all.words > all.cells && has_few_values {
            return Typed { kind: Type::Text, values: Ok(column), other: None };
        }
        let kind = codes.iter().flatten().find_map(kind_at).unwrap_or_default();
        let flaw = match self.misfit.take() {
            // The first cell set no type, or the wrong one.
            Some(flaw) if self.column.habits.kind != Some(kind) => {
                let is_stray = |&cell| match self.reading(cell) {
                    Reading::Value(value) => value.kind != kind,
                    other => matches!(other, Reading::Word),
                };
                self.column.cells.iter().position(is_stray).map_or(flaw, |row| self.flaw(row, misfit(kind)))
            }
            Some(flaw) => flaw,
            None => {
                let cause = "the cells from here on are mostly numbers, though earlier ones are text; correct those, \
                             or empty them if the values are missing";
                Flaw { row: 0, cause: cause.into() }
            }
        };
        let are_labels = all.words > 1
            && all.words as f64 >= FEW_WORDS * all.cells as f64
            && (has_few_values || all.valued_levels <= MOST_NUMERIC_LABELS);
        Typed { kind, values: Err(flaw), other: are_labels.then_some(column) }
    }
}

/// The type of a cell that would be out of place among words. `true` and `30 days` would not.
fn kind_among_words(text: &str) -> Option<Type> {
    let Reading::Value(value) = Reading::of(text, None) else { return None };
    (matches!(value.kind, Type::Number | Type::Date) || text.contains(':')).then_some(value.kind)
}
