//! The projection count, as the set itself sees it.

use crate::linalg::Preconditioner;
use crate::set::{Preconditioned, Repair, Size, Support};
use crate::{Context, Cut, Linear, Loss, Matrix, Polytope, Projection, Result, Set, Settings, Status, solve};

struct Counting {
    inner: Polytope<'static>,
    projections: u64,
    repairs: u64,
}

impl Set for Counting {
    fn dim(&self) -> usize {
        self.inner.dim()
    }
    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.inner.oracle(point, context)
    }
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.projections += 1;
        self.inner.project(point, context)
    }
    fn geometry(&mut self) -> crate::Geometry<'_> {
        crate::Geometry::Rows(self)
    }
}

impl Preconditioned for Counting {
    fn cones(&self) -> crate::subproblem::conic::Cones {
        self.inner.cones()
    }
    fn project_step(&mut self, point: &mut [f64], gradient: &[f64], context: &Context) -> Projection {
        self.projections += 1;
        self.inner.project_step(point, gradient, context)
    }
    fn repair_step(
        &mut self,
        point: &mut [f64],
        gradient: &[f64],
        effort: usize,
        context: &Context,
    ) -> Repair {
        self.repairs += 1;
        self.inner.repair_step(point, gradient, effort, context)
    }
    fn reset(&mut self) {
        self.inner.reset();
    }
    fn size(&self) -> Size {
        self.inner.size()
    }
    fn sparse_projection_cost(&self, hessian: &crate::linalg::Hessian) -> f64 {
        self.inner.sparse_projection_cost(hessian)
    }
    fn even_out(&mut self, diagonal: &mut [f64]) {
        self.inner.even_out(diagonal);
    }
    fn set_metric(&mut self, metric: Preconditioner) {
        self.inner.set_metric(metric);
    }
    fn metric(&self) -> &Preconditioner {
        self.inner.metric()
    }
    fn multipliers(&mut self) -> &[f64] {
        self.inner.multipliers()
    }
    fn support(&mut self, point: &[f64], normal: &mut [f64]) -> Support {
        self.inner.support(point, normal)
    }
    fn recedes(&self, direction: &[f64]) -> bool {
        self.inner.recedes(direction)
    }
    fn estimate_multipliers(&mut self, point: &[f64], gradient: &[f64]) -> Vec<f64> {
        self.inner.estimate_multipliers(point, gradient)
    }
}

#[test]
fn the_set_sees_one_projection_in_the_dense_metric_and_in_the_diagonal_one() -> Result<()> {
    for dim in [20, 3000] {
        let mut random = Context::new(1, 1)?;
        let features =
            Matrix::from_triplets(20 * dim, dim, (0..20 * dim).map(|row| (row, row % dim, 1.0)).collect())?;
        let labels: Vec<f64> =
            (0..20 * dim).map(|row| ((row % 10) as f64 / 5.0 - 1.0 + random.normal()).signum()).collect();
        // Chains of ten.
        let links: Vec<usize> = (0..dim).filter(|col| col % 10 > 0).collect();
        let entries =
            links.iter().enumerate().flat_map(|(row, &col)| [(row, col - 1, 1.0), (row, col, -1.0)]);
        let rows = Matrix::from_triplets(links.len(), dim, entries.collect())?;
        let inner = Polytope::new(rows, vec![f64::NEG_INFINITY; links.len()], vec![0.0; links.len()])?;
        let mut set = Counting { inner, projections: 0, repairs: 0 };
        let mut objective = Linear::new(features, &labels, Loss::Logistic)?.with_l2(1e-6)?;
        let report = solve(&mut objective, &mut set, &Settings::default(), &mut ())?.report;
        assert_eq!((report.status, report.projections, set.projections), (Status::Converged, 1, 1));
        assert!(set.repairs > 1 && set.repairs == report.steps);
    }
    Ok(())
}
