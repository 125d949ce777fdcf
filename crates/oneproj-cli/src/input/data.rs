//! The flags that tell every fitting command which rows and columns to use.

use std::path::{Path, PathBuf};

use clap::Args;
use oneproj_models::{Columns, Roles};

use super::stream::StreamFlags;
use super::{Input, ReadFlags, RoleFlags};
use crate::failure::{Result, bail};

#[derive(Args)]
pub struct DataFlags {
    /// The rows to fit: CSV, TSV, Parquet, LIBSVM or .npz; - is standard input; with --stream, several
    #[arg(required = true)]
    pub(super) data: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) roles: RoleFlags,
    /// The columns to use, in this order [default: all that have no other role]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub features: Vec<String>,
    /// The number of features of a LIBSVM file, whose last ones may never occur
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub width: Option<usize>,
    #[command(flatten)]
    pub reading: ReadFlags,
    /// Also report the model's quality on these held-out rows
    #[arg(long, value_name = "DATA")]
    pub test: Option<PathBuf>,
    #[command(flatten)]
    pub stream: StreamFlags,
}

impl DataFlags {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.data.iter().chain(&self.test).map(PathBuf::as_path)
    }

    /// The rows to fit, and the roles of their columns. A model to start from has `known` features.
    pub fn read(&self, known: Option<&Columns>) -> Result<(Input, Roles)> {
        let [path] = &self.data[..] else { bail!("to read several data files as one, add --stream") };
        let training = self.reading.read(path, known)?;
        let roles = self.roles_in(&training)?;
        Ok((training, roles))
    }

    pub(super) fn roles_in(&self, input: &Input) -> Result<Roles> {
        if self.width.is_some() && !input.has_open_width() {
            bail!("--width is for LIBSVM files, and {} is not one", input.origin().file());
        }
        self.roles.find(input)
    }

    /// The held-out rows, for a model of these `columns`.
    pub fn read_test(&self, columns: &Columns) -> Result<Option<Input>> {
        self.test.as_ref().map(|path| self.reading.read(path, Some(columns))).transpose()
    }
}
