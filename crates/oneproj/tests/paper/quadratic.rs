//! The quadratic objective, dense and sparse.

use oneproj::{Matrix, Method, Polytope, Psd, Quadratic, Settings, Status, solve};

use crate::record::assert_close;

const INFINITY: f64 = f64::INFINITY;

/// A QP over `x >= 0` with a tridiagonal `P`. Every third coordinate is held at zero, by a multiplier of one.
#[test]
fn a_planted_optimum_is_found() {
    for (dim, is_dense) in [(9, true), (9, false), (3000, false)] {
        let couplings = (1..dim).flat_map(|at| [(at - 1, at, -1.0), (at, at - 1, -1.0)]);
        let sparse =
            Matrix::from_triplets(dim, dim, couplings.chain((0..dim).map(|at| (at, at, 2.5))).collect())
                .unwrap();
        let optimum: Vec<_> = (0..dim).map(|at| (at % 3) as f64).collect();
        let linear: Vec<_> =
            (0..dim).map(|at| f64::from(at % 3 == 0) - sparse.row(at).dot(&optimum)).collect();
        let best = 7.0 + (0..dim).map(|at| linear[at] * optimum[at] / 2.0).sum::<f64>();
        let hessian = if is_dense { sparse.compact() } else { sparse };
        assert_eq!(hessian.is_sparse(), !is_dense);

        for method in [Method::Block, Method::Projected] {
            let mut objective =
                Quadratic::new(hessian.view(), linear.clone()).unwrap().with_constant(7.0).unwrap();
            let identity =
                Matrix::from_triplets(dim, dim, (0..dim).map(|at| (at, at, 1.0)).collect()).unwrap();
            let mut set = Polytope::new(identity, vec![0.0; dim], vec![INFINITY; dim]).unwrap();
            let mut settings = Settings::default();
            settings.method = method;
            let solution = solve(&mut objective, &mut set, &settings, &mut ()).unwrap();
            assert_eq!(solution.report.status, Status::Converged);
            assert!((solution.report.objective.unwrap() / best - 1.0).abs() < 1e-6);
            assert!(solution.report.lower_bound.unwrap() <= best + 1e-12 * best.abs());
            assert_close(&solution.multipliers[..3], &[-1.0, 0.0, 0.0], 1e-2);
        }
    }
}

#[test]
fn the_nearest_psd_matrix_is_a_quadratic_on_the_cone() {
    let identity = Matrix::from_triplets(4, 4, (0..4).map(|at| (at, at, 1.0)).collect()).unwrap();
    let mut objective = Quadratic::new(identity, vec![-1.0, -2.0, -2.0, -1.0]).unwrap();
    let solution = solve(&mut objective, &mut Psd::new(2).unwrap(), &Settings::default(), &mut ()).unwrap();
    assert_eq!(solution.report.status, Status::Converged);
    assert_close(&solution.point, &[1.5; 4], 1e-6);
}

#[test]
fn a_slope_without_curvature_is_unbounded_unless_the_set_ends_it() {
    let cases = [
        (Method::Projected, -INFINITY, Status::Unbounded),
        (Method::Projected, -3.0, Status::Converged),
        (Method::Block, -INFINITY, Status::Unbounded),
        (Method::Block, -3.0, Status::Converged),
    ];
    for (method, floor, status) in cases {
        let hessian = Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 0.0]).unwrap();
        let mut set =
            Polytope::new(Matrix::dense(1, 2, vec![0.0, 1.0]).unwrap(), vec![floor], vec![1.0]).unwrap();
        let mut settings = Settings::default();
        settings.method = method;
        let solution =
            solve(&mut Quadratic::new(hessian, vec![-1.0, 1.0]).unwrap(), &mut set, &settings, &mut ())
                .unwrap();
        assert_eq!(solution.report.status, status, "{method}: {solution:?}");
    }
}

#[test]
fn projected_finds_a_ray_among_stiff_directions() {
    let found = (0..40).map(|seed| {
        let (random, dim) = (&mut oneproj::Context::new(seed, 1).unwrap(), 2 + seed as usize % 5);
        let bends = (0..dim - 1).map(|at| (at, at, 10f64.powf(-2.0 * random.uniform()))).collect();
        let costs =
            (0..dim).map(|at| if at + 1 < dim { random.normal() } else { 0.1 + random.uniform() }).collect();
        let mut objective = Quadratic::new(Matrix::from_triplets(dim, dim, bends).unwrap(), costs).unwrap();
        let mut set =
            Polytope::new(Matrix::dense(1, dim, vec![1.0; dim]).unwrap(), vec![-INFINITY], vec![1.0])
                .unwrap();
        let mut settings = Settings::default();
        settings.method = Method::Projected;
        solve(&mut objective, &mut set, &settings, &mut ()).unwrap().report.status
    });
    assert_eq!(found.collect::<Vec<_>>(), [Status::Unbounded; 40]);
}

#[test]
fn a_matrix_that_is_no_hessian_of_a_convex_function_is_refused() {
    let cases = [
        (vec![1.0, 0.5, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], "must be symmetric"),
        (vec![1.0, 0.0, 0.0, 0.0, -1e-9, 0.0, 0.0, 0.0, 1.0], "entry (1, 1)"),
        (vec![1.0, -0.6, -0.6, -0.6, 1.0, -0.6, -0.6, -0.6, 1.0], "not convex"),
        (vec![1.0; 6], "must be 3 x 3, not 2 x 3"),
    ];
    for (values, cause) in cases {
        let error =
            Quadratic::new(Matrix::dense(values.len() / 3, 3, values).unwrap(), vec![0.0; 3]).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
