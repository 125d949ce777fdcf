//! One module a command. Each has a `run`, and the `Arguments` that it takes.

pub mod apply;
pub mod demo;
pub mod linear;
pub mod metric;
pub mod project;
pub mod shape;
pub mod show;
pub mod validate;
