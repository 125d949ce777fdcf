use faer::{Mat, Par};

use super::{Eigen, Lanczos, Real};
use crate::context::Context;
use crate::linalg::vector::dot;

/// `scale * G G'`, for a `G` of this rank in which only a `share` of the rows is not zero.
fn gram<T: Real>(side: usize, rank: usize, share: f64, scale: f64, seed: u64) -> Mat<T> {
    let mut random = Context::new(seed, 1).unwrap();
    let is_kept: Vec<_> = (0..side).map(|_| random.uniform() < share).collect();
    let root = Mat::from_fn(side, rank, |row, _| if is_kept[row] { random.normal() } else { 0.0 });
    let product = &root * root.transpose();
    Mat::from_fn(side, side, |row, col| T::of(scale * product[(row, col)]))
}

/// The whole of `|U diag(values) U' - A| / |A|`, where the guard only samples it.
fn error<T: Real>(eigen: &Eigen<T>, matrix: &Mat<T>) -> f64 {
    let widen = |of: &Mat<T>| Mat::<f64>::from_fn(of.nrows(), of.ncols(), |row, col| of[(row, col)].into());
    let (vectors, matrix) = (widen(&eigen.vectors), widen(matrix));
    let scaled =
        Mat::from_fn(vectors.nrows(), vectors.ncols(), |row, col| vectors[(row, col)] * eigen.values[col]);
    (&scaled * vectors.transpose() - &matrix).norm_l2() / matrix.norm_l2()
}

/// Checks the guard on each case, and returns how many of them the bare routine gets wrong.
fn faults<T: Real>(cases: impl Iterator<Item = Mat<T>>) -> usize {
    let is_right = |eigen: Option<Eigen<T>>, matrix| {
        eigen.is_some_and(|eigen| error(&eigen, matrix) < 1e3 * T::ROUNDING)
    };
    let cases: Vec<_> = cases.collect();
    for threads in [1, 2] {
        let threads = Context::new(0, threads).unwrap().threads;
        assert!(cases.iter().all(|matrix| is_right(Eigen::new(matrix.as_ref(), &threads), matrix)));
    }
    cases.iter().filter(|matrix| !is_right(Eigen::bare(matrix.as_ref(), false, Par::Seq), matrix)).count()
}

#[test]
fn low_rank_matrices_with_zero_rows_are_decomposed() {
    let shapes = || [(1, 0.3), (5, 0.3), (20, 0.3), (1, 0.05), (5, 0.05)].into_iter();
    let single = faults(shapes().map(|(rank, share)| gram::<f32>(384, rank, share, 1.0, 1)));
    let double = faults(shapes().map(|(rank, share)| gram::<f64>(384, rank, share, 1.0, 1)));
    assert!(single + double > 0, "faer no longer has this fault, so the shift can go");
}

#[test]
fn matrices_far_from_unit_norm_are_decomposed() {
    let single = faults([1e-9, 1e9].into_iter().map(|scale| gram::<f32>(200, 200, 1.0, scale, 2)));
    let double = faults([1e-200, 1e-15, 1e200].into_iter().map(|scale| gram::<f64>(200, 200, 1.0, scale, 2)));
    assert!(single + double > 0, "faer no longer has this fault, so the scaling can go");
}

#[test]
fn a_poor_answer_is_caught_and_replaced() {
    let matrix = gram::<f32>(200, 200, 1.0, 1e-9, 2);
    assert!(!Eigen::bare(matrix.as_ref(), false, Par::Seq).unwrap().explains(matrix.as_ref()));
    assert!(error(&Eigen::checked(matrix.as_ref(), Par::Seq).unwrap(), &matrix) < 1e-4);
}

#[test]
fn a_matrix_that_is_not_finite_has_no_decomposition() {
    let threads = Context::new(0, 1).unwrap().threads;
    for bad in [f64::NAN, f64::INFINITY] {
        assert!(Eigen::new(faer::mat![[1.0, bad], [bad, 1.0]].as_ref(), &threads).is_none());
    }
}

#[test]
fn lanczos_agrees_with_the_decomposition() {
    let mut context = Context::new(0, 1).unwrap();
    for (side, rank, scale) in
        [(1, 1, 1.0), (3, 0, 1.0), (7, 7, -1e-100), (60, 2, 1e100), (60, 2, -1.0), (90, 90, -1.0)]
    {
        let matrix = gram::<f64>(side, rank, 1.0, scale, 5);
        let eigen = Eigen::new(matrix.as_ref(), &context.threads).unwrap();
        let multiply = |vector: &[f64], product: &mut [f64]| {
            (0..side).for_each(|at| product[at] = dot(matrix.col_as_slice(at), vector));
        };
        let lowest = Lanczos::default().lowest(side, multiply, &mut context);
        assert!(
            (lowest - eigen.values[0]).abs() <= 1e-11 * eigen.spectral_norm(),
            "{side}, {rank}: {lowest}"
        );
    }
}

#[test]
fn a_warm_start_saves_products_and_is_left_when_it_is_no_longer_lowest() {
    let (mut context, mut lanczos) = (Context::new(0, 1).unwrap(), Lanczos::default());
    let mut diagonal: Vec<_> = (0..300).map(|at| f64::from(at) / 300.0).collect();
    let mut lowest = |diagonal: &[f64]| {
        let products = std::cell::Cell::new(0);
        let multiply = |vector: &[f64], product: &mut [f64]| {
            products.set(products.get() + 1);
            (0..300).for_each(|at| product[at] = diagonal[at] * vector[at]);
        };
        (lanczos.lowest(300, multiply, &mut context), products.get())
    };
    diagonal[7] = -0.05;
    let (cold, warm) = (lowest(&diagonal), lowest(&diagonal));
    assert!((cold.0 + 0.05).abs() < 1e-10 && (warm.0 + 0.05).abs() < 1e-10);
    assert!(warm.1 < cold.1, "{warm:?}, {cold:?}");
    diagonal[200] = -0.06;
    assert!((lowest(&diagonal).0 + 0.06).abs() < 1e-10);
}
