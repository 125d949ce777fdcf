//! The cells of a column as they arrive: eight bytes each, and no spelling lost.
//!
//! Nothing is decided yet, so the parts of a file can be read side by side and joined.

use std::ops::Range;

use foldhash::HashMap;

use crate::cell::Cell;
use crate::column::{Declared, Type};
use crate::number::{Number, plain, plain_with_comma};
use crate::survey::Habits;
use crate::text::clean;

/// From this length on, a number among others like it is no code, and its spelling is not kept.
const LONG: usize = 9;
/// So many must come first, and be most of the spellings. A few among words are levels.
const OTHERS: usize = 16;
/// A column of more short spellings than this holds identifiers, which do not come again.
const MOST_SHORT: usize = 1 << 12;

/// A column that is being read. What [one chunk](crate::finish) settles, such as a decimal mark, binds the next.
#[derive(Default)]
pub struct Cells {
    pub(crate) cells: Vec<Cell>,
    /// Keyed by bytes, so that a cell is looked up before it is cleaned.
    spellings: HashMap<Box<[u8]>, u32>,
    /// The first of them that fit in an integer with their length, which is quicker to hash and compare.
    short: HashMap<u128, Cell>,
    /// Whether a spelling has shown a decimal point, and a decimal comma, so that the like of it need not be kept.
    has_shown: [bool; 2],
    /// The long spellings that show either.
    decimals: usize,
    pub(crate) habits: Habits,
    /// The type that the format gives the column. A workbook and delimited text give none.
    pub stored: Option<Type>,
    /// What the user or a model says of it.
    pub declared: Option<Declared>,
    /// Whether plain numbers may stand for days, as in a workbook.
    pub has_days: bool,
}

/// What a cell says of its row.
#[derive(Debug, PartialEq)]
pub enum Label {
    /// It is empty.
    Empty,
    /// Text that no row above it has.
    Lone(String),
    /// A number, or text that others have too.
    Other,
}

impl Cells {
    /// An empty column for other rows of this one, to be [appended](Self::append).
    pub fn sequel(&self) -> Self {
        Self { stored: self.stored, declared: self.declared, ..Self::default() }
    }

    /// The number of cells.
    pub fn rows(&self) -> usize {
        self.cells.len()
    }

    /// Adds a number that the format has typed, or NaN for a missing value.
    #[inline]
    pub fn push_number(&mut self, value: f64) {
        self.cells.push(Cell::of(value));
    }

    /// Adds a cell of UTF-8 that has no ASCII space at either end.
    pub fn push(&mut self, text: &[u8]) {
        let cell = self.cell(text);
        self.cells.push(cell);
    }

    /// [`push`](Self::push) for the cells at these `spans` of a `text`. It is faster, as it loads the bytes after a
    /// short cell along with it.
    pub fn extend(&mut self, text: &[u8], spans: impl Iterator<Item = Range<usize>>) {
        let (mut cells, is_spelt) = (std::mem::take(&mut self.cells), self.is_spelt());
        if self.has_shown[0] && !is_spelt {
            let long = |text: &[u8]| if text.len() >= LONG { plain(text).map(Cell::of) } else { None };
            cells.extend(
                spans.map(|span| long(&text[span.clone()]).unwrap_or_else(|| self.cell(&text[span]))),
            );
        } else {
            cells.extend(spans.map(|span| {
                let Some(window) = text[span.start..].first_chunk() else { return self.cell(&text[span]) };
                let numeral = if is_spelt { None } else { Cell::of_short_numeral(window, span.len()) };
                numeral.unwrap_or_else(|| self.known(window, &text[span]))
            }));
        }
        self.cells = cells;
    }

    /// Adds the rows of `later`, which is left empty.
    pub fn append(&mut self, later: &mut Self) {
        let renumbered: Vec<Cell> = later.take_spellings().iter().map(|text| self.spelling(text)).collect();
        if !renumbered.is_empty() {
            later
                .cells
                .iter_mut()
                .for_each(|cell| *cell = cell.spelling().map_or(*cell, |at| renumbered[at]));
        }
        self.cells.append(&mut later.cells);
        later.has_shown = self.has_shown;
    }

    /// The distinct cells that are no plain numbers.
    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        self.spellings.keys().map(|text| &**text)
    }

    /// The cell of a `row`, as a label among those above it.
    pub fn label(&self, row: usize) -> Label {
        let cell = self.cells[row];
        match cell.spelling() {
            Some(at) if !self.cells[..row].contains(&cell) => {
                let text = self.spellings.iter().find(|entry| *entry.1 as usize == at);
                text.map_or(Label::Other, |entry| Label::Lone(clean(entry.0).into()))
            }
            _ if cell == Cell::of(f64::NAN) => Label::Empty,
            _ => Label::Other,
        }
    }

    /// The spellings by their index, which are then forgotten.
    pub(crate) fn take_spellings(&mut self) -> Vec<Box<[u8]>> {
        let mut all = vec![Box::default(); self.spellings.len()];
        self.spellings.drain().for_each(|(text, at)| all[at as usize] = text);
        self.short.clear();
        (self.has_shown, self.decimals) = ([false; 2], 0);
        all
    }

    /// Whether the cells are known to be categories.
    #[inline]
    fn is_spelt(&self) -> bool {
        matches!(self.declared, Some(Declared::Levels | Declared::Verbatim | Declared::As(Type::Text)))
            || self.stored == Some(Type::Text)
    }

    fn cell(&mut self, text: &[u8]) -> Cell {
        let number = match (text, self.has_shown) {
            ([], _) => Some(Cell::of(f64::NAN)),
            _ if self.is_spelt() => None,
            (_, [true, _]) if text.len() >= LONG => plain(text).map(Cell::of),
            (_, [_, true]) if text.len() >= LONG => plain_with_comma(text).map(Cell::of),
            _ => Cell::of_numeral(text),
        };
        number.unwrap_or_else(|| self.spelling(text))
    }

    /// [`cell`](Self::cell), for a `text` that starts this `window` and may have come before.
    #[inline]
    fn known(&mut self, window: &[u8; 16], text: &[u8]) -> Cell {
        if !(1..16).contains(&text.len()) {
            return self.cell(text);
        }
        let key = u128::from_le_bytes(*window) << (8 * (16 - text.len())) | text.len() as u128;
        self.short.get(&key).copied().unwrap_or_else(|| {
            let cell = self.cell(text);
            if cell.spelling().is_some() && self.short.len() < MOST_SHORT {
                self.short.insert(key, cell);
            }
            cell
        })
    }

    fn spelling(&mut self, text: &[u8]) -> Cell {
        if let Some(&at) = self.spellings.get(text) {
            return Cell::of_spelling(at);
        }
        let reads = [plain(text).is_some(), plain_with_comma(text).is_some()];
        if text.len() >= LONG
            && reads[0] != reads[1]
            && str::from_utf8(text).ok().and_then(Number::of).is_some_and(|it| it.values.contains(&None))
        {
            self.decimals += 1;
            if self.decimals >= OTHERS.max(self.spellings.len() / 2) {
                self.has_shown = reads;
            }
        }
        let at = self.spellings.len() as u32;
        self.spellings.insert(text.into(), at);
        Cell::of_spelling(at)
    }
}
