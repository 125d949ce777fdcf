//! A metric's [`Digest`] of a stream.
//!
//! Workers take two rounds. In one, every partition would send a sample of its own. So the first settles the
//! sample by hashes alone, and the second fetches just its rows.

use std::collections::HashSet;

use oneproj::Context;
use serde::{Deserialize, Serialize};

use super::source::{MapReduce, Stream};
use crate::data::Chunk;
use crate::error::{Result, ensure};
use crate::metric::{Points, points};
use crate::wire::{Digest, Summarise};

impl MapReduce for Summarise {
    type Answer = Option<Digest>;

    fn add(&self, chunk: &Chunk, digest: &mut Option<Digest>, context: &mut Context) -> Result<()> {
        chunk.columns().closed(self.width)?;
        chunk.check_undated()?;
        self.merge(digest, Some(Digest::of(chunk, context)?))
    }

    fn merge(&self, digest: &mut Option<Digest>, later: Option<Digest>) -> Result<()> {
        match digest {
            Some(known) => later.into_iter().try_for_each(|later| known.merge(later))?,
            None => *digest = later,
        }
        Ok(())
    }
}

/// [`Summarise`] without the sample's rows.
#[derive(Serialize, Deserialize)]
pub(super) struct ChooseSample(Summarise);

impl MapReduce for ChooseSample {
    type Answer = Option<Digest>;

    fn add(&self, chunk: &Chunk, digest: &mut Option<Digest>, context: &mut Context) -> Result<()> {
        self.0.add(chunk, digest, context)?;
        digest.iter_mut().for_each(|digest| digest.sample.points.clear());
        Ok(())
    }

    fn merge(&self, digest: &mut Option<Digest>, later: Option<Digest>) -> Result<()> {
        self.0.merge(digest, later)
    }
}

/// The rows with these hashes.
#[derive(Serialize, Deserialize)]
pub(super) struct FetchRows(HashSet<u64>);

impl MapReduce for FetchRows {
    type Answer = Points;

    fn add(&self, chunk: &Chunk, found: &mut Points, _: &mut Context) -> Result<()> {
        let features = chunk.matrix(chunk.columns())?.compact();
        self.merge(found, points(&features, chunk.columns().first_index(), 0..features.rows(), &self.0))
    }

    fn merge(&self, found: &mut Points, later: Points) -> Result<()> {
        found.extend(later);
        Ok(())
    }
}

/// `None` if there are no rows, or if workers were stopped.
pub(super) fn of(stream: &mut Stream, request: Summarise) -> Result<Option<Digest>> {
    if !stream.is_remote() {
        return stream.fold(&request, None, |digest, chunk, context| request.add(chunk, digest, context));
    }
    let Some(mut digest) = stream.ask(&ChooseSample(request))?.flatten() else { return Ok(None) };
    let wanted = FetchRows(digest.sample.hashes());
    let Some(points) = stream.ask(&wanted)? else { return Ok(None) };
    ensure!(
        points.len() == wanted.0.len(),
        "the rows changed between two rounds; a partition must be the same each time it is computed"
    );
    digest.sample.points = points;
    Ok(Some(digest))
}
