//! The model file, at version 2, and the checkpoint, at version 1: every struct of this crate that reaches either.
//!
//! **These types are frozen.** The stored name of a field or a variant never changes, none is dropped, and a new
//! field has a default. A request's bytes are a key, so a field that it gains is left out while it has its default.
//! The default size of a chunk and [`mix`] are part of the format too.
//!
//! They are plain data, and their methods are with the code that uses them. The solver's types among them keep
//! their stored names by the same rule. The fixtures of the command line's tests hold all of them to it.

mod archive;
mod checkpoint;
mod kinds;
mod record;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use archive::*;
pub(crate) use checkpoint::*;
pub use kinds::*;
pub use record::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use state::*;

use crate::error::{Error, Result};

/// MessagePack, which keeps every bit of a number, with the names of fields so that more can be added.
pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(garbled)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(garbled)
}

pub(crate) fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the state of the fit is damaged, or from another oneproj ({cause})"))
}

/// The finaliser of SplitMix64, which is one to one. Stored samples are chosen and ordered by it.
#[inline]
pub(crate) fn mix(bits: u64) -> u64 {
    let round = |bits: u64, shift: u32, factor: u64| (bits ^ (bits >> shift)).wrapping_mul(factor);
    round(round(round(bits, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
}
