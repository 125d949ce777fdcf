//! Constraints as users give them, a matrix or words or both, stacked into the rows of one polytope.

use std::ops::Range;

use oneproj::{Matrix, Polytope};

use crate::error::{Error, Result, ensure};
use crate::require::{self, Requirement, spelt};
use crate::wire::Columns;

/// The terms shown of a long row. More would say little, and would swell the model file.
const TERMS_SHOWN: usize = 5;

/// `lower <= matrix w <= upper`, row by row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inequalities<'a> {
    /// One row for each constraint.
    pub matrix: Matrix<'a>,
    /// One limit for each row, or one for all. Minus infinity is no limit.
    pub lower: Vec<f64>,
    /// One limit for each row, or one for all. Infinity is no limit.
    pub upper: Vec<f64>,
    /// The feature that each column belongs to; any other gets zeros. Without names, columns match in order.
    pub column_names: Option<Vec<String>>,
    /// What to call each row in messages.
    pub row_names: Option<Vec<String>>,
}

/// A bound on single weights: one value for all, one for each, or one for each of some `names`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bound {
    /// An infinite one is no bound.
    pub values: Vec<f64>,
    /// The weights that they are for. Any other has no bound.
    pub names: Option<Vec<String>>,
}

impl Bound {
    /// For the weights of these `names`, or else for all in order.
    pub fn new(values: Vec<f64>, names: Option<Vec<String>>) -> Self {
        Self { values, names }
    }

    /// One value for each of `columns`, of which `absent` is no bound.
    fn over(self, columns: &Columns, what: &str, absent: f64) -> Result<Vec<f64>> {
        let (given, count) = (self.values.len(), columns.count());
        ensure!(!self.values.iter().any(|value| value.is_nan()), "a {what} weight is NaN");
        let Some(names) = self.names else {
            ensure!(
                given == 1 || given == count,
                "there are {given} {what} weights, but {count} weights: {}",
                columns.excerpt()
            );
            return Ok(self.values.into_iter().cycle().take(count).collect());
        };
        let mut values = vec![absent; count];
        let places = columns
            .find_each(&names)
            .map_err(|cause| Error::Invalid(format!("the {what} weights: {cause}")))?;
        places.into_iter().zip(self.values).for_each(|(place, value)| values[place] = value);
        Ok(values)
    }
}

/// All that a model's weights must obey. Rows are counted with the matrix's first, then the requirements', and
/// then one for each weight that has a bound.
#[derive(Clone, Debug, Default)]
pub struct Constraints<'a> {
    inequalities: Option<Inequalities<'a>>,
    requirements: Vec<String>,
    bounds: [Option<Bound>; 2],
}

/// [`Constraints`] over known columns.
pub(crate) struct Stack<'a> {
    matrix: Matrix<'a>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    /// Of the rows of [`Inequalities`], if they have any.
    row_names: Vec<String>,
    /// Of the rows after those. A bound has none, since there may be very many.
    requirements: Vec<Option<String>>,
    /// The weights that have a bound, in order.
    bounded: Vec<usize>,
}

impl<'a> Inequalities<'a> {
    /// Rows whose columns are the features, in order.
    pub fn new(matrix: Matrix<'a>, lower: Vec<f64>, upper: Vec<f64>) -> Self {
        Self { matrix, lower, upper, column_names: None, row_names: None }
    }

    fn over(self, columns: &Columns) -> Result<Stack<'a>> {
        let rows = self.matrix.rows();
        ensure!(self.row_names.as_ref().is_none_or(|names| names.len() == rows), "each row needs one name");
        let matrix = match &self.column_names {
            Some(names) => rearranged(&self.matrix, names, columns)?,
            None => self.matrix,
        };
        ensure!(
            matrix.cols() == columns.count(),
            "the constraint matrix has {} columns, but the data has {} features: {}",
            matrix.cols(),
            columns.count(),
            columns.excerpt()
        );
        let (lower, upper) = (limits("lower", self.lower, rows)?, limits("upper", self.upper, rows)?);
        Ok(Stack {
            matrix,
            lower,
            upper,
            row_names: self.row_names.unwrap_or_default(),
            requirements: Vec::new(),
            bounded: Vec::new(),
        })
    }
}

fn limits(side: &str, limits: Vec<f64>, rows: usize) -> Result<Vec<f64>> {
    let limits = if let [all] = limits[..] { vec![all; rows] } else { limits };
    ensure!(limits.len() == rows, "there are {} {side} limits for {rows} constraint rows", limits.len());
    match limits.iter().position(|limit| limit.is_nan()) {
        Some(row) => Err(Error::Invalid(format!("the {side} limit of constraint row {} is NaN", row + 1))),
        None => Ok(limits),
    }
}

