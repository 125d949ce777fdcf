//! One-hot coding: a numeric column has one weight, and a category one for each level, named as in `region[north]`.
//!
//! Missing cells are a level if a training row had one. What the fit never saw gets the mean weight of the training rows.

use std::collections::HashMap;
use std::ops::Range;

use oneproj::Matrix;
use oneproj_table::{Declared, Levels, Type, is_missing, look_alike};

use crate::data::{Chunk, Frame, Values, check_codes};
use crate::error::{Error, Result, ensure};
use crate::memory;
use crate::wire::{Category, Coding, Columns, Design};

/// With more levels than this, and than half of the rows, a column looks like an identifier.
const MANY_LEVELS: usize = 50;
const MISSING: &str = "(missing)";

/// A column of some rows, as a coding sees it.
enum Cells<'a> {
    Numbers(&'a [f64]),
    /// Each row's position among the category's weights, unless the fit never saw its cell.
    Levels(Vec<Option<u32>>),
}

impl Category {
    /// The number of its weights.
    pub fn width(&self) -> usize {
        self.levels.len() + usize::from(self.has_missing)
    }

    /// The level of each weight. `None` is that of missing cells.
    fn nodes(&self) -> impl Iterator<Item = Option<&str>> {
        self.levels.iter().map(|level| Some(level.as_str())).chain(self.has_missing.then_some(None))
    }

    fn locate(&self, values: &Values, name: &str, kind: Type) -> Result<Vec<Option<u32>>> {
        let known = Levels::new(&self.levels, kind == Type::Text);
        let missing = self.has_missing.then_some(self.levels.len());
        let narrow = |place: Option<usize>| place.map(|place| place as u32);
        Ok(match values {
            Values::Numbers(codes) => {
                check_codes(codes, &format!("the category \"{name}\""))?;
                let place = |&code: &f64| if code.is_nan() { missing } else { known.of_number(code) };
                codes.iter().map(place).map(narrow).collect()
            }
            Values::Text { levels, codes } => {
                let place = |text: &String| known.of_text(text).or(missing.filter(|_| is_missing(text)));
                let places: Vec<_> = levels.iter().map(place).collect();
                codes.iter().map(|code| narrow(code.map_or(missing, |code| places[code as usize]))).collect()
            }
        })
    }
}

impl Coding {
    /// How the cells of new rows are to be read for the column at this position. A boolean's weight takes any number.
    pub fn declared(&self, column: usize) -> Declared {
        match self.types.of(column) {
            _ if self.categories.binary_search_by_key(&column, |category| category.column).is_ok() => {
                Declared::Levels
            }
            Type::Boolean => Declared::As(Type::Number),
            kind => Declared::As(kind),
        }
    }

    pub fn is_plain(&self) -> bool {
        self.categories.is_empty()
    }

    pub fn design(&self) -> Design {
        if self.is_plain() { Design::Linear(self.columns.clone()) } else { Design::Coded(self.clone()) }
    }

    /// The number of weights.
    pub fn width(&self) -> usize {
        let levels = self.categories.iter().map(Category::width);
        levels.fold(self.columns.count() - self.categories.len(), usize::saturating_add)
    }

    /// For each column, its weights and any category.
    pub fn blocks(&self) -> impl Iterator<Item = (Range<usize>, Option<&Category>)> {
        let (mut categories, mut end) = (self.categories.iter().peekable(), 0);
        (0..self.columns.count()).map(move |column| {
            let (start, category) = (end, categories.next_if(|category| category.column == column));
            end += category.map_or(1, Category::width);
            (start..end, category)
        })
    }

    /// What the weights are called.
    pub fn names(&self) -> Columns {
        if self.is_plain() {
            return self.columns.clone();
        }
        let mut names = Vec::new();
        for (column, (_, category)) in self.blocks().enumerate() {
            let name = self.columns.name(column);
            match category {
                Some(own) => names.extend(own.nodes().map(|it| format!("{name}[{}]", it.unwrap_or(MISSING)))),
                None => names.push(name.into_owned()),
            }
        }
        Columns::Named(names)
    }

    /// Whether `name` has the form of a level of one of the categories.
    pub fn may_name_a_level(&self, name: &str) -> bool {
        let stem = |category: &Category| self.columns.name(category.column).to_lowercase() + "[";
        self.categories.iter().any(|category| name.to_lowercase().starts_with(&stem(category)))
    }

    /// One value for each weight, from one for each column.
    pub fn spread(&self, values: &[f64]) -> Vec<f64> {
        self.blocks().zip(values).flat_map(|((weights, _), &value)| weights.map(move |_| value)).collect()
    }

    /// Where each weight of an `earlier` coding of the same columns is in this one, if it is.
    pub fn places_of(&self, earlier: &Self) -> Vec<Option<usize>> {
        let mut places = Vec::new();
        for ((weights, now), (_, old)) in self.blocks().zip(earlier.blocks()) {
            let known: HashMap<_, _> =
                now.into_iter().flat_map(Category::nodes).zip(weights.clone()).collect();
            match old {
                Some(old) => places.extend(old.nodes().map(|node| known.get(&node).copied())),
                None => places.push(now.is_none().then_some(weights.start)),
            }
        }
        places
    }

