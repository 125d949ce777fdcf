//! Linear scores on rows that are not in memory. This is for `oneproj-models`, and promises nothing.

use crate::error::Result;
use crate::glm::Glm;
use crate::glm::stream::Stream;
pub use crate::glm::stream::{Batch, Passes, Place, Request, Running, Scoring, Sums};
use crate::linalg::vector::is_finite;
use crate::objective::{Objective, SecondOrder};
use crate::run::{Outcome, Run, Solver};
use crate::set::Polytope;
use crate::settings::Settings;
use crate::solver::newton::{Newton, Region};

/// Several scores a row, on rows in memory or in passes.
pub mod joint {
    pub use crate::glm::joint::{Labelled, Multinomial, Passes, Request, Score, Softmax, Stack, Sums};
}

/// The weighted mean loss of rows that are read in passes, plus penalties.
pub type Streamed<'a> = Glm<Stream<'a>>;

/// At most `steps` repaired steps of `block` from the start, and no projection. The point need not be feasible.
pub fn approach(
    objective: &mut Streamed,
    set: &mut Polytope,
    settings: &Settings,
    steps: usize,
) -> Result<Vec<f64>> {
    let (start, mut run) =
        (settings.start.clone().unwrap_or_else(|| objective.start()), Run::new(settings, &())?);
    let rows = set.constraints().with_l1(&objective.l1());
    let Ok(mut newton) =
        Newton::new(objective, Region::polytope(&rows), settings, start.clone(), false, &mut run)
    else {
        return Ok(start);
    };
    newton.may_project = false;
    for _ in 0..steps {
        if newton.step(&mut run)? != Outcome::Continue {
            break;
        }
    }
    Ok(Some(newton.into_point(&mut run)).filter(|point| is_finite(point)).unwrap_or(start))
}
