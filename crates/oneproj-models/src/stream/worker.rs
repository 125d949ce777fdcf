//! A worker's side of a pass.

use oneproj::Context;

use super::design::{AuditRows, CountClasses, FindRanges, SumLikelihoods};
use super::digest::{ChooseSample, FetchRows};
use super::source::MapReduce;
use crate::data::Chunk;
use crate::error::{Error, Result};
use crate::wire::{Evaluate, EvaluateClasses, InferSchema, decode, encode, garbled};

/// Calls `$function` with the request that `$bytes` hold, whichever it is.
macro_rules! dispatch {
    ($bytes:expr, $function:ident $arguments:tt) => {
        dispatch!(@among [InferSchema, Evaluate, EvaluateClasses, CountClasses, FindRanges, SumLikelihoods, AuditRows, ChooseSample, FetchRows] $bytes, $function $arguments)
    };
    (@among [$($kind:ty),+] $bytes:expr, $function:ident $arguments:tt) => {{
        let mut rest: &[u8] = $bytes;
        let name: String = rmp_serde::from_read(&mut rest).map_err(garbled)?;
        $(if name == <$kind>::name() {
            return $function(&decode::<$kind>(rest)?, $arguments);
        })+
        Err(Error::Invalid(format!("cannot answer \"{name}\"; install the same oneproj on every worker")))
    }};
}

/// What a worker says of one of its chunks, on this many `threads`, to a request from [`Workers::ask`](super::Workers::ask).
pub fn answer(request: &[u8], chunk: &Chunk, threads: usize) -> Result<Vec<u8>> {
    fn answer<R: MapReduce>(request: &R, (chunk, threads): (&Chunk, usize)) -> Result<Vec<u8>> {
        let mut answer = R::Answer::default();
        if !chunk.is_weightless() {
            request.add(chunk, &mut answer, &mut Context::new(0, threads)?)?;
        }
        encode(&answer)
    }
    dispatch!(request, answer(chunk, threads))
}

/// The [`answer`] of several chunks together. The same order and grouping give the same bits.
pub fn merge(request: &[u8], answers: &[&[u8]]) -> Result<Vec<u8>> {
    fn merge<R: MapReduce>(request: &R, (answers,): (&[&[u8]],)) -> Result<Vec<u8>> {
        let mut all = R::Answer::default();
        answers.iter().try_for_each(|answer| request.merge(&mut all, decode(answer)?))?;
        encode(&all)
    }
    dispatch!(request, merge(answers,))
}
