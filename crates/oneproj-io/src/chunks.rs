//! Data in chunks of bounded size, read ahead on a thread of their own.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use crate::error::{Error, Result};
use crate::options::ReadOptions;
use crate::read::{Data, read_into};

/// The cells of a chunk: enough to hide what each chunk costs, and few enough to stay near the cache.
const CELLS: usize = 1 << 18;
/// However wide the rows, so many are needed for matrix products to run at speed.
const FEWEST_ROWS: usize = 64;

/// Reads files one after the other, in chunks. While the caller works on one chunk, the next is read.
///
/// The borders of the chunks depend on the files and the options alone, and no chunk spans two files. Each
/// chunk of a LIBSVM file has its own width and first index. NumPy and Matrix Market files are one chunk each.
/// One of several files may have no rows. An error is the last item.
pub fn read_chunks(paths: &[PathBuf], options: &ReadOptions) -> impl Iterator<Item = Result<Data>> + use<> {
    let (paths, options, (sender, receiver)) = (paths.to_vec(), options.clone(), sync_channel(0));
    let read = move || {
        let sink = Sink { sender: Some(sender), rows: options.chunk_rows };
        // A slip in the last name should not wait for the files before it.
        for path in paths.iter().filter(|path| path.as_os_str() != "-") {
            path.metadata().map_err(|error| Error::unreadable(&path.display().to_string(), error))?;
        }
        paths.iter().try_for_each(|path| match read_into(path, &options, &sink) {
            Err(error) if error.is_empty && paths.len() > 1 => Ok(()),
            last => sink.send(last?),
        })
    };
    let reader =
        thread::Builder::new().spawn(read).map_err(|error| Error::at("cannot start a reader", error));
    Chunks { receiver, reader: Some(reader) }
}

/// If this is dropped early, the reader ends at its next chunk. Nothing waits for that, as a pipe may never give one.
struct Chunks {
    receiver: Receiver<Data>,
    reader: Option<Result<JoinHandle<Result<()>>>>,
}

impl Iterator for Chunks {
    type Item = Result<Data>;

    fn next(&mut self) -> Option<Result<Data>> {
        let join =
            |reader: JoinHandle<_>| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.receiver.recv().ok().map(Ok).or_else(|| self.reader.take()?.and_then(join).err().map(Err))
    }
}

/// Takes all the chunks of a file but the last, which its reader returns.
pub(crate) struct Sink {
    sender: Option<SyncSender<Data>>,
    rows: Option<usize>,
}

impl Sink {
    /// Is never full, so that the last chunk is the whole file.
    pub const NONE: Self = Self { sender: None, rows: Some(usize::MAX) };

    /// Whether it takes chunks.
    pub fn is_open(&self) -> bool {
        self.sender.is_some()
    }

    /// The rows of a chunk, if each has `width` cells.
    #[inline]
    pub fn rows(&self, width: usize) -> usize {
        self.rows.unwrap_or_else(|| (CELLS / width.max(1)).max(FEWEST_ROWS)).max(1)
    }

    pub fn send(&self, data: Data) -> Result<()> {
        let sent = self.sender.as_ref().and_then(|sender| sender.send(data).ok());
        sent.ok_or_else(|| Error::at("the reader", "no more rows are wanted"))
    }
}
