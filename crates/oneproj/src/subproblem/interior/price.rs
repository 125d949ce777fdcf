//! What an interior point costs, in multiplications of a loop over a sparse row.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::ordering::Ordering;
use crate::cost::{BLOCKED, INTERIOR_ITERATIONS, MOST_NEIGHBOURS, PER_ENTRY, PER_PIVOT, PER_SPARSE_PRODUCT};
use crate::linalg::{Augmented, Hessian};
use crate::subproblem::constraints::Constraints;

/// The cost of a projection in the norm of a `Sparse` or `Root` Hessian. It is infinite where a factor is hopeless.
pub fn cost(constraints: &Constraints, hessian: &Hessian) -> f64 {
    let dim = hessian.dim();
    let hessian = hessian.augmented(&vec![1.0; dim], 0.0, MOST_NEIGHBOURS * dim);
    hessian.map_or(f64::INFINITY, |hessian| cost_of(constraints, &hessian))
}

/// [`cost`], for a diagonal Hessian.
pub fn diagonal_cost(constraints: &Constraints, dim: usize) -> f64 {
    cost_of(constraints, &Augmented::scalar(dim, 1.0))
}

/// Unless there is a band, the cost follows from the fill under the order of least degree.
fn cost_of(constraints: &Constraints, hessian: &Augmented) -> f64 {
    if let Some(Ordering { places, width }) = Ordering::within(constraints, hessian) {
        return INTERIOR_ITERATIONS * PER_ENTRY * (width * (constraints.len() + places.len())) as f64;
    }
    let (mut starts, mut indices) = (vec![0], Vec::new());
    for matrix in [&hessian.upper, &constraints.rows, &hessian.rows] {
        // A bound only adds to the diagonal.
        let is_own = std::ptr::eq(matrix, &hessian.upper);
        for row in (0..matrix.rows()).filter(|&row| is_own || matrix.row(row).values.len() > 1) {
            indices.extend(matrix.row(row).nonzeros().map(|entry| entry.0 as u32));
            let Ok(end) = u32::try_from(indices.len()) else { return f64::INFINITY };
            starts.push(end);
        }
    }
    let side = starts.len() - 1;
    let pattern = SymbolicSparseColMatRef::new_checked(side, side, &starts, None, &indices);
    let mut scratch = MemBuffer::new(amd::order_scratch::<u32>(side, indices.len()));
    let fill = amd::order(
        &mut vec![0; side],
        &mut vec![0; side],
        pattern,
        Default::default(),
        MemStack::new(&mut scratch),
    );
    fill.map_or(f64::INFINITY, |fill| {
        INTERIOR_ITERATIONS
            * (PER_SPARSE_PRODUCT * fill.n_mult_subs_ldl + PER_ENTRY * (fill.n_div + side as f64))
    })
}

/// The pivots of an active set that cost as much as a path by dense factors.
pub fn pivots_for_a_crash_start(constraints: &Constraints, dim: usize) -> usize {
    let products =
        (constraints.rows.stored() as f64 / dim as f64).powi(2) / (2 * constraints.len().max(1)) as f64;
    (INTERIOR_ITERATIONS * (products + PER_ENTRY / 2.0 + BLOCKED * dim as f64 / 6.0) / PER_PIVOT) as usize
}
