//! The paper's algorithms and claims, the methods built on them, and the contract of a set.

mod contract;
mod defaults;
mod psd;
