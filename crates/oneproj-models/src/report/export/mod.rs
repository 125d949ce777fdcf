//! Models for other programs.

mod csv;

pub use csv::write_csv;
