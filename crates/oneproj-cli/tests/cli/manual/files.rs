//! Small inputs under the names that the manual uses.

use std::fs;

use super::root;
use crate::support::{Folder, csv, npy, sample};

const ROWS: usize = 120;
const WIDTH: usize = 64;
/// The folders of data that ship with the repository.
const SHIPPED: [&str; 2] = ["crates/oneproj-cli/data", "examples/data"];

/// Writes the input that `word` names, if it names one.
pub fn provide(folder: &Folder, word: &str) {
    let vectors = || npy(&format!("({ROWS}, {WIDTH})"), &vectors());
    let classes = || (0..ROWS).map(|row| (row % 3) as f64).collect::<Vec<_>>();
    match word {
        "diamonds.csv" => folder.write(word, diamonds()),
        "train.csv" | "test.csv" => {
            folder.write(
                word,
                csv(
                    "a,b,c,label",
                    sample(ROWS).into_iter().map(|[a, b, c, y]| [a, b, c, f64::from(y > 1.0)]),
                ),
            );
        }
        "data.svm" => {
            let line = |[a, b, c, y]: [f64; 4]| format!("{} 1:{a} 2:{b} 3:{c}\n", (y - 1.0).signum());
            folder.write(word, sample(ROWS).into_iter().map(line).collect::<String>());
        }
        "A.mtx" => {
            folder.write(word, "%%MatrixMarket matrix coordinate real general\n1 3 2\n1 1 1\n1 2 -1\n")
        }
        "vectors.npy" | "new.npy" => folder.write(word, vectors()),
        "embeddings.npz" | "held-out.npz" => {
            folder.write_npz(word, &[("X", vectors()), ("y", npy(&format!("({ROWS},)"), &classes()))]);
        }
        "triplets.csv" => {
            let triplet = |row: usize| [0, 3, 1].map(|ahead| ((row + ahead) % ROWS) as f64);
            folder.write(word, csv("anchor,positive,negative", (0..ROWS).map(triplet)));
        }
        _ => {
            let Some(data) = SHIPPED.into_iter().find(|data| word.starts_with(data)) else { return };
            fs::create_dir_all(folder.path(data)).unwrap();
            for entry in fs::read_dir(root().join(data)).unwrap().map(Result::unwrap) {
                fs::copy(entry.path(), folder.path(data).join(entry.file_name())).unwrap();
            }
        }
    }
}

/// Rows of three classes in turn, which the first coordinates tell apart.
fn vectors() -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..ROWS * WIDTH).map(|at| random.f64() + f64::from(at % WIDTH == at / WIDTH % 3)).collect()
}

fn diamonds() -> String {
    let line = |(row, [a, _, _, y]): (usize, [f64; 4])| {
        let cut = ["Fair", "Good", "Very Good", "Premium", "Ideal"][row % 5];
        let (color, clarity) = (["D", "G", "J"][row % 3], ["IF", "SI1"][row % 2]);
        format!("{:.2},{cut},{color},{clarity},{:.0}\n", a + 1.2, 2000.0 * (y / 3.0).exp())
    };
    "carat,cut,color,clarity,price\n".to_owned()
        + &sample(ROWS).into_iter().enumerate().map(line).collect::<String>()
}
