//! What `apply` writes: named columns, as CSV or as an array.

use std::io::{self, Write};

use oneproj_io::{csv_text, write_npy};
use oneproj_models::{Classes, Predictions};

use crate::text::exact;

/// One value for each row.
pub enum Column {
    Numbers(Vec<f64>),
    /// Texts, the numbers that an array has in their place, and each row's position among them, unless it is empty.
    Text(Vec<String>, Vec<f64>, Vec<Option<usize>>),
}

#[derive(Default)]
pub struct Table {
    names: Vec<String>,
    columns: Vec<Column>,
}

impl Table {
    pub fn push(&mut self, name: impl Into<String>, column: Column) {
        self.names.push(name.into());
        self.columns.push(column);
    }

    /// Adds a column for each of `names`, from `values` that come row after row.
    pub fn push_rows(&mut self, names: Vec<String>, values: &[f64]) {
        let width = names.len();
        for (at, name) in names.into_iter().enumerate() {
            self.push(name, Column::Numbers(values.iter().skip(at).step_by(width).copied().collect()));
        }
    }

    /// Adds each row's label, given its position among the `classes`. In an array, that stands for one that is a word.
    pub fn push_labels(&mut self, classes: &Classes, positions: Vec<usize>) {
        let numbers =
            classes.as_numbers().unwrap_or_else(|| (0..classes.count()).map(|at| at as f64).collect());
        self.push(
            "prediction",
            Column::Text(classes.labels(), numbers, positions.into_iter().map(Some).collect()),
        );
    }

    pub fn push_predictions(&mut self, predictions: Predictions) {
        match predictions {
            Predictions::Rows(rows) => {
                let values = (0..rows.rows()).flat_map(|row| rows.row(row).entries()).map(|entry| entry.1);
                self.push_rows(
                    (1..=rows.cols()).map(|number| format!("component{number}")).collect(),
                    &Vec::from_iter(values),
                );
            }
            Predictions::Values(values) => self.push("prediction", Column::Numbers(values)),
            Predictions::Labels { classes, is_positive, probabilities } => {
                self.push_labels(classes, is_positive.into_iter().map(usize::from).collect());
                probabilities
                    .into_iter()
                    .for_each(|values| self.push("probability", Column::Numbers(values)));
            }
        }
    }

    /// A name that two columns have, if there is one.
    pub fn repeated_name(&self) -> Option<&String> {
        let mut seen = std::collections::HashSet::new();
        self.names.iter().find(|&name| !seen.insert(name))
    }

    fn rows(&self) -> usize {
        match self.columns.first() {
            Some(Column::Numbers(values)) => values.len(),
            Some(Column::Text(.., codes)) => codes.len(),
            None => 0,
        }
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", self.names.iter().map(|name| csv_text(name)).collect::<Vec<_>>().join(","))?;
        (0..self.rows()).try_for_each(|row| {
            let cells = self.columns.iter().map(|column| match column {
                Column::Numbers(values) => exact(values[row]).into(),
                Column::Text(texts, _, codes) => {
                    codes[row].map(|code| csv_text(&texts[code])).unwrap_or_default()
                }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join(","))
        })
    }

    /// A lone column of predictions is a vector.
    pub fn write_array(&self, out: &mut dyn Write) -> io::Result<()> {
        let row = |row: usize| {
            self.columns.iter().map(move |column| match column {
                Column::Numbers(values) => values[row],
                Column::Text(_, numbers, codes) => {
                    codes[row].and_then(|code| numbers.get(code).copied()).unwrap_or(f64::NAN)
                }
            })
        };
        let shape = [self.rows(), self.columns.len()];
        write_npy(
            out,
            &shape[..if self.names == ["prediction"] { 1 } else { 2 }],
            &Vec::from_iter((0..shape[0]).flat_map(row)),
        )
    }
}
