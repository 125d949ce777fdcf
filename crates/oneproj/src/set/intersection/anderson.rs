//! Anderson's acceleration of `x -> f(x)`: the mix of the last few images whose residuals cancel best.

use crate::linalg::vector::{add_scaled, difference, dot, norm, scale};

/// The steps remembered. Each costs two vectors.
const MEMORY: usize = 12;
/// A change of the residual with less than this share outside the earlier ones tells nothing new.
const DEPENDENT: f64 = 1e-7;

#[derive(Default)]
pub struct Anderson {
    /// The last residual `f(x) - x`, and the last image.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// Orthonormal changes of the residual, and the changes of the image that go with them.
    history: Vec<(Vec<f64>, Vec<f64>)>,
}

impl Anderson {
    /// Replaces `image`, which is `f(from)`, with the next point to try. False if that is the image itself.
    pub fn extrapolate(&mut self, from: &[f64], image: &mut [f64]) -> bool {
        let residual = difference(image, from);
        if self.history.len() == MEMORY {
            self.history.clear();
        }
        if let Some((last_residual, last_image)) = self.last.replace((residual.clone(), image.to_vec())) {
            let (mut turn, mut moved) =
                (difference(&residual, &last_residual), difference(image, &last_image));
            let length = norm(&turn).max(norm(&residual));
            self.cancel(&mut turn, &mut moved);
            let left = norm(&turn);
            if left > DEPENDENT * length {
                [&mut turn, &mut moved].into_iter().for_each(|change| scale(change, left.recip()));
                self.history.push((turn, moved));
            } else {
                self.history.clear();
            }
        }
        self.cancel(&mut { residual }, image);
        !self.history.is_empty()
    }

    /// Takes from `residual` all that the history explains, and moves `image` to match.
    fn cancel(&self, residual: &mut [f64], image: &mut [f64]) {
        for (turn, moved) in &self.history {
            let share = dot(turn, residual);
            add_scaled(residual, -share, turn);
            add_scaled(image, -share, moved);
        }
    }
}
