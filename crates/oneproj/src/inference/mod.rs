//! Statistics of a fit beyond its optimum: smoothness, degrees of freedom and covariance.

mod core;
mod covariance;
mod crowd;
mod errors;
mod goodness;
mod noise;
mod posterior;
mod prior;
mod smoothness;
mod strengths;
mod system;

pub use self::covariance::{Covariance, Loading, Transfer};
pub use self::errors::Errors;
pub use self::goodness::Goodness;
pub use self::posterior::{Posterior, Uncertainty, Wald};
pub use self::prior::Roughness;
pub use self::smoothness::{Smooth, Smoothness};
