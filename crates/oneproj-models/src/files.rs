//! Files that appear whole or not at all, and that are looked at before they are read.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// The bytes by which any of our formats can be known.
const OPENING: u64 = 32;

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
pub fn check_writable(path: &Path) -> Result<()> {
    draft(path).map(drop).map_err(|cause| failed(path, cause))
}

/// Lets `fill` write a new file, which then takes the place of `path` in one step.
///
/// After a failure, what `path` held is unharmed. A link is followed. A pipe or a device is written in place.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer).and_then(|()| writer.flush())
    };
    let written = draft(path).and_then(|draft| match draft {
        None => fill(&File::create(path)?),
        Some((draft, target)) => {
            fill(draft.as_file())?;
            draft.as_file().sync_all()?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        }
    });
    written.map_err(|cause| failed(path, cause))
}

/// An empty file beside the one that `path` leads to, and that one's own path. None for a pipe or a device.
fn draft(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let refuse = |kind, cause| Err(io::Error::new(kind, cause));
    let (target, permissions) = match fs::metadata(path) {
        Ok(old) if old.is_dir() => return refuse(ErrorKind::IsADirectory, "it is a folder"),
        Ok(old) if !old.is_file() => return Ok(None),
        Ok(old) if old.permissions().readonly() => {
            return refuse(ErrorKind::PermissionDenied, "it is read-only");
        }
        Ok(old) => (fs::canonicalize(path)?, Some(old.permissions())),
        Err(error) if error.kind() == ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(error) => return Err(error),
    };
    let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    let Some(folder) = target.parent().filter(|folder| folder.is_dir() && !names_folder) else {
        return refuse(ErrorKind::NotFound, "its folder does not exist");
    };
    // Opened as any new file is: the library's own default would hide it from the user's group.
    let draft =
        tempfile::Builder::new().prefix(".oneproj-").make_in(folder, |path| File::create_new(path))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    Ok(Some((draft, target)))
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
}
