//! The flags that tell every fitting command which rows and columns to use.

use std::path::{Path, PathBuf};

use clap::Args;
use oneproj_models::Roles;

use super::stream::StreamFlags;
use super::{Input, ReadFlags, Reader, RoleFlags};
use crate::failure::{Result, bail};

#[derive(Args)]
pub struct DataFlags {
    /// The rows to fit: CSV, TSV, .xlsx, Parquet (a file or a folder), LIBSVM or .npz; - is standard input; with --stream, several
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

    /// The rows to fit, and the roles of their columns.
    pub fn read(&self, reader: &Reader) -> Result<(Input, Roles)> {
        let [path] = &self.data[..] else { bail!("to read several data files as one, add --stream") };
        let training = reader.read(path)?;
        let roles = self.roles_in(&training)?;
        Ok((training, roles))
    }

    pub(super) fn roles_in(&self, input: &Input) -> Result<Roles> {
        if self.width.is_some() && !input.has_open_width() {
            bail!("--width is for LIBSVM files, and {} is not one", input.origin().file());
        }
        self.roles.find(input)
    }

    /// The held-out rows.
    pub fn read_test(&self, reader: &Reader) -> Result<Option<Input>> {
        self.test.as_ref().map(|path| reader.read(path)).transpose()
    }
}
