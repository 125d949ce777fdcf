//! The repair: the cone's own, with a memory of how hard the held entries pushed back.
//!
//! To lift negative eigenvalues and then reset the held entries undoes part of the lift, and descent then
//! settles beside the optimum. So the last multipliers `Y` of those entries are added before the cone is
//! asked. Whatever PSD `N` it adds, every feasible `F` has `<N, F - floor I> >= 0`. The repair is the
//! projection onto that half-space, among the matrices with the held entries, and so is safe for any `Y`.
//! With the right `Y` and the whole of `N`, it is the projection onto the set.

use super::Correlation;
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, dot, scale};
use crate::set::Set;
use crate::set::psd::symmetrise;

#[derive(Default)]
pub struct Repairs {
    /// `Y`, in the order of [`Correlation::held`].
    multipliers: Vec<f64>,
    /// `N`.
    lift: Vec<f64>,
}

impl Correlation {
    pub(super) fn repair_with_memory(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        let Repairs { mut multipliers, mut lift } = std::mem::take(&mut self.repairs);
        symmetrise(point, self.side);
        self.hold(point);
        multipliers.resize(self.side + 2 * self.fixed.len(), 0.0);
        lift.clear();
        lift.extend_from_slice(point);
        self.held().zip(&multipliers).for_each(|((at, _), push)| lift[at] += push);
        self.cone.repair(&mut lift, context)?;
        add_scaled(&mut lift, -1.0, point);
        self.held().zip(&multipliers).for_each(|((at, _), push)| lift[at] -= push);

        let depth = self.floor * lift.iter().step_by(self.side + 1).sum::<f64>() - dot(&lift, point);
        for ((at, _), push) in self.held().zip(&mut multipliers) {
            *push = -std::mem::take(&mut lift[at]);
        }
        let length = depth / dot(&lift, &lift);
        if length > 0.0 {
            // Stopping short of the half-space is safe, and keeps rounding from growing.
            add_scaled(point, length.min(1.0), &lift);
            scale(&mut multipliers, length.min(1.0));
        } else {
            multipliers.clear();
        }
        self.repairs = Repairs { multipliers, lift };
        Ok(())
    }
}
