//! Whether the cells of a column are values of one type, and what they settle of how those are written.
//!
//! `1,234` and `01/02/2024` each have two readings, until a cell such as `0.5` or `13/02/2024` rules one out.

use crate::cell::Cell;
use crate::cells::Cells;
use crate::column::{Declared, Flaw, Type};
use crate::reading::{Reading, Value};
use crate::text::{clean, quote};

/// What the cells so far have shown.
#[derive(Default)]
pub(crate) struct Habits {
    pub kind: Option<Type>,
    /// Which of a [`Value`]'s two readings holds.
    pub choice: Option<usize>,
    /// The unit, or the lack of one, once a nonzero cell has shown it.
    unit: Option<Option<char>>,
    /// Whether a nonzero number has come without a minus behind it.
    has_other_signs: bool,
    /// Once a cell has not fitted: what decides whether the column is text.
    pub counts: Option<Counts>,
}

/// A level counts once for each chunk that has it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub cells: usize,
    pub words: usize,
    pub levels: usize,
    pub valued_levels: usize,
}

/// One chunk of a column, with each distinct spelling read once.
pub(crate) struct Survey<'a> {
    pub column: &'a mut Cells,
    /// `None` is a mark that the user gave for a missing value.
    pub spellings: Vec<Option<String>>,
    readings: Vec<Reading>,
    /// The first cell that is no value like those above it.
    pub misfit: Option<Flaw>,
    /// The first row whose two readings differ, while the column has not chosen.
    pub doubt: Option<usize>,
    /// The first row with a minus behind its number.
    sign_last: Option<usize>,
}

impl<'a> Survey<'a> {
    pub fn new(column: &'a mut Cells, missing: &[String]) -> Self {
        let missing = if column.declared == Some(Declared::Verbatim) { &[] } else { missing };
        let spelt =
            |bytes: Box<[u8]>| Some(clean(&bytes).into_owned()).filter(|text| !missing.contains(text));
        let spellings: Vec<_> = column.take_spellings().into_iter().map(spelt).collect();
        let declared = column.declared.map(Declared::kind);
        let read = |text: &Option<String>| {
            text.as_ref().map_or(Reading::Missing, |text| Reading::of(text, declared))
        };
        let readings = spellings.iter().map(read).collect();
        let mut survey = Self { column, spellings, readings, misfit: None, doubt: None, sign_last: None };
        // A mark such as -999 is a number to the cells.
        let marks: Vec<f64> = missing.iter().filter_map(|mark| mark.parse().ok()).collect();
        if !marks.is_empty() {
            survey.blank(&marks);
        }
        if declared != Some(Type::Text) && survey.column.habits.counts.is_none() {
            survey.misfit = survey.walk(declared).err();
        }
        survey
    }

    #[inline]
    pub fn reading(&self, cell: Cell) -> Reading {
        match (cell.float(), cell.spelling()) {
            (Some(value), _) if value.is_nan() => Reading::Missing,
            (Some(value), _) => Reading::sure(self.kind_of(value), value),
            (_, Some(at)) => self.readings[at],
            _ => cell.reading(),
        }
    }

    /// The cell as its file has it, unless it is marked as missing.
    pub fn spell(&self, cell: Cell) -> Option<String> {
        match (cell.float(), cell.spelling()) {
            (Some(value), _) => {
                (!value.is_nan()).then(|| self.column.stored.unwrap_or_default().spell(value))
            }
            (_, Some(at)) => self.spellings[at].clone(),
            _ => Some(cell.spell()),
        }
    }

    pub fn flaw(&self, row: usize, cause: impl std::fmt::Display) -> Flaw {
        Flaw {
            row,
            cause: format!("{} {cause}", quote(self.spell(self.column.cells[row]).unwrap_or_default())),
        }
    }

    /// The value of each cell under the column's `choice`.
    pub fn values(&self, cells: Vec<Cell>, choice: usize) -> Vec<f64> {
        let value = |cell: Cell| match cell.is_plain(choice) {
            true => cell.value(),
            false => match self.reading(cell) {
                Reading::Value(value) => value.values[choice].unwrap_or(f64::NAN),
                _ => f64::NAN,
            },
        };
        let mut values: Vec<f64> = cells.into_iter().map(value).collect();
        values.shrink_to_fit();
        values
    }

