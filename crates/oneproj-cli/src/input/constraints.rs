//! `--constraints`, `--lower`, `--upper` and `--require`; `--min-weight` and `--max-weight`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use oneproj_io::NamedMatrix;
use oneproj_models::{Bound, Constraints, Error, Inequalities};
use serde_json::{Value, json};

use super::ReadFlags;
use super::stream::describe;
use crate::failure::{Failure, Result, bail};
use crate::text::counted;

#[derive(Args)]
#[command(next_help_heading = "Constraints", group = ArgGroup::new("limits").multiple(true).requires("constraints"))]
pub struct ConstraintFlags {
    /// A constraint on the weights, by column name: "a + 2*b <= 1", "0 <= a <= b"; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    require: Vec<String>,
    /// The matrix of lower <= A w <= upper: Matrix Market, .npy, .npz or CSV
    #[arg(long, value_name = "A", requires = "limits")]
    constraints: Option<PathBuf>,
    /// A number, or a file of one for each row of A [default: -inf]
    #[arg(long, value_name = "L", allow_hyphen_values = true, group = "limits")]
    lower: Option<PathBuf>,
    /// A number, or a file of one for each row of A [default: inf]
    #[arg(long, value_name = "U", allow_hyphen_values = true, group = "limits")]
    upper: Option<PathBuf>,
}

impl ConstraintFlags {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.constraints.as_deref().into_iter().chain(files([&self.lower, &self.upper]))
    }

    /// For a command that has nothing to do without constraints.
    pub fn demand_some(&self) -> Result<()> {
        if self.constraints.is_none() && self.require.is_empty() {
            bail!("there are no constraints; give --constraints with --lower or --upper, or --require");
        }
        Ok(())
    }

    /// What a checkpoint remembers of them.
    pub fn describe(&self) -> Result<Value> {
        let each = |path: &Option<PathBuf>| path.as_deref().map(described).transpose();
        let (matrix, lower, upper) = (each(&self.constraints)?, each(&self.lower)?, each(&self.upper)?);
        Ok(json!({ "require": self.require, "constraints": matrix, "lower": lower, "upper": upper }))
    }

    /// The constraints, and the number of features that their matrix is for, if its columns have no names.
    pub fn read(&self, reading: &ReadFlags) -> Result<(Constraints<'static>, Option<usize>)> {
        let (mut constraints, mut width) = (Constraints::default(), None);
        if let Some(path) = &self.constraints {
            let NamedMatrix { matrix, row_names, column_names, .. } =
                oneproj_io::read_matrix(path, &reading.options())?;
            let lower = limits("--lower", self.lower.as_deref(), f64::NEG_INFINITY, matrix.rows(), reading)?;
            let upper = limits("--upper", self.upper.as_deref(), f64::INFINITY, matrix.rows(), reading)?;
            width = column_names.is_none().then_some(matrix.cols());
            let mut inequalities = Inequalities::new(matrix, lower, upper);
            (inequalities.row_names, inequalities.column_names) = (row_names, column_names);
            constraints = inequalities.into();
        }
        Ok((self.require.iter().fold(constraints, Constraints::require), width))
    }

    /// Words an error about the constraints with the matrix's file, unless it is about a requirement.
    pub fn blame(&self, error: Error) -> Failure {
        match (&self.constraints, &error) {
            (Some(path), Error::Invalid(cause)) => Failure(format!("{}: {cause}", path.display())),
            _ => error.into(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Constraints")]
pub struct BoundFlags {
    /// The least that a weight may be: a number for all, or a file of one for each
    #[arg(long, value_name = "L", allow_hyphen_values = true)]
    min_weight: Option<PathBuf>,
    /// The most that a weight may be: a number for all, or a file of one for each
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    max_weight: Option<PathBuf>,
}

impl BoundFlags {
    fn sides(&self) -> [(&'static str, Option<&Path>); 2] {
        [("min-weight", self.min_weight.as_deref()), ("max-weight", self.max_weight.as_deref())]
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        files([&self.min_weight, &self.max_weight])
    }

    /// Adds those that are given to the `choices` that a checkpoint remembers.
    pub fn describe(&self, choices: &mut Value) -> Result<()> {
        for (flag, path) in self.sides().into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
            choices[flag] = json!(described(path)?);
        }
        Ok(())
    }

    pub fn add_to<'a>(&self, constraints: Constraints<'a>, reading: &ReadFlags) -> Result<Constraints<'a>> {
        let read =
            |flag, path| numbers(&format!("--{flag}"), path, reading).map(|values| Bound::new(values, None));
        let [least, most] = self.sides().map(|(flag, path)| path.map(|path| read(flag, path)).transpose());
        Ok(constraints.with_bounds(least?, most?))
    }
}

fn files(limits: [&Option<PathBuf>; 2]) -> impl Iterator<Item = &Path> {
    limits.into_iter().filter_map(|limit| limit.as_deref()).filter(|limit| as_number(limit).is_none())
}

fn described(limit: &Path) -> Result<String> {
    as_number(limit).map_or_else(|| describe(limit), |number| Ok(number.to_string()))
}

fn as_number(limit: &Path) -> Option<f64> {
    limit.to_str()?.trim().parse().ok()
}

/// The number that `path` spells, or those in the file.
fn numbers(flag: &str, path: &Path, reading: &ReadFlags) -> Result<Vec<f64>> {
    if let Some(number) = as_number(path) {
        if number.is_nan() {
            bail!("{flag} is NaN; for no limit, leave it out");
        }
        return Ok(vec![number]);
    }
    if path.as_os_str() != "-" && !path.exists() {
        bail!("{flag} takes a number such as -0.5 or a file, and {} is neither", path.display());
    }
    Ok(oneproj_io::read_vector(path, &reading.options())?)
}

fn limits(
    flag: &str,
    limit: Option<&Path>,
    absent: f64,
    rows: usize,
    reading: &ReadFlags,
) -> Result<Vec<f64>> {
    let Some(path) = limit else { return Ok(vec![absent]) };
    let limits = numbers(flag, path, reading)?;
    if limits.len() != rows && as_number(path).is_none() {
        let (found, rows) = (counted(limits.len(), "number"), counted(rows, "row"));
        bail!(
            "{}: it holds {found}, but the constraint matrix has {rows}; give one for each",
            path.display()
        );
    }
    Ok(limits)
}