    /// Refuses a category that leaves the other weights undetermined, and warns of any other that looks like an identifier.
    pub fn check(&self, rows: usize, is_penalised: bool) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for category in &self.categories {
            let (name, count) = (self.columns.name(category.column), category.width());
            ensure!(
                count < rows || is_penalised || self.columns.count() == 1,
                "\"{name}\" differs in each of the {rows} rows ({}), so as a category it would fit them all by \
                 itself; convert it to numbers, or leave it out (--features chooses the columns)",
                Columns::Named(category.levels.clone()).excerpt()
            );
            warnings.extend(look_alike(&name, &category.levels));
            if count > MANY_LEVELS.max(rows / 2) {
                warnings.push(format!(
                    "\"{name}\" has {count} categories in {rows} rows; if it is an identifier, leave it out"
                ));
            }
        }
        Ok(warnings)
    }

    /// Whether one from a file is safe to use.
    pub fn is_sound(&self) -> bool {
        let is_sound = |it: &Category| it.column < self.columns.count() && it.shares.len() == it.width();
        self.categories.iter().all(is_sound) && self.categories.is_sorted_by(|a, b| a.column < b.column)
    }

    /// The design of a `chunk`, whether it came as numbers or as a frame.
    pub fn rows<'a>(&self, chunk: &'a Chunk) -> Result<Matrix<'a>> {
        if self.is_plain() { chunk.matrix(&self.columns) } else { self.matrix(&*chunk.frame(&self.columns)?) }
    }

    /// The design. What the fit never saw has no entry, which only a row without weight can hold.
    pub fn matrix(&self, frame: &Frame) -> Result<Matrix<'static>> {
        let (rows, cols) = (frame.rows, self.columns.count());
        memory::check(20.0 * rows as f64 * cols as f64, format_args!("coding a table of {rows} x {cols}"))?;
        let cells: Vec<_> =
            self.cells(frame)?.into_iter().zip(self.blocks().map(|it| it.0.start as u32)).collect();
        let mut starts = vec![0];
        let (mut indices, mut values) = (Vec::with_capacity(rows * cols), Vec::with_capacity(rows * cols));
        for row in 0..rows {
            for (cells, start) in &cells {
                let (place, value) = match cells {
                    Cells::Numbers(numbers) => (Some(0), numbers[row]),
                    Cells::Levels(places) => (places[row], 1.0),
                };
                if let Some(place) = place {
                    indices.push(start + place);
                    values.push(value);
                }
            }
            starts.push(values.len());
        }
        Ok(Matrix::sparse(self.width(), starts, indices, values)?)
    }

    /// Adds each row's weighted features to its score. Returns a sentence for each column that holds what the fit never saw.
    pub fn add_scores(&self, frame: &Frame, weights: &[f64], scores: &mut [f64]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (cells, (own, category)) in self.cells(frame)?.into_iter().zip(self.blocks()) {
            let own = &weights[own];
            match (cells, category) {
                (Cells::Levels(places), Some(Category { column, shares, .. })) => {
                    let mean: f64 = shares.iter().zip(own).map(|(share, weight)| share * weight).sum();
                    for (score, place) in scores.iter_mut().zip(&places) {
                        *score += place.map_or(mean, |place| own[place as usize]);
                    }
                    warnings.extend(unseen(&self.columns.name(*column), &frame.values[*column], &places));
                }
                (Cells::Numbers(numbers), _) => {
                    scores.iter_mut().zip(numbers).for_each(|(score, number)| *score += number * own[0]);
                }
                (Cells::Levels(_), None) => unreachable!("only a category has levels"),
            }
        }
        Ok(warnings)
    }

    fn cells<'a>(&self, frame: &'a Frame) -> Result<Vec<Cells<'a>>> {
        self.columns.check_width(frame.values.len())?;
        let cells = |(column, (values, (_, category))): (usize, (&'a Values, (_, Option<&Category>)))| {
            let name = self.columns.name(column);
            match category {
                Some(category) => category.locate(values, &name, self.types.of(column)).map(Cells::Levels),
                None => numbers(values, &name).map(Cells::Numbers),
            }
        };
        frame.values.iter().zip(self.blocks()).enumerate().map(cells).collect()
    }
}

/// The values of a column that is no category. None may be missing.
pub(super) fn numbers<'a>(values: &'a Values, name: &str) -> Result<&'a [f64]> {
    let row = match values {
        Values::Numbers(numbers) => match numbers.iter().position(|number| number.is_nan()) {
            Some(row) => row,
            None => return Ok(numbers),
        },
        Values::Text { codes, .. } if codes.is_empty() => return Ok(&[]),
        Values::Text { .. } => 0,
    };
    let cause = match values.label(row) {
        Some(text) => format!("\"{name}\" is the text \"{text}\", but the model was fitted to numbers"),
        None => format!(
            "\"{name}\" is missing (NaN), as only a category may be; fill it in, remove the row, or list the column \
             among the categorical ones"
        ),
    };
    Err(Error::Row { row, cause })
}

/// Counts the rows that have no weight of their own: those of new levels, and those that are missing.
fn unseen(name: &str, values: &Values, places: &[Option<u32>]) -> Vec<String> {
    let (mut example, mut counts) = (String::new(), [0; 2]);
    for row in (0..places.len()).rev().filter(|&row| places[row].is_none()) {
        let level = values.label(row).filter(|level| !is_missing(level));
        counts[usize::from(level.is_none())] += 1;
        example = level.unwrap_or(example);
    }
    let kinds =
        [format!("an unseen category, such as \"{example}\","), "missing, as in no training row,".into()];
    let sentence = |(what, count)| {
        let rows = if count == 1 { "row" } else { "rows" };
        format!("\"{name}\" is {what} in {count} {rows}; the average weight is used")
    };
    kinds.into_iter().zip(counts).filter(|kind| kind.1 > 0).map(sentence).collect()
}