/// `matrix`, with each column moved to the place of the feature that it names.
fn rearranged(matrix: &Matrix, names: &[String], columns: &Columns) -> Result<Matrix<'static>> {
    ensure!(names.len() == matrix.cols(), "each column of the constraint matrix needs one name");
    let places = columns.find_each(names).map_err(|cause| {
        Error::Invalid(format!("the constraint matrix: {cause} (without names, its columns match in order)"))
    })?;
    let mut is_taken = vec![false; columns.count()];
    for &place in &places {
        ensure!(!is_taken[place], "the constraint matrix names \"{}\" twice", columns.name(place));
        is_taken[place] = true;
    }
    let moved = entries(matrix).map(|(row, column, value)| (row, places[column], value));
    Ok(Matrix::from_triplets(matrix.rows(), columns.count(), moved.collect())?)
}

fn entries<'a>(matrix: &'a Matrix) -> impl Iterator<Item = (usize, usize, f64)> + 'a {
    (0..matrix.rows())
        .flat_map(|row| matrix.row(row).entries().map(move |(column, value)| (row, column, value)))
}

impl<'a> From<Inequalities<'a>> for Constraints<'a> {
    fn from(inequalities: Inequalities<'a>) -> Self {
        Self { inequalities: Some(inequalities), ..Self::default() }
    }
}

impl<'a> Constraints<'a> {
    /// Adds a constraint in words, such as `a + 2*b <= 1` or `0 <= a <= b`. A name stands for its weight.
    #[must_use]
    pub fn require(mut self, text: impl Into<String>) -> Self {
        self.requirements.push(text.into());
        self
    }

    /// Bounds single weights from below and from above.
    #[must_use]
    pub fn with_bounds(self, least: Option<Bound>, most: Option<Bound>) -> Self {
        Self { bounds: [least, most], ..self }
    }

    /// Without those that are about a weight which later rows may yet bring: one whose name `is_awaited`, or
    /// one beyond the `columns`.
    pub(crate) fn so_far(mut self, columns: &Columns, is_awaited: impl Fn(&str) -> bool) -> Self {
        self.requirements.retain(|text| !require::names(text).any(|name| is_awaited(&name)));
        self.inequalities.take_if(|rows| match &rows.column_names {
            Some(names) => names.iter().any(|name| is_awaited(name)),
            None => rows.matrix.cols() > columns.count(),
        });
        for bound in &mut self.bounds {
            bound.take_if(|bound| match &bound.names {
                Some(names) => names.iter().any(|name| is_awaited(name)),
                None => bound.values.len() > columns.count(),
            });
        }
        self
    }

    pub(crate) fn over(self, columns: &Columns) -> Result<Stack<'a>> {
        let stack = match self.inequalities {
            Some(inequalities) => inequalities.over(columns)?,
            None => {
                Inequalities::new(Matrix::dense(0, columns.count(), vec![])?, vec![], vec![]).over(columns)?
            }
        };
        let each = self.requirements.iter().map(|text| require::parse(text, columns));
        let stack = stack.and(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())?;
        let [least, most] = self.bounds;
        let side = |bound: Option<Bound>, what, absent| {
            bound.unwrap_or(Bound::new(vec![absent], None)).over(columns, what, absent)
        };
        let stack = stack
            .within(&side(least, "minimum", f64::NEG_INFINITY)?, &side(most, "maximum", f64::INFINITY)?)?;
        Ok(Stack { matrix: stack.matrix.compact(), ..stack })
    }
}

