//! A learned metric as a person can look at it.

use faer::{Mat, MatRef};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::linalg::Matrix;
use crate::linalg::blocks::{image, product, to_map};
use crate::linalg::eigen::Eigen;

/// Decomposes `matrix * matrix'`.
fn of_square(matrix: MatRef<f64>, Context { threads, .. }: &Context) -> Option<Eigen<f64>> {
    Eigen::new(product(matrix, matrix.transpose(), threads).as_ref(), threads)
}

/// The eigenvalues of `components' components`, one for each row of `components`, the largest first.
pub fn spectrum(components: &Matrix, context: &Context) -> Result<Vec<f64>> {
    let eigen = of_square(to_map(components).as_ref(), context)
        .ok_or_else(|| Error::Invalid("the components are too large to square".into()))?;
    Ok(eigen.values.iter().rev().map(|value| value.max(0.0)).collect())
}

/// The chosen `rows` under `components`, on their two principal axes, and the share of their variance
/// along those. `None` if they overflow.
pub fn plane(
    components: &Matrix,
    features: &Matrix,
    rows: &[usize],
    context: &Context,
) -> Option<(Vec<[f32; 2]>, f64)> {
    let images = image(&to_map(components), features, rows, &context.threads);
    let means: Vec<f64> = images.row_iter().map(|row| row.sum() / rows.len() as f64).collect();
    let centred = Mat::from_fn(means.len(), rows.len(), |axis, row| images[(axis, row)] - means[axis]);

    // The scatter and the Gram matrix share their eigenvalues, so the smaller serves.
    let is_narrow = means.len() <= rows.len();
    let Eigen { values, vectors } =
        of_square(if is_narrow { centred.as_ref() } else { centred.transpose() }, context)?;
    let coordinate = |row: usize, rank: usize| match values.len().checked_sub(rank) {
        Some(axis) if is_narrow => {
            vectors.col(axis).iter().zip(centred.col(row).iter()).map(|(a, b)| a * b).sum()
        }
        Some(axis) => vectors[(row, axis)] * values[axis].max(0.0).sqrt(),
        None => 0.0,
    };
    let points: Vec<_> = (0..rows.len()).map(|row| [1, 2].map(|rank| coordinate(row, rank) as f32)).collect();
    let (shown, total) = (values.iter().rev().take(2).sum::<f64>(), values.iter().sum::<f64>());
    let share = if total > shown { shown / total } else { 1.0 };
    points.as_flattened().iter().all(|value| value.is_finite()).then_some((points, share))
}
