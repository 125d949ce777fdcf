//! Additive models whose shapes hold at every input.
//!
//! A row's score is an intercept, plus one [`Term`] for each column, plus one for each interaction. A term
//! is a table of effects over the nodes of its [axes](Axis), interpolated linearly between knots. So the
//! score is linear in the effects, a shape is a finite list of linear constraints on them, and a fit is
//! one [`oneproj::solve`] on a polytope.
//!
//! ```
//! use oneproj::Settings;
//! use oneproj_models::shape::{Frame, ShapeOptions, ShapeProblem, Values};
//! use oneproj_models::{Columns, Offsets, Response, Targets};
//!
//! let frame = |sizes: Vec<f64>| {
//!     Frame::new(Columns::Named(vec!["size".into()]), vec![Values::Numbers(sizes.into())])
//! };
//! let prices = Response::new(Targets::Numbers(vec![1.0, 3.0, 2.0, 4.0].into()));
//! let mut options = ShapeOptions::default();
//! options.increasing.push("size".into());
//!
//! let problem = ShapeProblem::new(frame(vec![1.0, 2.0, 3.0, 4.0])?, prices, options)?;
//! let model = problem.fit(&Settings::default(), &mut ())?.model.expect("the shape can hold");
//! assert!(model.scores(&frame(vec![-9.0, 2.0, 2.5, 3.0, 99.0])?, &Offsets::default())?.is_sorted());
//! # Ok::<(), oneproj_models::Error>(())
//! ```

mod axis;
mod bands;
mod bins;
mod cells;
mod constraints;
mod contrary;
mod design;
mod effects;
mod formulation;
mod growth;
mod importance;
mod intervals;
mod knots;
mod layout;
mod model;
mod options;
mod pairs;
mod penalty;
mod placed;
mod plan;
mod problem;
mod requirements;
mod rule;
mod sag;
mod specials;
mod tally;
mod term;
mod uncertainty;
mod warm;

pub use axis::Node;
pub(crate) use formulation::ShapeFormulation;
pub use model::ShapeModel;
pub(crate) use placed::Placed;
pub use problem::ShapeProblem;

pub use crate::data::{Frame, RuleColumns, Values};
pub use crate::wire::{Axis, Pairs, RuleCost, RuleKind, Scale, Shape, ShapeOptions, Summary, Tariff, Term};
