//! What a cell of a table means.
//!
//! **This crate is internal.** It serves oneproj's readers and Python package, and may change in any version.
//!
//! Every format and front end fills [`Cells`] with what it has: spellings, or numbers of a [`Type`]. [`finish`] then
//! makes [`Typed`] columns of them. What is [`Declared`] wins, and only untyped text is sniffed. A model finds its
//! levels among new cells through [`Levels`].

mod cell;
mod cells;
mod column;
mod finish;
mod levels;
pub mod number;
mod reading;
pub mod sheet;
mod survey;
mod text;
pub mod time;

pub use cells::{Cells, Label};
pub use column::{Coder, Column, Declared, Flaw, Type, Typed};
pub use finish::{Dialect, finish};
pub use levels::{EXACT_INTEGERS, Levels, look_alike};
pub use reading::{Kind, is_missing};
pub use text::{clean, csv_text, quote};
