use std::sync::Arc;

use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;

use super::{Inverse, Partition, Side, Split, Variances};
use crate::context::Context;
use crate::linalg::blocks::{column_products, mirror};
use crate::linalg::{Hessian, Matrix, Positions};

/// Two columns that go together, a lattice over both with so many `knots` a side, a category, and an intercept.
struct Model {
    rows: Matrix<'static>,
    penalty: Matrix<'static>,
    terms: Vec<(Vec<usize>, Vec<Side>)>,
}

impl Model {
    fn new(knots: usize, ties_terms: bool) -> Self {
        let (mut random, count, levels) = (Context::new(0, 1).unwrap(), 4000, 7);
        let common: Vec<f64> = (0..count).map(|_| random.uniform()).collect();
        let mut curve = || {
            let places = common.iter().map(|common| (common + random.uniform()) / 2.0 * (knots - 1) as f64);
            Positions::new(knots, knots, places.map(|place| (place as usize, place.fract()))).unwrap()
        };
        let category = Positions::new(levels, 0, (0..count).map(|row| (row % levels, 0.0))).unwrap();
        let (axes, ordered) = (vec![curve(), curve(), category], Side { nodes: knots, ordered: knots });
        let sides = [ordered, ordered, Side { nodes: levels, ordered: 0 }];
        let (mut tables, mut terms, mut dim) = (Vec::new(), Vec::new(), 0);
        let mut springs: Vec<Vec<(usize, f64)>> = Vec::new();
        for own in [vec![0], vec![1], vec![2], vec![0, 1]] {
            let own_sides: Vec<Side> = own.iter().map(|&axis| sides[axis]).collect();
            let width: usize = own_sides.iter().map(|side| side.nodes).product();
            for at in 0..width {
                springs.push(vec![(dim + at, 0.1)]);
                let strides = [1, knots].into_iter().take(own.len()).filter(|_| own != [2]);
                let inner = strides.filter(|stride| at / stride % knots + 1 < knots);
                springs.extend(inner.map(|stride| vec![(dim + at, 2.0), (dim + at + stride, -2.0)]));
            }
            terms.push(((dim..dim + width).collect(), own_sides));
            tables.push((dim, own));
            dim += width;
        }
        tables.push((dim, Vec::new()));
        springs.extend(ties_terms.then(|| vec![(0, 30.0), (1, -30.0), (dim - 1, 30.0)]));
        let entries =
            springs.iter().enumerate().flat_map(|(row, own)| own.iter().map(move |it| (row, it.0, it.1)));
        let parts = vec![Matrix::from_triplets(springs.len(), dim + 1, entries.collect()).unwrap()];
        let penalty = Hessian::Root { parts, shift: vec![0.0; dim + 1] }.to_sparse(usize::MAX).unwrap();
        Self {
            rows: Matrix::coded(count, dim + 1, axes, &tables).unwrap().compressed(dim + 1),
            penalty,
            terms,
        }
    }

    /// The worst errors of the terms' degrees of freedom, of a step's variance and of a solve, in each form of the Hessian.
    fn errors(&self) -> [f64; 3] {
        let (context, dim) = (&Context::new(0, 1).unwrap(), self.rows.cols());
        let lower = column_products(&self.rows, &context.threads);
        let (mut whole, penalty) = (lower.clone(), Mat::from_fn(dim, dim, |a, b| self.penalty.row(a).at(b)));
        mirror(&mut whole);
        let exact = (&whole + &penalty).llt(faer::Side::Lower).unwrap().inverse();
        let influence = &exact * &whole;

        let terms = self.terms.iter().map(|term| (&term.0[..], &term.1[..]));
        let (partition, mut errors) = (Arc::new(Partition::new(terms, dim)), [0f64; 3]);
        let root = Hessian::Root { parts: vec![self.rows.clone()], shift: vec![0.0; dim] };
        for hessian in [Hessian::Dense(lower), Hessian::Sparse(root.to_sparse(usize::MAX).unwrap()), root] {
            let split = Split::new(&hessian, partition.clone(), context).unwrap();
            let renew = |earlier| Inverse::new(&split, &self.penalty, earlier, context).unwrap();
            let variances = Variances::new(renew(renew(None)).unwrap(), context);
            let found = variances.influences(&self.penalty, context);
            for (columns, _) in &self.terms {
                let sum = |of: &dyn Fn(usize) -> f64| columns.iter().map(|&col| of(col)).sum::<f64>();
                errors[0] =
                    errors[0].max((sum(&|col| found[col]) / sum(&|col| influence[(col, col)]) - 1.0).abs());
            }
            let step = Matrix::from_triplets(1, dim, vec![(0, 3, 1.0), (0, 4, -1.0)]).unwrap();
            let (mut vector, variance) =
                (vec![0.0; dim], exact[(3, 3)] + exact[(4, 4)] - 2.0 * exact[(3, 4)]);
            step.row(0).add_to(1.0, &mut vector);
            errors[1] = errors[1].max((variances.of(step.row(0)) / variance - 1.0).abs());
            errors[2] = errors[2].max((variances.inverse.square(&vector) / variance - 1.0).abs());
        }
        errors
    }
}

#[test]
fn narrow_terms_are_inverted_exactly() {
    for ties_terms in [false, true] {
        let errors = Model::new(8, ties_terms).errors();
        assert!(errors.iter().all(|&error| error < 1e-5), "{errors:?}");
    }
}

#[test]
fn a_wide_lattice_loses_little() {
    for ties_terms in [false, true] {
        let errors = Model::new(22, ties_terms).errors();
        assert!(errors.iter().all(|&error| error < 0.02), "{errors:?}");
    }
}
