//! The feasible region, as Newton's method sees it: where its subproblems are solved, and their multipliers kept.

use super::model::Model;
use super::plan::Size;
use crate::context::{Context, Stopped};
use crate::linalg::vector::{add_scaled, difference, dot};
use crate::linalg::{Basis, Preconditioner};
use crate::run::{Run, timed};
use crate::set::Set;
use crate::subproblem::conic::{self, End, Goal, Optimum, Program};
use crate::subproblem::rounding::make_feasible;
use crate::subproblem::{Constraints, Projection, Projector, Support, interior};

/// The share of the tolerance that an iterative subproblem aims for. Two more digits cost it about one more iteration.
const ACCURACY: f64 = 1e-2;

pub enum Region<'a> {
    /// The projector's constraints are the original ones in the run's basis.
    Polytope {
        original: &'a Constraints<'a>,
        projector: Projector<'a>,
    },
    Cones {
        set: &'a mut dyn Set,
        program: Program,
        last: Option<Optimum>,
    },
}

/// How an exact subproblem ended.
pub enum Solved {
    As(Projection),
    /// The model falls for ever.
    Unbounded,
}

impl<'a> Region<'a> {
    pub fn polytope(original: &'a Constraints<'a>) -> Self {
        Self::Polytope { original, projector: Projector::new(original.view()) }
    }

