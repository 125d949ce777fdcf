//! The container of a checkpoint.
//!
//! ```text
//! "oneproj checkpoint 1\n"   header   state of each pass   CRC-32 of all before it, little-endian
//! ```

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub(crate) const MAGIC: &str = "oneproj checkpoint ";
/// Rises only when an older reader would misread a file.
const VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub identity: BTreeMap<String, String>,
    pub passes: Vec<Pass>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Pass {
    /// The CRC-32 of its request.
    pub key: u32,
    pub place: Place,
    /// The bytes of its state.
    pub length: usize,
    #[serde(skip)]
    pub state: Vec<u8>,
}

/// How far a pass has got.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Place {
    pub chunks: usize,
    pub is_end: bool,
    /// The CRC-32 of those chunks if they cannot be read again, and else of their numbers of rows.
    pub digest: u32,
}

impl Header {
    /// The header of a file, with the state of each pass.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let damaged = "the checkpoint is cut short or damaged";
        let is_cut = MAGIC.as_bytes().starts_with(bytes);
        let rest = bytes.strip_prefix(MAGIC.as_bytes());
        let rest = rest.ok_or(if is_cut { damaged } else { "this is no oneproj checkpoint" })?;
        let end = rest.iter().position(|&byte| byte == b'\n').ok_or(damaged)?;
        let version: u64 = String::from_utf8_lossy(&rest[..end]).parse().map_err(|_| damaged)?;
        if version != VERSION {
            return Err(format!("the checkpoint has version {version}, and this oneproj reads {VERSION}"));
        }
        let (body, sum) = bytes.split_last_chunk().ok_or(damaged)?;
        let is_whole = crc32fast::hash(body) == u32::from_le_bytes(*sum);
        let mut rest = body.get(MAGIC.len() + end + 1..).filter(|_| is_whole).ok_or(damaged)?;
        let mut header: Self = rmp_serde::from_read(&mut rest).map_err(|_| damaged)?;
        for pass in &mut header.passes {
            pass.state = rest.split_off(..pass.length).ok_or(damaged)?.to_vec();
        }
        Ok(header)
    }

    pub fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        let header = rmp_serde::to_vec_named(self).map_err(io::Error::other)?;
        let (opening, mut hasher) = (format!("{MAGIC}{VERSION}\n").into_bytes(), crc32fast::Hasher::new());
        for part in [&opening, &header].into_iter().chain(self.passes.iter().map(|pass| &pass.state)) {
            hasher.update(part);
            file.write_all(part)?;
        }
        file.write_all(&hasher.finalize().to_le_bytes())
    }
}
