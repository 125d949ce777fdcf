//! Semidefinite programs of SDPLIB, through the library with its default settings.

use std::path::PathBuf;
use std::{env, fs};

use oneproj::{Matrix, MatrixInequality, Quadratic, Settings, Solution, Status, solve};

/// The optima are published to seven digits.
const OPTIMUM_ERROR: f64 = 5e-7;

/// Minimise `<costs, x>` where `sum x_i F_i - F_0` is PSD. Each block lists `F_0`, then the others.
struct Program {
    costs: Vec<f64>,
    blocks: Vec<Vec<Matrix<'static>>>,
}

fn read(file: &str) -> String {
    let shared = env::var_os("ONEPROJ_SHARED").expect("ONEPROJ_SHARED names the folder that holds problems/");
    fs::read_to_string(PathBuf::from(shared).join("problems/sdplib").join(file)).unwrap()
}

impl Program {
    /// The sparse SDPA format: the counts of variables and blocks, the sides, the costs, and then
    /// `matrix block row column value` for one triangle.
    fn read(name: &str) -> Self {
        let text = read(&format!("{name}.dat-s"));
        let words = text.split(|letter: char| letter.is_whitespace() || "{},".contains(letter));
        let numbers: Vec<f64> =
            words.filter(|word| !word.is_empty()).map(|word| word.parse().unwrap()).collect();
        let (sides, rest) = numbers[2..].split_at(numbers[1] as usize);
        let (costs, entries) = rest.split_at(numbers[0] as usize);
        let mut triplets = vec![vec![Vec::new(); costs.len() + 1]; sides.len()];
        for entry in entries.chunks(5) {
            let [block, row, col] = [1, 2, 3].map(|at| entry[at] as usize - 1);
            let matrix = &mut triplets[block][entry[0] as usize];
            matrix.push((row, col, entry[4]));
            matrix.extend((row != col).then_some((col, row, entry[4])));
        }
        let block = |(matrices, side): (Vec<_>, &f64)| {
            let side = side.abs() as usize;
            matrices.into_iter().map(|entries| Matrix::from_triplets(side, side, entries).unwrap()).collect()
        };
        Self { costs: costs.to_vec(), blocks: triplets.into_iter().zip(sides).map(block).collect() }
    }

    fn solve(&self) -> Solution {
        let first = MatrixInequality::new(&self.blocks[0][0], &self.blocks[0][1..]).unwrap();
        let mut set =
            self.blocks[1..].iter().fold(first, |set, block| set.with_block(&block[0], &block[1..]).unwrap());
        let flat = Matrix::from_triplets(self.costs.len(), self.costs.len(), Vec::new()).unwrap();
        let mut objective = Quadratic::new(flat, self.costs.clone()).unwrap();
        solve(&mut objective, &mut set, &Settings::default(), &mut ()).unwrap()
    }

    /// Whether elimination meets only positive pivots in every block, once `slack` is added to its diagonal.
    fn is_feasible(&self, point: &[f64], slack: f64) -> bool {
        self.blocks.iter().all(|block| {
            let side = block[0].rows();
            let mut sum = vec![vec![0.0; side]; side];
            for (matrix, weight) in block.iter().zip([-1.0].iter().chain(point)) {
                (0..side).for_each(|row| {
                    matrix.row(row).entries().for_each(|(col, value)| sum[row][col] += weight * value)
                });
            }
            (0..side).all(|at| {
                let (pivot, row) = (sum[at][at] + slack, sum[at].clone());
                for below in &mut sum[at + 1..] {
                    let factor = below[at] / pivot;
                    below.iter_mut().zip(&row).for_each(|(entry, above)| *entry -= factor * above);
                }
                pivot > 0.0
            })
        })
    }
}

#[test]
#[ignore = "needs ONEPROJ_SHARED"]
fn sdplib() {
    let expected = read("expected.csv");
    let cases: Vec<Vec<_>> = expected.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert!(cases.len() >= 6);
    for case in cases {
        let program = Program::read(case[0]);
        let Solution { point, report, .. } = program.solve();
        println!("{}: {report:?}", case[0]);
        let Ok(optimum) = case[4].parse::<f64>() else {
            assert_eq!(report.status, Status::Infeasible);
            continue;
        };
        let value: f64 = program.costs.iter().zip(&point).map(|(cost, value)| cost * value).sum();
        assert_eq!((report.status, report.projections), (Status::Converged, 1));
        assert!((value / optimum - 1.0).abs() <= Settings::default().tol + OPTIMUM_ERROR);
        assert!(
            program.is_feasible(&point, 1e-9 * point.iter().fold(0.0, |most, value| value.abs().max(most)))
        );
    }
}