impl Stack<'_> {
    pub fn rows(&self) -> usize {
        self.lower.len()
    }

    /// These rows, and then `more`.
    pub fn and(self, more: Vec<Requirement>) -> Result<Self> {
        self.extended(more.into_iter().map(|it| (Some(it.text), it.terms, it.lower, it.upper)))
    }

    /// These rows, and then one for each weight that has a bound.
    fn within(mut self, least: &[f64], most: &[f64]) -> Result<Self> {
        let bounded: Vec<usize> = (0..least.len())
            .filter(|&at| least[at] > f64::NEG_INFINITY || most[at] < f64::INFINITY)
            .collect();
        self = self.extended(bounded.iter().map(|&at| (None, vec![(at, 1.0)], least[at], most[at])))?;
        Ok(Self { bounded, ..self })
    }

    pub fn bounds_any(&self, weights: &Range<usize>) -> bool {
        self.bounded
            .get(self.bounded.partition_point(|&at| at < weights.start))
            .is_some_and(|at| weights.contains(at))
    }

    /// Whether a row makes one of these `weights` zero, or an average of them, as a base level does.
    pub fn anchors(&self, weights: &Range<usize>) -> bool {
        (0..self.rows()).filter(|&row| self.lower[row] == 0.0 && self.upper[row] == 0.0).any(|row| {
            let mut terms = self.matrix.row(row).entries().filter(|term| term.1 != 0.0).peekable();
            let sign = terms.peek().map(|term| term.1.signum());
            sign.is_some_and(|sign| {
                terms.all(|(col, value)| weights.contains(&col) && value.signum() == sign)
            })
        })
    }

    /// Whether a `row` involves any of these `weights`.
    pub fn holds_any(&self, row: usize, weights: &Range<usize>) -> bool {
        self.matrix.row(row).entries().any(|(col, value)| value != 0.0 && weights.contains(&col))
    }

    fn extended(
        mut self,
        more: impl ExactSizeIterator<Item = (Option<String>, Vec<(usize, f64)>, f64, f64)>,
    ) -> Result<Self> {
        if more.len() > 0 {
            let mut all: Vec<_> = entries(&self.matrix).collect();
            for (text, terms, lower, upper) in more {
                all.extend(terms.into_iter().map(|(column, value)| (self.rows(), column, value)));
                self.lower.push(lower);
                self.upper.push(upper);
                self.requirements.push(text);
            }
            self.matrix = Matrix::from_triplets(self.rows(), self.matrix.cols(), all)?.compact();
        }
        Ok(self)
    }

    pub fn polytope(&self, columns: &Columns) -> Result<Polytope<'_>> {
        Polytope::new(self.matrix.view(), self.lower.clone(), self.upper.clone()).map_err(|error| match error
        {
            // Left as it is, the row would be taken for one of the data.
            oneproj::Error::Row { row, cause, .. } => {
                Error::Invalid(format!("{}: {cause}", self.describe(row, columns)))
            }
            other => other.into(),
        })
    }

    /// A row as its author would know it: a requirement's own words, or `row 3: a - 2*b <= 1`, counted from 1.
    pub fn describe(&self, row: usize, columns: &Columns) -> String {
        let words =
            (row + self.requirements.len()).checked_sub(self.matrix.rows()).map(|at| &self.requirements[at]);
        if let Some(Some(text)) = words {
            return text.clone();
        }
        let name = self.row_names.get(row).map(|name| format!(" ({name})")).unwrap_or_default();
        let sum = sum(self.matrix.row(row).entries().filter(|term| term.1 != 0.0).collect(), columns);
        let relation = match (self.lower[row], self.upper[row]) {
            (lower, upper) if lower == upper => format!("{sum} = {}", rounded(upper)),
            (f64::NEG_INFINITY, upper) => format!("{sum} <= {}", rounded(upper)),
            (lower, f64::INFINITY) => format!("{sum} >= {}", rounded(lower)),
            (lower, upper) => format!("{} <= {sum} <= {}", rounded(lower), rounded(upper)),
        };
        if words.is_some() { relation } else { format!("row {}{name}: {relation}", row + 1) }
    }
}

/// `a - 2*b`. Of a long sum, the terms with the largest coefficients.
fn sum(mut terms: Vec<(usize, f64)>, columns: &Columns) -> String {
    let hidden = terms.len().saturating_sub(TERMS_SHOWN);
    terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    terms.truncate(TERMS_SHOWN);
    terms.sort_by_key(|term| term.0);
    let mut text = String::new();
    for (column, value) in terms {
        text += match (text.is_empty(), value < 0.0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        if value.abs() != 1.0 {
            text += &format!("{}*", rounded(value.abs()));
        }
        text += &spelt(&columns.name(column));
    }
    match hidden {
        0 if text.is_empty() => "0".into(),
        0 => text,
        _ => format!("{text} + ({hidden} more)"),
    }
}

/// `value` to six significant digits, in the shorter of its two notations.
fn rounded(value: f64) -> String {
    let value: f64 = format!("{:.5e}", value + 0.0).parse().unwrap_or(value);
    let (plain, scientific) = (value.to_string(), format!("{value:e}"));
    if plain.len() <= scientific.len() + 2 { plain } else { scientific }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_described_by_their_features() {
        let columns = Columns::Named(["a", "b c", "d", "e", "f", "g", "h"].map(String::from).into());
        let mut entries = vec![(0, 0, -1.0), (0, 1, 1.0 / 3.0), (1, 2, 2e-9)];
        entries.extend((0..7).map(|column| (3, column, column as f64 + 1.0)));
        let matrix = Matrix::from_triplets(4, 7, entries).unwrap();
        let lower = vec![f64::NEG_INFINITY, 1000.0, 1.0, -0.0];
        let upper = vec![0.5, 1000.0, f64::INFINITY, 1e12];
        let constraints = Constraints::from(Inequalities::new(matrix, lower, upper)).require("a <= d <= e");
        let stack = constraints.over(&columns).unwrap();
        assert_eq!(
            (0..6).map(|row| stack.describe(row, &columns)).collect::<Vec<_>>(),
            [
                "row 1: -a + 0.333333*`b c` <= 0.5",
                "row 2: 2e-9*d = 1000",
                "row 3: 0 >= 1",
                "row 4: 0 <= 3*d + 4*e + 5*f + 6*g + 7*h + (2 more) <= 1e12",
                "a <= d",
                "d <= e",
            ]
        );
    }
}
