//! Penalties on the weights of a linear score. To add one, write a file that implements [`Penalty`].

mod contract;
mod lasso;
mod quadratic;

pub use self::contract::{Curvature, Penalty};
pub use self::lasso::Lasso;
pub use self::quadratic::{Ridge, of_rows};
