//! Models for other programs: a CSV file, SQL, and a workbook.

mod csv;
mod lines;
mod spellings;
mod sql;
mod workbook;

pub use csv::csv;
pub use sql::{Query, sql};
pub use workbook::workbook;
