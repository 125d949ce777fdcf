//! An earlier metric as a start, in coordinates that it knew nothing of.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};

use super::{Frame, transform};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::Matrix;
use crate::linalg::blocks::{from_map, gram, mean_row, write_row};
use crate::linalg::eigen::is_positive_definite;
use crate::linalg::vector::add_scaled;

/// The share of its variance that each coordinate gains, so that dependent ones can be told apart.
const RIDGE: f64 = 1e-9;

impl Frame {
    /// The components in these coordinates that best mimic, by least squares over the frame's own
    /// `features`, the metric with `components` on those. It undoes [`lift`](Self::lift).
    pub fn lower(
        &self,
        components: &Matrix,
        features: &Matrix,
        context: &Context,
    ) -> Result<Matrix<'static>> {
        let (points, threads) = (self.points(), &context.threads);
        ensure!(features.rows() == points.rows(), "the features are not those of the frame");
        let images = transform(components, features, context)?;
        let (side, rank, mean) =
            (points.cols(), images.cols(), [mean_row(points), mean_row(&images)].concat());
        let scatter = gram(side + rank, points.rows(), threads, |row, out: &mut [f64]| {
            write_row(points.row(row), &mut out[..side]);
            write_row(images.row(row), &mut out[side..]);
            add_scaled(out, -1.0, &mean);
        });
        let mut lower = scatter.submatrix(0, 0, side, side).to_owned();
        let least = f64::EPSILON * lower.norm_max();
        (0..side).for_each(|at| lower[(at, at)] += RIDGE * lower[(at, at)].max(least));
        ensure!(
            is_positive_definite(&mut lower, threads),
            "the features are too large or too small to square"
        );
        let mut map = scatter.submatrix(0, side, side, rank).to_owned();
        threads.faer((side * side * rank) as f64, |par| {
            solve_lower_triangular_in_place(lower.as_ref(), map.as_mut(), par);
            solve_upper_triangular_in_place(lower.transpose(), map.as_mut(), par);
        });
        Ok(from_map(map.transpose()))
    }
}
