//! Files that appear whole or not at all, and that are looked at before they are read.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// The bytes by which any of our formats can be known.
const OPENING: u64 = 32;
/// Linux gives up on a chain of more.
const MOST_LINKS: usize = 40;

/// The whole file if its opening `is_expected`, and else just that. A large data file in the place of a
/// model or a checkpoint is a common slip.
pub(crate) fn read_if(path: &Path, is_expected: fn(&[u8]) -> bool) -> Result<Vec<u8>> {
    let read = || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        Read::by_ref(&mut file).take(OPENING).read_to_end(&mut bytes)?;
        if is_expected(&bytes) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    read().map_err(|cause| Error::Io { action: "read", path: path.to_owned(), cause })
}

/// Fails where [`write_atomically`] would, so that a caller can know before a long fit. Leaves no trace.
///
/// Returns where the links of `path` lead.
pub fn check_writable(path: &Path) -> Result<PathBuf> {
    let check = || follow(path).and_then(|end| Sink::at(&end).map(|_| end));
    check().map_err(|cause| failed(path, cause))
}

/// Lets `fill` write a new file, which then takes the place of `path` in one step, and lasts through a power cut.
///
/// After a failure, what `path` held is unharmed. A link is followed. A pipe, a device or an open descriptor
/// is written in place.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer).and_then(|()| writer.flush())
    };
    let written = follow(path).and_then(|end| match Sink::at(&end)? {
        Sink::Descriptor(file) => fill(&file),
        Sink::Stream => fill(&File::options().append(true).open(end)?),
        Sink::Draft(draft) => {
            fill(draft.as_file())?;
            draft.as_file().sync_all()?;
            draft.persist(&end)?;
            sync_folder(folder_of(&end))
        }
    });
    written.map_err(|cause| failed(path, cause))
}

/// What takes the bytes that are meant for a path.
enum Sink {
    /// An empty file beside it.
    Draft(NamedTempFile),
    /// A copy of one of this process's own, so that what others write there before and after is kept.
    Descriptor(File),
    /// The path itself. It is opened late, since that waits for a pipe's reader.
    Stream,
}

impl Sink {
    /// `path` has been [followed](follow).
    fn at(path: &Path) -> io::Result<Self> {
        let refuse = |kind, cause| Err(io::Error::new(kind, cause));
        let permissions = match fs::metadata(path) {
            Ok(old) if old.is_dir() => return refuse(ErrorKind::IsADirectory, "it is a folder"),
            Ok(_) if is_descriptor(path) => {
                return Ok(duplicate(path)?.map_or(Self::Stream, Self::Descriptor));
            }
            Ok(old) if !old.is_file() => return Ok(Self::Stream),
            Ok(old) if old.permissions().readonly() => {
                return refuse(ErrorKind::PermissionDenied, "it is read-only");
            }
            Ok(old) => Some(old.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound && !is_descriptor(path) => None,
            Err(error) => return Err(error),
        };
        if path.to_string_lossy().ends_with(std::path::is_separator) || !folder_of(path).is_dir() {
            return refuse(ErrorKind::NotFound, "its folder does not exist");
        }
        // Opened as any new file is: the library's own default would hide it from the user's group.
        let draft = tempfile::Builder::new()
            .prefix(".oneproj-")
            .make_in(folder_of(path), |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            draft.as_file().set_permissions(permissions)?;
        }
        Ok(Self::Draft(draft))
    }
}

/// The end of a chain of links, which need not exist. It stops at a descriptor, whose link is only a description.
fn follow(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        if !path.is_symlink() || is_descriptor(&path) {
            return Ok(path);
        }
        path = folder_of(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("its links form a loop"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Whether `path` names an open file of some process, as `/dev/fd/1` and `/proc/self/fd/1` do.
fn is_descriptor(path: &Path) -> bool {
    fs::canonicalize(folder_of(path)).is_ok_and(|folder| {
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
    })
}

/// A copy of the descriptor that `path` names, if that is this process's.
#[cfg(unix)]
#[allow(unsafe_code)]
fn duplicate(path: &Path) -> io::Result<Option<File>> {
    let is_own = fs::canonicalize("/dev/fd").ok() == Some(fs::canonicalize(folder_of(path))?);
    let number = path.file_name().and_then(|name| name.to_str()?.parse().ok()).filter(|_| is_own);
    // SAFETY: the system has just listed it as open, the user has lent it by naming it, and it is only copied.
    let copy = |number| unsafe { std::os::fd::BorrowedFd::borrow_raw(number) }.try_clone_to_owned();
    Ok(number.map(copy).transpose()?.map(File::from))
}

#[cfg(not(unix))]
fn duplicate(_: &Path) -> io::Result<Option<File>> {
    Ok(None)
}

/// A new name is on the disk only once its folder is. Not every system lets a folder be opened or synced.
fn sync_folder(folder: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        outcome => outcome,
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::Io { action: "write", path: path.to_owned(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        fs::write(&path, "old").unwrap();
        check_writable(&path).unwrap();
        let failure = write_atomically(&path, |file| {
            file.write_all(&[0; 100_000])?;
            Err(ErrorKind::StorageFull.into())
        });
        assert!(failure.unwrap_err().to_string().starts_with("cannot write"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn links_and_permissions_are_as_after_a_plain_write() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [plain, model, link] = ["plain", "model", "link"].map(|name| folder.path().join(name));
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        fs::write(&plain, "").unwrap();
        write_atomically(&model, |file| file.write_all(b"old")).unwrap();
        assert_eq!(mode(&model), mode(&plain));

        fs::set_permissions(&model, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&model, &link).unwrap();
        write_atomically(&link, |file| file.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!((fs::read(&model).unwrap(), mode(&model)), (b"new".to_vec(), 0o640));
    }

    #[cfg(unix)]
    #[test]
    fn links_that_lead_to_no_file_are_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        fs::create_dir(at("inner")).unwrap();
        let links =
            [("first", "inner/second"), ("inner/second", "new"), ("loop", "loop"), ("lost", "no/file")];
        links.iter().for_each(|&(link, end)| std::os::unix::fs::symlink(end, at(link)).unwrap());
        let write = |name| write_atomically(&at(name), |file| file.write_all(b"new"));
        write("first").unwrap();
        assert_eq!(fs::read(at("inner/new")).unwrap(), b"new");
        assert!(write("loop").is_err() && write("lost").is_err());
        assert!(links.iter().all(|link| at(link.0).is_symlink()));
    }

    #[cfg(unix)]
    #[test]
    fn a_descriptor_is_written_where_it_stands_and_only_if_it_may_be() {
        use std::os::fd::AsRawFd;

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let write = |open: &File| {
            write_atomically(format!("/dev/fd/{}", open.as_raw_fd()).as_ref(), |file| {
                file.write_all(b"ours ")
            })
        };
        let mut log = File::create(&path).unwrap();
        log.write_all(b"before ").unwrap();
        write(&log).unwrap();
        log.write_all(b"after").unwrap();
        assert!(write(&File::open(&path).unwrap()).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"before ours after");
    }
}
