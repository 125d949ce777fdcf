//! An approximate inverse of the multinomial Hessian, for classes that each have their own score.
//!
//! It leaves out what ties the classes together, and keeps each one's block `sum c_i x_i x_i' + ridge`, with
//! `c = p (1 - p)`. Near the optimum most of that comes from the few rows in and around the class. Those count exactly,
//! by Woodbury's identity. The others count as their share of the Gram matrix of all rows, which one change of
//! coordinates makes diagonal together with the ridge.

use faer::{Mat, MatMut, MatRef};

use super::rows::Rows;
use crate::context::{Context, Stopped};
use crate::linalg::blocks::{gram, map_rows, product, row_products};
use crate::linalg::eigen::Eigen;
use crate::linalg::vector::{add_scaled, scale};
use crate::linalg::{Matrix, Preconditioner, RIDGE};

/// The most dense columns that change coordinates, in all and for each class. It costs about a gradient for each two
/// columns a class.
const MOST_ROTATED: [usize; 2] = [2048, 128];
/// If the rows outnumber those that count exactly by more than this factor, none do.
const MOST_LEFT_OUT: usize = 4;
/// The least share of a class's curvature that counts as that of the other rows.
const LEAST_REST: f64 = 1e-6;

/// The coordinates of the inverse, and the rows in them.
struct Frame {
    /// It takes a gradient there. Without it they are the original ones.
    rotation: Option<Mat<f64>>,
    rotated: Option<Matrix<'static>>,
    /// The diagonals of the Gram matrix and of the ridge.
    squares: Vec<f64>,
    ridges: Vec<f64>,
    /// The rows that count exactly for each class: as many as make all classes' blocks cost about one gradient.
    exact: usize,
}

/// One class's block, `S^-1 (I + A' C A) S^-1`, for the curvatures `C` of its exact rows `A`.
struct Block {
    scales: Vec<f64>,
    rows: Matrix<'static>,
    /// The factor of `C^-1 + A A'`.
    core: Preconditioner,
}

pub struct Inverse {
    frame: Frame,
    blocks: Vec<Block>,
}

impl Inverse {
    /// For `rows` of so many `classes`, under these `ridges`. It has yet to be [fitted](Self::fit).
    pub fn new(rows: &Rows, classes: usize, ridges: Vec<f64>, context: &Context) -> Self {
        let (count, width) = (rows.labels.len(), rows.design.cols());
        let exact =
            Some((2 * count).isqrt().min(count)).filter(|exact| count <= MOST_LEFT_OUT * classes * exact);
        let mut frame = Frame {
            rotation: None,
            rotated: None,
            squares: vec![0.0; width],
            ridges,
            exact: exact.unwrap_or(0),
        };
        for (row, weight) in rows.weights.iter().enumerate() {
            rows.design.row(row).for_each(|col, value| frame.squares[col] += weight * value * value);
        }
        if !rows.design.is_sparse() && width <= MOST_ROTATED[0].min(MOST_ROTATED[1] * classes).min(2 * count)
        {
            frame.rotate(rows, (classes as f64).recip(), context);
        }
        Self { frame, blocks: Vec::new() }
    }

    /// Becomes the inverse at a point where the `rows` have these `probabilities`. False if the numbers broke down.
    pub fn fit(&mut self, rows: &Rows, probabilities: &[f64], context: &Context) -> Result<bool, Stopped> {
        let (frame, classes) = (&self.frame, probabilities.len() / rows.labels.len());
        // At the start no row stands out.
        let exact = if self.blocks.is_empty() { 0 } else { frame.exact };
        self.blocks.clear();
        for class in 0..classes {
            context.check()?;
            let shares = probabilities.iter().skip(class).step_by(classes).zip(&rows.weights);
            let curvatures = shares.map(|(share, weight)| weight * share * (1.0 - share)).collect();
            self.blocks.extend(frame.block(
                frame.rotated.as_ref().unwrap_or(&rows.design),
                curvatures,
                exact,
                context,
            ));
        }
        Ok(self.blocks.len() == classes)
    }

    /// Multiplies `vector` by it.
    pub fn apply(&self, vector: &mut [f64], context: &Context) {
        let (width, classes, threads) = (self.frame.squares.len(), self.blocks.len(), &context.threads);
        let turn = |vector: &mut [f64], rotation: MatRef<f64>| {
            let turned = product(rotation, MatRef::from_column_major_slice(vector, width, classes), threads);
            MatMut::from_column_major_slice_mut(vector, width, classes).copy_from(turned);
        };
        self.frame.rotation.iter().for_each(|rotation| turn(vector, rotation.as_ref()));
        let each = classes.div_ceil(threads.share((classes * self.blocks[0].rows.stored()) as f64));
        threads.for_each(
            self.blocks.chunks(each).zip(vector.chunks_mut(each * width)),
            |(blocks, vector)| {
                blocks.iter().zip(vector.chunks_mut(width)).for_each(|(block, own)| block.solve(own));
            },
        );
        self.frame.rotation.iter().for_each(|rotation| turn(vector, rotation.transpose()));
    }
}

