//! Statistics of a fit beyond its optimum.

mod roughness;
mod smoothness;
mod system;

pub use self::roughness::Roughness;
pub use self::smoothness::Smoothness;
