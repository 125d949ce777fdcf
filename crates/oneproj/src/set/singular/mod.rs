//! Limits on the singular values of a matrix of any shape.
//!
//! All work is on the Gram matrix of the shorter side, so a long, thin matrix is cheap.

mod nuclear_ball;
mod rectangle;
mod spectral_ball;

pub use nuclear_ball::NuclearBall;
pub use spectral_ball::SpectralBall;
