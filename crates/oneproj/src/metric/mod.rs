//! Metric learning: the objective, and what turns rows and labels into it. This is for `oneproj-models`, and
//! promises nothing.
//!
//! A [`Frame`] chooses the coordinates to learn in, [`Tuples`] say which rows should be near each
//! other, and [`Distances`] is the objective, which [`solve`](crate::solve) minimises over the PSD cone.

mod accuracy;
mod cells;
mod discriminant;
mod distance;
mod frame;
mod labels;
mod moments;
mod neighbours;
mod penalty;
mod prior;
mod view;
mod warm;

pub use accuracy::accuracy;
pub use distance::{Distances, Tuples};
pub use frame::{Frame, transform};
pub use labels::Labels;
pub use moments::Moments;
pub use penalty::choose_l2;
pub use prior::Prior;
pub use view::{plane, spectrum};
