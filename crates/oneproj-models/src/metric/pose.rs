//! From what the user knows to the convex problem: its coordinates, tuples, prior and penalty.

use std::borrow::Cow;

use oneproj::metric::{Distances, Frame, Labels, Moments, Prior, Tuples, choose_l2};
use oneproj::{Context, Matrix};

use super::{Lesson, MetricOptions, Source};
use crate::error::Result;
use crate::memory;
use crate::watch::Watch;

const GIVEN: &str = "the given metric";
/// The bytes that a fit holds for the 30 triplets of a labelled row.
const PER_ANCHOR: f64 = 2500.0;

pub(super) struct Posed {
    pub frame: Frame,
    pub objective: Distances,
    pub lesson: Lesson,
}

/// What the two ways of posing share.
pub(super) struct Poser<'a> {
    pub features: &'a Matrix<'a>,
    pub prior: Option<&'a Matrix<'a>>,
    pub options: MetricOptions,
    pub context: &'a mut Context,
}

impl Poser<'_> {
    pub fn labels(self, labels: &Labels, moments: Option<&Moments>, watch: &mut Watch) -> Result<Posed> {
        let rows = self.features.rows();
        memory::check(
            PER_ANCHOR * rows as f64,
            format_args!("without --stream, the triplets of {rows} rows"),
        )?;
        let (prior, mut frame) = match self.prior {
            Some(components) => (GIVEN.to_owned(), Frame::under(components, self.features, self.context)?),
            None => Prior::choose_on_sample(self.features, labels, moments, self.context, &mut || {
                watch.has_time()
            })
            .map(|(prior, frame)| (prior.to_string(), frame))?,
        };
        // The prior already knows which axes matter, and a cut before the fit lets the fit make up for it.
        if let Some(dim) = self.options.dim {
            frame = frame.narrowed(dim, self.context)?;
        }
        let (tuples, l2) = labels.triplets(frame.points(), self.context, &mut || watch.has_time())?;
        let l2 = self.options.l2.unwrap_or(l2);
        self.finish(frame.calibrated(&tuples), &tuples, Source::Labels, l2, Some(prior.into()))
    }

    pub fn tuples(self, tuples: &Tuples, watch: &mut Watch) -> Result<Posed> {
        let (features, context) = (self.features, &*self.context);
        let (prior, frame) = match (self.prior, self.options.l2) {
            (Some(components), _) => {
                (Some(GIVEN), Frame::under(components, features, context)?.calibrated(tuples))
            }
            (None, Some(_)) => (None, Frame::as_given(features, context)?),
            (None, None) => (
                Some("Euclidean, each feature divided by its range"),
                Frame::without_units(features, context)?.calibrated(tuples),
            ),
        };
        let l2 = match self.options.l2 {
            Some(l2) => l2,
            None => choose_l2(frame.points(), tuples, self.context, &mut || watch.has_time())?,
        };
        let source = if tuples.are_pairs() { Source::Pairs } else { Source::Triplets };
        self.finish(frame, tuples, source, l2, prior.map(Cow::from))
    }

    fn finish(
        self,
        frame: Frame,
        tuples: &Tuples,
        source: Source,
        l2: f64,
        prior: Option<Cow<str>>,
    ) -> Result<Posed> {
        let objective = Distances::new(frame.points(), tuples, self.options.loss, l2, self.context)?;
        Ok(Posed {
            frame,
            objective: if prior.is_some() { objective.with_identity_prior() } else { objective },
            lesson: Lesson { source, tuples: tuples.count(), l2, prior: prior.map(Cow::into_owned) },
        })
    }
}
