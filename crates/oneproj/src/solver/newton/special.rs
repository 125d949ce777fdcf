//! Which problems go to the method of multipliers, to [coordinate descent](super::coordinate) or to their [dual](super::dual), and the way back.

use super::dual::Dual;
use super::model::Model;
use super::plan::Tier;
use super::refresh::Refresh;
use super::state::{Landmark, Newton};
use super::working_set::WorkingSet;
use crate::context::{Context, Stopped};
use crate::run::Run;
use crate::subproblem::Projector;
use crate::subproblem::coordinate::Separable;

/// More columns than this that nearly depend on others are a dictionary, such as decays at many rates, and no accident.
const DICTIONARY: usize = 16;

/// What a run by coordinate descent leaves to the next on a path: the model of a Hessian that the objective still holds,
/// the diagonal of the first one, and the size of its sample.
#[derive(Default)]
pub struct Warm(Option<(WorkingSet, Model, Vec<f64>, Option<usize>)>);

impl Newton<'_> {
    fn separable(&mut self) -> Option<Separable> {
        let (most, projector) = (self.plan.most_general_rows()?, self.region.projector()?);
        Separable::of(&projector.constraints, self.start.0.len(), most)
    }

    /// Whether it is the bounds or an L1 penalty that keep dependent columns apart. Conditioning would turn those into general rows.
    pub(super) fn may_skip_conditioning(&mut self, context: &Context) -> bool {
        let has_l1 = self.region.projector().is_some_and(|it| !it.constraints.caps.is_empty());
        let is_held =
            |separable: Separable| separable.terms.iter().rev().skip(1).all(|term| !term.is_smooth());
        self.region.projector().is_some_and(|it| it.constraints.len() + 1 >= self.start.0.len())
            && self.plan.most_general_rows().is_some()
            && self.objective.dependent(context) > if has_l1 { 0 } else { DICTIONARY }
            && self.separable().is_some_and(is_held)
    }

    /// Picks the solver that suits the structure of the constraints and the loss, if one does.
    pub(super) fn specialise(&mut self, batch: Option<usize>, is_path: bool) {
        let Some(Projector { constraints, conflict: None, .. }) = self.region.projector() else { return };
        if let Some(blocks) = self.objective.dense_blocks() {
            return self.plan.heed_blocks(blocks);
        }
        if constraints.caps.is_empty() && self.objective.has_terms() && self.plan.heed_terms(batch) {
            return;
        }
        if self.plan.suits_dual(1.0)
            && let Some(kinks) = self.objective.kinks()
            && self.plan.suits_dual(kinks.condition())
        {
            self.dual = Some(Dual::new(kinks, constraints, &self.certifier.moduli));
            return self.plan.specialise(Tier::Dual, batch, is_path);
        }
        let has_l1 = !constraints.caps.is_empty();
        let Some(separable) = self.separable() else { return };
        let bounded = separable.terms.iter().filter(|term| !term.is_smooth()).count();
        if has_l1 || self.is_unconditioned || self.plan.suits_coordinates(bounded) {
            self.origin
                .iter_mut()
                .zip(&separable.terms)
                .for_each(|(value, term)| *value = term.clamp(*value));
            self.working = Some(WorkingSet::new(separable));
            self.plan.specialise(Tier::Coordinate, batch, is_path);
        }
    }

    fn leave_special(&mut self) {
        (self.working, self.dual, self.failed_proofs, self.certifier.is_local) = (None, None, 0, false);
        self.model.blocks = None;
        self.plan.generalise();
    }

    /// Begins anew by the means that suit any polytope.
    pub(super) fn generalise(&mut self, run: &mut Run) -> Result<(), Stopped> {
        self.leave_special();
        self.region.projector().into_iter().for_each(Projector::reset);
        if std::mem::take(&mut self.is_unconditioned) {
            self.restore(run);
            self.condition(run)?;
        }
        self.return_to_origin(run)
    }

    /// Goes on by those means if the sweeps are slow and no factor of their face is in sight. Momentum or a sparse factor does better then.
    pub(super) fn leave_slow_sweeps(&mut self) {
        if !self.is_unconditioned && self.working.as_ref().is_some_and(|working| working.is_slow) {
            self.leave_special();
            (self.refresh, self.landmark) = (Refresh::new(), Landmark::NONE);
        }
    }

    /// What the next run on a path can use.
    pub fn leave(self) -> Warm {
        let is_fit = !self.units.is_empty() && !self.plan.profile.is_kinked && self.refresh.damping == 0.0;
        Warm(self.working.filter(|_| is_fit).map(|working| (working, self.model, self.units, self.plan.rows)))
    }

    pub fn resume(&mut self, Warm(warm): Warm, run: &mut Run) {
        if let Some((earlier, model, units, rows)) = warm.filter(|_| self.basis.is_none())
            && let Some(own) = &mut self.working
        {
            let fresh = std::mem::replace(own, earlier);
            (own.separable, own.last_fall) = (fresh.separable, None);
            (self.model, self.units, self.plan.rows) = (model, units, rows);
            (self.refresh.is_stale, self.estimate) = (false, Some(self.estimate_at(None, run)));
        }
    }
}
