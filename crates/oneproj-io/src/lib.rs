//! Readers of tables and matrices, and writers of arrays and workbooks.
//!
//! **This crate is internal.** It serves oneproj's command line, and may change in any version.
//!
//! A file's format is told from its content. An ordinary file gives the same values as a clean one,
//! and a file that is wrong or ambiguous gives an [`Error`] that names the place, the cause and the
//! way out. The path `-` is standard input.

mod array;
mod chunks;
mod delimited;
mod error;
mod folder;
mod libsvm;
mod lines;
mod market;
mod numpy;
mod options;
mod origin;
#[cfg_attr(not(feature = "parquet"), path = "no_parquet.rs")]
mod parquet;
mod read;
mod source;
mod table;
mod workbook;
mod write;
mod xlsx;

pub use chunks::read_chunks;
pub use error::{Error, Result};
pub use folder::parts;
pub use oneproj_table::csv_text;
pub use oneproj_table::{Column, Declared, Type};
pub use options::{EmptyRows, ReadOptions};
pub use origin::Origin;
pub use read::{Arrays, Data, NamedMatrix, read_data, read_matrix, read_vector};
pub use table::Table;
pub use write::write_npy;
pub use xlsx::xlsx;
