//! The fit of a stream: in passes where that is possible, and else from what one pass leaves.

use oneproj::{Report, Status};

use super::passes::Ending;
use super::source::Stream;
use super::task::Task;
use super::{digest, passes};
use crate::error::Result;
use crate::fit::Fit;
use crate::model::Model;
use crate::wire::{ONE_PASS, Partial};

impl Task<'_> {
    /// Fits the rows of `stream`: to the tolerance if they can be read again, and else as a [`Partial`] fit.
    ///
    /// A run that is stopped before it has an iterate fits the first chunk, so that it too has learned something.
    pub fn fit(&self, mut stream: Stream) -> Result<Fit<Model>> {
        self.validate(stream.settings)?;
        let mut fit = self.read(&mut stream)?.unwrap_or_else(|| {
            let is_late = stream.stop == Some(Status::TimeLimit);
            let status = if is_late { Status::TimeLimitUnsolved } else { Status::InterruptedUnsolved };
            Fit::new(None, Report::new(status), Vec::new(), Vec::new())
        });
        stream.save()?;
        fit.report.passes = stream.passes;
        fit.warnings.extend(stream.warnings);
        Ok(stream.watch.finish(fit, stream.settings))
    }

    /// `None` if the run was stopped before it had a model.
    fn read(&self, stream: &mut Stream) -> Result<Option<Fit<Model>>> {
        let (settings, mut partial, mut start) = (stream.settings, Partial::default(), None);
        if let Some(request) = self.summarise() {
            partial.digest = digest::of(stream, request)?;
        } else {
            if stream.is_repeatable() {
                let mut watch = stream.watch.deputy();
                let ending = passes::fit(self, stream, Vec::new(), &mut watch)?;
                stream.watch.adopt_steps(watch);
                match ending {
                    Ending { fit, is_early: false } => return Ok(fit),
                    Ending { fit, is_early: true } => start = fit,
                }
            } else {
                self.check_one_pass()?;
            }
            if stream.is_remote() || self.has_row_rules() {
                return Ok(start);
            }
            partial =
                stream.fold(&ONE_PASS, partial, |partial, chunk, _| partial.learn(self, chunk, settings))?;
        }
        stream.save()?;
        let fit = partial.solve(self, settings, &mut stream.watch);
        let Some(stop) = stream.stop else { return fit.map(Some) };
        let rows = partial.digest.as_ref().map_or(partial.schema.rows, |digest| digest.seen);
        // The first rows need not make a problem: they may all be of one class.
        stream.warnings.push(match &fit {
            Ok(_) => format!("the model rests on the first {rows} rows only"),
            Err(error) => {
                format!("the run was stopped after the first {rows} rows only, and in those {error}")
            }
        });
        Ok(fit.ok().map(|fit| fit.cut_short(Some(stop))).or(start))
    }
}
