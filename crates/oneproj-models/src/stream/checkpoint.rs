//! A file from which a fit resumes: the answers of its finished passes, and how far the current one has got.
//!
//! A fit is a deterministic function of those answers. So a resumed run starts afresh, is handed them
//! without reading a row, and arrives at the same state to the last bit. Nothing of the solver is saved.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::files::{read_if, write_atomically};
use crate::wire::{Header, MAGIC, Pass, Place, decode, encode};

/// Unless told otherwise, a save waits this many seconds, and this many times as long as the last one took.
const SHORTEST_WAIT: f64 = 0.25;
const WAIT_PER_SAVE: f64 = 20.0;

/// The saved progress of a fit on a [`Stream`](super::Stream).
pub struct Checkpoint {
    path: PathBuf,
    header: Header,
    /// The passes that this run has begun, and the key of the last.
    begun: usize,
    key: u32,
    interval: Option<f64>,
    /// When the last save ended, and the seconds that it took.
    saved: (Instant, f64),
    has_news: bool,
}

impl Place {
    pub fn note(&mut self, chunk: &[u8]) {
        let mut hasher = Hasher::new_with_initial(self.digest);
        hasher.update(chunk);
        self.digest = hasher.finalize();
    }
}

impl Checkpoint {
    /// Opens the checkpoint at `path`, or begins one if there is no such file.
    ///
    /// `identity` describes the data and the settings, part by part. A checkpoint that has another value for one
    /// of its parts is refused. `interval` is the seconds between saves; by default they take at most 5% of the time.
    pub fn open(path: &Path, identity: BTreeMap<String, String>, interval: Option<f64>) -> Result<Self> {
        let mut header = match read_if(path, |opening| opening.starts_with(MAGIC.as_bytes())) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => Header::default(),
            bytes => Header::parse(&bytes?).map_err(|cause| refuse(path, &cause))?,
        };
        for (part, then) in &header.identity {
            let now = identity.get(part).map_or("nothing", String::as_str);
            if now != then {
                let cause = format!("this checkpoint is of another run: {part} was {then}, and is now {now}");
                return Err(refuse(path, &cause));
            }
        }
        header.identity = identity;
        let (path, saved) = (path.into(), (Instant::now(), 0.0));
        Ok(Self { path, header, begun: 0, key: 0, interval, saved, has_news: false })
    }

    /// A file's length and checksum in words, for an identity.
    pub fn fingerprint(path: &Path) -> Result<String> {
        let sum = || -> io::Result<String> {
            let (mut file, mut hasher, mut length, mut block) =
                (File::open(path)?, Hasher::new(), 0, Vec::new());
            while file.by_ref().take(1 << 18).read_to_end(&mut block)? > 0 {
                hasher.update(&block);
                length += block.drain(..).len();
            }
            Ok(format!("{length} bytes with the checksum {:08x}", hasher.finalize()))
        };
        sum().map_err(|cause| Error::Io { action: "read", path: path.into(), cause })
    }

    /// Begins the pass that makes this `request`. Returns how far it had got, and its state there.
    pub(super) fn begin<S: DeserializeOwned>(
        &mut self,
        request: &[u8],
        warnings: &mut Vec<String>,
    ) -> Option<(Place, S)> {
        let at = self.begun;
        (self.begun, self.key) = (at + 1, crc32fast::hash(request));
        let pass = self.header.passes.get(at)?;
        if pass.key == self.key
            && let Ok(state) = decode(&pass.state)
        {
            return Some((pass.place, state));
        }
        warnings.push(format!(
            "the checkpoint was made with other steps or threads, another processor or another oneproj, so only {at} of \
             its passes could be used"
        ));
        self.header.passes.truncate(at);
        None
    }

    /// Notes that the current pass has reached `place`, and saves its `state` if that is due.
    pub(super) fn reach(&mut self, place: Place, state: &impl Serialize) -> Result<()> {
        if self.is_news(place)? && self.is_due() {
            let clock = Instant::now();
            self.keep(place, state)?;
            self.save()?;
            self.saved.1 = clock.elapsed().as_secs_f64();
        }
        Ok(())
    }

    /// Notes that the current pass is over, or was stopped.
    pub(super) fn end(&mut self, place: Place, state: &impl Serialize) -> Result<()> {
        if self.is_news(place)? {
            self.keep(place, state)?;
        }
        if self.is_due() || !place.is_end { self.save() } else { Ok(()) }
    }

    /// Whether `place` is at least as far as the saved one. Fails if the rows up to that were other ones.
    fn is_news(&self, place: Place) -> Result<bool> {
        let Some(Pass { place: saved, .. }) = self.header.passes.get(self.begun - 1) else { return Ok(true) };
        let differs = if place.chunks == saved.chunks {
            place.digest != saved.digest
        } else {
            place.is_end && place.chunks < saved.chunks
        };
        if differs {
            return Err(refuse(
                &self.path,
                "this checkpoint is of another run: the input begins with other rows, or comes in other chunks",
            ));
        }
        Ok(place.chunks >= saved.chunks)
    }

    fn is_due(&self) -> bool {
        self.saved.0.elapsed().as_secs_f64()
            >= self.interval.unwrap_or(SHORTEST_WAIT.max(WAIT_PER_SAVE * self.saved.1))
    }

    fn keep(&mut self, place: Place, state: &impl Serialize) -> Result<()> {
        self.header.passes.truncate(self.begun - 1);
        let state = encode(state)?;
        self.header.passes.push(Pass { key: self.key, place, length: state.len(), state });
        self.has_news = true;
        Ok(())
    }

    pub(super) fn save(&mut self) -> Result<()> {
        if !self.has_news {
            return Ok(());
        }
        let clock = Instant::now();
        write_atomically(&self.path, |file| self.header.write(file))?;
        (self.saved, self.has_news) = ((Instant::now(), clock.elapsed().as_secs_f64()), false);
        Ok(())
    }
}

fn refuse(path: &Path, cause: &str) -> Error {
    let cause = format!("{cause}; to start afresh, delete it or name another file");
    Error::Format { path: path.into(), cause }
}
