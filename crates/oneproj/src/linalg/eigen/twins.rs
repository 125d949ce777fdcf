//! Symmetric matrices in which many variables are interchangeable, as in a correlation by sector or country.
//!
//! Two variables are twins if swapping them changes nothing. A class of `m` twins, with the diagonal
//! entry `d` and the entry `c` between them, has the eigenvalue `d - c` on the `m - 1` contrasts
//! within it. The other eigenvectors are constant on each class, and come from a matrix with one row a class.

use faer::{Mat, MatRef};

use super::Eigen;
use crate::linalg::Threads;

/// With more classes than this share of the variables, the smaller decomposition saves too little.
const MOST_CLASSES: f64 = 0.8;

/// The members of each class.
pub(crate) struct Twins(Vec<Vec<usize>>);

impl Twins {
    /// The classes of a symmetric matrix, if they are few enough to pay.
    pub fn of(matrix: MatRef<f64>) -> Option<Self> {
        let side = matrix.nrows();
        // Twins' columns hold the same numbers in another order, so this tells nearly all others apart.
        let mix = |sum: u64, entry: &f64| sum.wrapping_add((entry + 0.0).to_bits().rotate_left(29));
        let prints: Vec<_> = matrix.col_iter().map(|column| column.iter().fold(0, mix)).collect();
        let are_twins = |a: usize, b: usize| {
            prints[a] == prints[b]
                && matrix[(a, a)] == matrix[(b, b)]
                && (0..side).all(|row| row == a || row == b || matrix[(row, a)] == matrix[(row, b)])
        };
        let mut classes: Vec<Vec<usize>> = Vec::new();
        for variable in 0..side {
            match classes.iter_mut().find(|class| are_twins(class[0], variable)) {
                Some(class) => class.push(variable),
                None => classes.push(vec![variable]),
            }
        }
        (classes.len() as f64 <= MOST_CLASSES * side as f64).then_some(Self(classes))
    }

    /// Decomposes a matrix with these twins, but for rounding on its diagonal. `None` if it is not finite.
    pub fn decompose(&self, matrix: MatRef<f64>, threads: &Threads) -> Option<Eigen<f64>> {
        let (classes, side) = (&self.0, matrix.nrows());
        let size = |class: usize| classes[class].len() as f64;
        let diagonal =
            |class: usize| classes[class].iter().map(|&at| matrix[(at, at)]).sum::<f64>() / size(class);
        let within = |class: usize| classes[class].get(1).map_or(0.0, |&at| matrix[(at, classes[class][0])]);
        let reduced = Mat::from_fn(classes.len(), classes.len(), |a, b| match a == b {
            true => diagonal(a) + (size(a) - 1.0) * within(a),
            false => (size(a) * size(b)).sqrt() * matrix[(classes[a][0], classes[b][0])],
        });
        let reduced = Eigen::new(reduced.as_ref(), threads)?;

        // `(value, class, 0)` stands for that eigenvector of the reduced matrix, and `(value, class, k)`
        // for Helmert's contrast of the class's member `k` with those before it.
        let mut pairs = Vec::with_capacity(side);
        for (class, members) in classes.iter().enumerate() {
            let contrast = diagonal(class) - within(class);
            pairs.push((reduced.values[class], class, 0));
            pairs.extend((1..members.len()).map(|member| (contrast, class, member)));
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut vectors = Mat::zeros(side, side);
        for (col, &(_, class, member)) in pairs.iter().enumerate() {
            let vector = vectors.col_as_slice_mut(col);
            if member == 0 {
                for (other, members) in classes.iter().enumerate() {
                    let entry = reduced.vectors[(other, class)] / size(other).sqrt();
                    members.iter().for_each(|&at| vector[at] = entry);
                }
            } else {
                let entry = (member as f64 * (member + 1) as f64).sqrt().recip();
                classes[class][..member].iter().for_each(|&at| vector[at] = entry);
                vector[classes[class][member]] = -(member as f64) * entry;
            }
        }
        Some(Eigen { values: pairs.iter().map(|pair| pair.0).collect(), vectors })
    }
}