impl Frame {
    /// Whitens the Hessian `share G + ridge` of a class at the start, and turns to the eigenvectors of `G` there.
    fn rotate(&mut self, rows: &Rows, share: f64, context: &Context) -> Option<()> {
        let (width, threads) = (self.ridges.len(), &context.threads);
        let mut hessian = gram(width, rows.labels.len(), threads, |row, out: &mut [f64]| {
            let root = (share * rows.weights[row]).sqrt();
            out.iter_mut().zip(rows.design.row(row).values).for_each(|(out, value)| *out = root * value);
        });
        for (at, ridge) in self.ridges.iter().enumerate() {
            hessian[(at, at)] =
                Some(hessian[(at, at)] + ridge).filter(|entry| entry.is_normal()).unwrap_or(1.0);
        }
        let diagonal: Vec<f64> = (0..width).map(|at| hessian[(at, at)]).collect();
        let mut white: Vec<f64> =
            (0..width * width).map(|at| f64::from(at.is_multiple_of(width + 1))).collect();
        Preconditioner::factored(&hessian, &diagonal, RIDGE.sqrt(), context)?
            .whiten_many(&mut white, threads);
        let ridge = gram(width, width, threads, |col, out: &mut [f64]| {
            out.copy_from_slice(&white[col * width..][..width]);
            scale(out, self.ridges[col].sqrt());
        });
        let Eigen { values, vectors } = Eigen::new(ridge.as_ref(), threads)?;
        let rotation =
            product(vectors.transpose(), MatRef::from_column_major_slice(&white, width, width), threads);
        self.ridges = values.iter().map(|value| value.clamp(0.0, 1.0)).collect();
        self.squares = self.ridges.iter().map(|ridge| (1.0 - ridge) / share).collect();
        self.rotated = (self.exact > 0).then(|| map_rows(&rotation, &rows.design, threads));
        self.rotation = Some(rotation);
        Some(())
    }

    /// That of a class along whose score the rows of `design` have these weighted `curvatures`. So many of
    /// them count exactly.
    fn block(&self, design: &Matrix, curvatures: Vec<f64>, count: usize, context: &Context) -> Option<Block> {
        let mut order: Vec<usize> = (0..curvatures.len()).collect();
        if (1..order.len()).contains(&count) {
            order.select_nth_unstable_by(count, |&a, &b| curvatures[b].total_cmp(&curvatures[a]));
        }
        let (exact, others) = order.split_at(count);
        let sum = |rows: &[usize]| rows.iter().map(|&row| curvatures[row]).sum::<f64>();
        let rest = sum(others) + LEAST_REST * sum(exact);
        let diagonal = self.squares.iter().zip(&self.ridges).map(|(square, ridge)| rest * square + ridge);
        let scales: Vec<f64> =
            diagonal.map(|entry| if entry.is_normal() { entry.sqrt().recip() } else { 0.0 }).collect();

        let exact: Vec<usize> = exact.iter().copied().filter(|&row| curvatures[row] > RIDGE * rest).collect();
        let rows = design.mapped(&exact, |col, value| value * scales[col]);
        let mut core = row_products(&rows, &context.threads);
        exact.iter().enumerate().for_each(|(at, &row)| core[(at, at)] += curvatures[row].recip());
        let diagonal: Vec<f64> = (0..exact.len()).map(|at| core[(at, at)]).collect();
        Some(Block { scales, rows, core: Preconditioner::factored(&core, &diagonal, RIDGE, context)? })
    }
}

impl Block {
    fn solve(&self, vector: &mut [f64]) {
        let rescale =
            |vector: &mut [f64]| vector.iter_mut().zip(&self.scales).for_each(|(it, scale)| *it *= scale);
        let (count, mut explained) = (self.rows.rows(), vec![0.0; vector.len()]);
        let mut scores = vec![0.0; count];
        rescale(vector);
        self.rows.dot_rows(0..count, vector, &mut scores);
        self.core.solve(&mut scores);
        self.rows.add_rows(0..count, &scores, &mut explained);
        add_scaled(vector, -1.0, &explained);
        rescale(vector);
    }
}
