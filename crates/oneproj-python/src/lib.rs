//! The extension module `oneproj._core`, whose signatures are in `python/oneproj/_core.pyi`.
//!
//! It holds no numerics and no conventions. Python brings arrays in the right type and layout, which are
//! borrowed. Options and reports cross by serde's names, which are the only ones.

mod arrays;
mod boundary;
mod callbacks;
mod cells;
mod command;
mod data;
mod fit;
mod losses;
mod memory;
mod minimize;
mod model;
mod nearest;
mod reports;
mod sets;
mod stream;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::boundary::Stop;
    #[pymodule_export]
    use crate::cells::typed;
    #[pymodule_export]
    use crate::command::run_command;
    #[pymodule_export]
    use crate::fit::{fit_linear, fit_metric, fit_shape, linear_path};
    #[pymodule_export]
    use crate::losses::losses;
    #[pymodule_export]
    use crate::memory::shortage;
    #[pymodule_export]
    use crate::minimize::solve;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::nearest::nearest_correlation;
    #[pymodule_export]
    use crate::reports::{deviance, explain, html, reasons, sql, summary, validate};
    #[pymodule_export]
    use crate::sets::{Recipe, project_on_polytope};
    #[pymodule_export]
    use crate::stream::{Partial, answer, fit_workers, merge};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