    pub fn projector(&mut self) -> Option<&mut Projector<'a>> {
        match self {
            Self::Polytope { projector, .. } => Some(projector),
            Self::Cones { .. } => None,
        }
    }

    /// Leaves the multipliers of the rows that the set itself has.
    pub fn drop_soft_rows(&self, multipliers: &mut Vec<f64>) {
        if let Self::Polytope { original, .. } = self {
            multipliers.truncate(original.soft().start);
        }
    }

    pub fn size(&mut self, dim: usize) -> Option<Size> {
        let constraints = &self.projector()?.constraints;
        let is_chains = interior::width(constraints, None, dim).is_some();
        Some(Size { constraints: constraints.len(), entries: constraints.rows.stored() as f64, is_chains })
    }

    /// Writes the end of the exact step from `point` along `gradient`, and counts it as a projection.
    /// `scale(change)` is what `tol` is relative to at a point where the model has changed so much.
    pub fn project(
        &mut self,
        model: &Model,
        point: &mut [f64],
        gradient: &[f64],
        tol: f64,
        scale: &dyn Fn(f64) -> f64,
        run: &mut Run,
    ) -> Result<Solved, Stopped> {
        run.projections += 1;
        timed(&mut run.phases.projection, || match self {
            Self::Polytope { projector, .. } if let Some(blocks) = &model.blocks => {
                let (matrices, goal) =
                    ((blocks, &model.hessian, &model.preconditioner), ACCURACY * tol * scale(0.0));
                projector.project_by_blocks(matrices, point, gradient, goal, &run.context).map(Solved::As)
            }
            Self::Polytope { projector, .. } => {
                projector.project(&model.preconditioner, point, gradient, &run.context).map(Solved::As)
            }
            Self::Cones { program, last, .. } => {
                let model =
                    conic::Model { origin: point, gradient, hessian: Some(&model.hessian), ridge: 0.0 };
                let goal =
                    Goal { share: ACCURACY * tol, scale: &|_, change| scale(change), is_centred: false };
                Ok(match program.minimise(&model, &goal, &mut run.context) {
                    End::Feasible(found) => {
                        point.copy_from_slice(&last.insert(found).point);
                        Solved::As(Projection::Exact)
                    }
                    End::Empty(conflict) => Solved::As(Projection::Empty { conflict }),
                    End::Unbounded => Solved::Unbounded,
                    End::Lost => Solved::As(Projection::Inexact),
                    End::Stopped => return Err(Stopped),
                })
            }
        })
    }

    /// The gradient of the Lagrangian under the last multipliers, at a `point` where the objective has this `gradient`.
    pub fn residual(
        &mut self,
        preconditioner: &Preconditioner,
        point: &[f64],
        gradient: &[f64],
    ) -> (Vec<f64>, Support) {
        match self {
            Self::Polytope { projector, .. } => {
                let mut residual = vec![0.0; point.len()];
                let support = projector.support(preconditioner, point, &mut residual);
                add_scaled(&mut residual, 1.0, gradient);
                (residual, support)
            }
            // Equalities have whatever multipliers suit best.
            Self::Cones { program, last: None, .. } => (program.tangent(gradient), Support::default()),
            Self::Cones { program, last: Some(found), .. } => {
                let slack = found.slack + dot(&found.normal, &difference(point, &found.point));
                (
                    program.tangent(&difference(gradient, &found.normal)),
                    Support { slack, complementarity: slack.abs() },
                )
            }
        }
    }

    /// A direction near this one along which the region runs on for ever, if one is easily found.
    pub fn recession(&self, mut direction: Vec<f64>, scales: &[f64], context: &Context) -> Option<Vec<f64>> {
        let recedes = match self {
            Self::Polytope { projector, .. } => {
                let cone = projector.constraints.recession_cone();
                make_feasible(&cone, &vec![0.0; cone.len()], scales, 0.0, &mut direction)
            }
            Self::Cones { program, .. } => program.recedes(&direction, &context.threads),
        };
        recedes.then_some(direction)
    }

    /// Moves `point`, which is in the original coordinates, to the nearest feasible one. A repair may suffice.
    pub fn project_plainly(&mut self, point: &mut [f64], run: &mut Run) -> Result<Projection, Stopped> {
        let original = match self {
            Self::Polytope { original, .. } if original.admit(point) => return Ok(Projection::Exact),
            Self::Polytope { original, .. } => original,
            Self::Cones { program, .. } => {
                let given = point.to_vec();
                let outcome =
                    timed(&mut run.phases.projection, || program.project(point, &mut run.context).0);
                run.projections += u64::from(given != point);
                return Ok(outcome);
            }
        };
        let (mut projector, given) = (Projector::new(original.hard()), point.to_vec());
        let (ones, zeros) = (vec![1.0; point.len()], vec![0.0; point.len()]);
        let identity = Preconditioner::diagonal(&ones);
        let repair =
            timed(&mut run.phases.repair, || projector.repair(&identity, point, &zeros, 8, &run.context))?;
        if repair.is_exact
            && make_feasible(original, projector.multipliers(), &ones, original.scale(&given), point)
        {
            run.exact_repairs += 1;
            return Ok(Projection::Exact);
        }
        run.projections += 1;
        point.copy_from_slice(&given);
        timed(&mut run.phases.projection, || projector.project(&identity, point, &zeros, &run.context))
    }

    /// A feasible `point` of `basis`, in the original coordinates. `None` if it cannot be made feasible there.
    pub fn restore(
        &self,
        basis: &Basis,
        point: &[f64],
        multipliers: &[f64],
        scales: &[f64],
        run: &mut Run,
    ) -> Option<Vec<f64>> {
        let Self::Polytope { original, .. } = self else { return None };
        let (mut restored, scales) = (basis.to_original(point), basis.original_scales(scales));
        if make_feasible(original, multipliers, &scales, 0.0, &mut restored) {
            return Some(restored);
        }
        let mut projector = Projector::new(original.hard());
        let preconditioner =
            Preconditioner::diagonal(&scales.iter().map(|scale| scale * scale).collect::<Vec<_>>());
        (projector.is_extended, restored) = (true, basis.to_original(point));
        run.projections += 1;
        let outcome =
            projector.project(&preconditioner, &mut restored, &vec![0.0; point.len()], &run.context);
        matches!(outcome, Ok(Projection::Exact)).then_some(restored)
    }

    /// How far `point`, in the original coordinates, is from feasible.
    pub fn violation(&mut self, point: &[f64], context: &mut Context) -> crate::Result<f64> {
        match self {
            Self::Polytope { original, .. } => Ok(original.violation(point)),
            Self::Cones { set, .. } => set.violation(point, context),
        }
    }
}
