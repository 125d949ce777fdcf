//! A [`Digest`] of rows that workers hold, in two rounds. In one, every partition would send a sample of
//! its own. So the first settles the sample by hashes alone, and the second fetches just its rows.

use std::collections::HashSet;

use oneproj::Context;
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Gather, first_index};
use super::reservoir::{Points, points};
use crate::error::{Error, Result, ensure};
use crate::stream::{Chunk, Question, Stream};

/// [`Gather`] without the sample's rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Census(Gather);

/// The rows with these hashes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fetch(HashSet<u64>);

impl Question for Census {
    const NAME: &str = "census";
    type Answer = Digest;

    fn add(&self, chunk: &Chunk, digest: &mut Digest, context: &mut Context) -> Result<()> {
        self.0.add(chunk, digest, context)?;
        digest.sample().into_iter().for_each(|sample| sample.points.clear());
        Ok(())
    }

    fn merge(&self, digest: &mut Digest, later: Digest) -> Result<()> {
        self.0.merge(digest, later)
    }
}

impl Question for Fetch {
    const NAME: &str = "fetch";
    type Answer = Points;

    fn add(&self, chunk: &Chunk, found: &mut Points, _: &mut Context) -> Result<()> {
        let features = chunk.matrix(chunk.columns())?.compact();
        self.merge(found, points(&features, first_index(chunk.columns()), 0..features.rows(), &self.0))
    }

    fn merge(&self, found: &mut Points, later: Points) -> Result<()> {
        found.extend(later);
        Ok(())
    }
}

pub(super) fn gather(stream: &mut Stream, gather: Gather) -> Result<Digest> {
    let stopped = || Error::Invalid("the run was stopped before it had a model; give it more time".into());
    let mut digest = stream.ask(&Census(gather))?.ok_or_else(stopped)?;
    if let Some(sample) = digest.sample() {
        let wanted = Fetch(sample.hashes());
        sample.points = stream.ask(&wanted)?.ok_or_else(stopped)?;
        ensure!(
            sample.points.len() == wanted.0.len(),
            "the rows changed between two rounds; a partition must be the same each time it is computed"
        );
    }
    Ok(digest)
}
