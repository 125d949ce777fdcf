//! The paper's algorithms and claims, the methods built on them, and the contract of a set.

mod conic;
mod contract;
mod correlation;
mod counting;
mod defaults;
mod descent;
mod faults;
mod lemmas;
#[path = "../../examples/rates/planted.rs"]
mod planted;
mod psd;
mod quadratic;
mod record;
mod spectral;
mod steps;
mod stops;