    /// The first cell of a column in which every number has a minus behind it.
    pub fn open_band(&self) -> Option<usize> {
        self.sign_last.filter(|_| !self.column.habits.has_other_signs && self.column.declared.is_none())
    }

    /// The type of a number that came as a float.
    fn kind_of(&self, value: f64) -> Type {
        match (self.column.stored, self.column.declared) {
            (None | Some(Type::Number), Some(Declared::As(Type::Boolean)))
                if value == 0.0 || value == 1.0 =>
            {
                Type::Boolean
            }
            // Days are a workbook's own unit, and pandas writes durations as such.
            (_, Some(Declared::As(Type::Time))) if self.column.has_days => Type::Time,
            (stored, _) => stored.filter(|&kind| kind != Type::Text).unwrap_or_default(),
        }
    }

    fn blank(&mut self, marks: &[f64]) {
        for row in 0..self.column.cells.len() {
            if let Reading::Value(Value { kind: Type::Number, values: [point, comma], .. }) =
                self.reading(self.column.cells[row])
                && point.or(comma).is_some_and(|value| marks.contains(&value))
            {
                self.column.cells[row] = Cell::of(f64::NAN);
            }
        }
    }

    fn walk(&mut self, declared: Option<Type>) -> Result<(), Flaw> {
        let stored = self.column.stored.filter(|&kind| kind != Type::Text);
        self.column.habits.kind = declared.or(stored).or(self.column.habits.kind);
        let mut row = 0;
        while let Some(&cell) = self.column.cells.get(row) {
            let reading = self.reading(cell);
            self.meet(row, reading).map_err(|cause| self.flaw(row, cause))?;
            row += 1;
            // After one plain number, others have nothing to add.
            if let Habits {
                kind: Some(Type::Number), unit: Some(None), has_other_signs: true, choice, ..
            } = self.column.habits
                && cell.is_plain(choice.unwrap_or(0))
            {
                let is_dull =
                    |cell: &&Cell| choice.map_or(cell.float().is_some(), |choice| cell.is_plain(choice));
                row += self.column.cells[row..].iter().take_while(is_dull).count();
            }
        }
        Ok(())
    }

    /// Takes note of a cell, or says why it does not belong.
    fn meet(&mut self, row: usize, reading: Reading) -> Result<(), String> {
        let Cells { habits, declared, .. } = &mut *self.column;
        let value = match (reading, habits.kind) {
            (Reading::Missing, _) => return Ok(()),
            (Reading::Value(value), None) => value,
            (Reading::Value(value), Some(kind))
                if kind == value.kind || declared.is_some() && kind.admits(value.kind) =>
            {
                value
            }
            (_, Some(kind)) if declared.is_some() => {
                return Err(format!("is not {}, which the model was fitted to; correct it", kind.noun()));
            }
            (_, kind) => return Err(misfit(kind.unwrap_or_default())),
        };
        habits.kind.get_or_insert(value.kind);
        let [one, other] = value.values;
        if one.or(other).is_some_and(|value| value != 0.0) {
            if *habits.unit.get_or_insert(value.unit) != value.unit {
                let fault = if value.kind == Type::Date {
                    "and the cells above do not all name a time zone"
                } else {
                    "is not in the unit of the cells above"
                };
                return Err(format!("{fault}; write them all alike"));
            }
            habits.has_other_signs |= !value.has_sign_last;
            self.sign_last = self.sign_last.or(value.has_sign_last.then_some(row));
        }
        match (habits.choice, one, other) {
            (_, None, None) => {
                return Err("has a year of two digits; write all four, as in 2024-01-31".into());
            }
            (None, Some(_), Some(_)) => self.doubt = self.doubt.or((one != other).then_some(row)),
            (None, ..) => (habits.choice, self.doubt) = (Some(usize::from(one.is_none())), None),
            (Some(choice), ..) if value.values[choice].is_none() => {
                let habit = if value.kind == Type::Date { "order of day and month" } else { "decimal mark" };
                return Err(format!("has another {habit} than the cells above; use one throughout"));
            }
            _ => {}
        }
        Ok(())
    }
}

pub(crate) fn misfit(kind: Type) -> String {
    format!(
        "is not {}, though other cells of the column are; correct it, empty it or name it in --missing, or declare the column categorical",
        kind.noun()
    )
}
