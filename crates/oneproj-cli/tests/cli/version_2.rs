//! Models of version 2 predict what they did when they were written, with the same intervals.

use crate::support::{Folder, assert_close};

/// Both models have a date, a boolean, a category whose missing cells are marked `?!`, and a covariance.
const ROWS: &str =
    "x,day,kind,new\n0.1,2024-02-01,van,true\n0.55,2024-09-30,?!,false\n1.5,2025-06-01,boat,true\n";

fn assert_predicts(model: &[u8], expected: [[f64; 3]; 3]) {
    let folder = Folder::with(ROWS);
    folder.write("model", model);
    assert_close(&folder.numbers("apply model data.csv --interval 0.9"), expected.as_flattened(), 1e-7);
    folder.succeed("show model --all --html page.html --csv table.csv");
}

#[test]
fn a_linear_model() {
    assert_predicts(
        include_bytes!("../fixtures/linear-version-2.safetensors"),
        [
            [3.459282132, 2.643174579, 4.527371353],
            [5.509940352, 4.393737208, 6.909708352],
            [85.83823685, 43.86415343, 167.9777752],
        ],
    );
}

#[test]
fn a_shape_model() {
    assert_predicts(
        include_bytes!("../fixtures/shape-version-2.safetensors"),
        [
            [3.469469483, 2.407733786, 5.732931813],
            [5.022873128, 3.594106282, 6.410689124],
            [21.27411045, 13.35920655, 40.93091512],
        ],
    );
}
