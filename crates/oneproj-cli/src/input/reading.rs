//! The flags that settle what a file leaves open, and what a command knows of a file before it reads it.

use std::path::Path;

use clap::{Args, ValueEnum};
use oneproj_io::{EmptyRows, ReadOptions};
use oneproj_models::shape::ShapeOptions;
use oneproj_models::{Columns, Declared, Model, Roles, Type};
use serde_json::{Value, json};

use super::Input;
use crate::failure::Result;

#[derive(Args)]
pub struct ReadFlags {
    /// Further marks of a missing value, such as -999; a model remembers them
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "E")]
    encoding: Option<String>,
    /// The sheet of a workbook, by its name or its number from 1
    #[arg(long, value_name = "S")]
    sheet: Option<String>,
    /// The line or row of the header, from 1; 0 if there is none
    #[arg(long, value_name = "ROW", allow_negative_numbers = true)]
    header: Option<usize>,
    /// The decimal mark, for a file that leaves it open whether 1,234 is over a thousand
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
    /// The order of day and month, for a file that leaves it open what 01/02/2024 is
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The index of the first feature in a LIBSVM file: 0 or 1
    #[arg(long, value_name = "I", allow_negative_numbers = true, value_parser = clap::value_parser!(u8).range(..=1))]
    first_index: Option<u8>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DateOrder {
    Dmy,
    Mdy,
}

/// Reads the rows that a command is about.
#[derive(Clone)]
pub struct Reader(pub ReadOptions);

impl ReadFlags {
    /// For a file beside the main one, such as constraints, which has a header and sheets of its own.
    pub fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.encoding.clone_from(&self.encoding);
        options.decimal = self.decimal.map(|mark| match mark {
            Mark::Point => '.',
            Mark::Comma => ',',
        });
        options
    }

    /// For the main file. No `threads` is one a core.
    pub fn reader(&self, threads: usize) -> Reader {
        let mut options = self.options();
        (options.missing, options.sheet) = (self.missing.clone(), self.sheet.clone());
        (options.header, options.first_index) = (self.header, self.first_index.map(usize::from));
        options.has_month_first = self.date_order.map(|order| order == DateOrder::Mdy);
        options.threads =
            if threads > 0 { threads } else { std::thread::available_parallelism().map_or(1, usize::from) };
        Reader(options)
    }

    /// What a checkpoint remembers of them.
    pub fn describe(&self) -> Value {
        let order = self.date_order.and_then(|order| order.to_possible_value());
        json!({
            "missing": self.missing, "encoding": self.encoding, "sheet": self.sheet, "header": self.header,
            "decimal": self.options().decimal, "date-order": order.as_ref().map(|order| order.get_name()),
            "first-index": self.first_index,
        })
    }
}

impl Reader {
    /// For rows to fit, in which the columns of these `names` hold codes of categories.
    pub fn with_codes(mut self, names: &[String]) -> Self {
        self.0.declared.extend(names.iter().map(|name| (name.trim().into(), Declared::As(Type::Text))));
        self
    }

    /// For rows to fit with these `options`, which say what holds categories.
    pub fn for_shapes(self, options: &ShapeOptions) -> Self {
        let Self(mut own) = self.with_codes(&options.categorical).with_codes(options.parity.as_slice());
        own.declared.extend(options.orders.iter().map(|order| (order.0.trim().into(), Declared::Levels)));
        own.allows_gaps = true;
        Self(own)
    }

    /// For more rows of these `columns`, of which each is `declared`.
    pub fn expecting(mut self, columns: &Columns, declared: impl Fn(usize) -> Declared) -> Self {
        /// An array of more columns than this is sparse, and will not come again as a table.
        const WIDEST: usize = 1 << 16;
        let mut count = columns.count();
        if let Columns::Numbered { first, .. } = *columns {
            (self.0.fitted_first_index, count) = (first, count.min(WIDEST));
        }
        self.0.declared = (0..count).map(|column| (columns.name(column).into(), declared(column))).collect();
        self
    }

    /// For more rows of plain numbers.
    pub fn expecting_numbers(self, columns: &Columns) -> Self {
        self.expecting(columns, |_| Declared::As(Type::Number))
    }

    /// For rows that are like those of a `model`.
    pub fn like(mut self, model: &Model) -> Self {
        self.0.missing.extend_from_slice(model.missing_marks());
        self.0.allows_gaps = matches!(model.scores()[0].1, Model::Shape(_));
        self.expecting(model.columns(), |column| model.declared(column))
    }

    /// For rows that each get a prediction. A model that takes no missing values has none for an empty row, but
    /// those at the end shift nothing.
    pub fn predicting(mut self, model: &Model) -> Self {
        self.0.empty_rows =
            if matches!(model.scores()[0].1, Model::Shape(_)) { EmptyRows::Kept } else { EmptyRows::Inner };
        self.like(model)
    }

    /// For rows whose columns of these `names` are carried through as they are spelt, unless the model reads them.
    pub fn keeping(mut self, names: &[String], roles: &Roles) -> Self {
        let read = self.0.declared.iter().map(|it| &it.0).chain(&roles.offset).chain(&roles.exposure);
        let read: Vec<String> = read.map(|name| name.to_lowercase()).collect();
        let others = names.iter().map(|name| name.trim()).filter(|name| !read.contains(&name.to_lowercase()));
        self.0.declared.extend(others.map(|name| (name.into(), Declared::Verbatim)));
        self
    }

    pub fn read(&self, path: &Path) -> Result<Input> {
        Ok(Input(oneproj_io::read_data(path, &self.0)?))
    }
}
