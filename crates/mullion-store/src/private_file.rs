//! Files that only their owner may read.

use std::io::{self, Write};
use std::path::Path;

use crate::{Error, Result};

/// Makes `path` with mode 0600 unless it exists. Of several racing processes one wins, and none sees half a file.
pub(crate) fn create_if_missing(path: &Path, contents: &[u8]) -> Result<()> {
    if path.exists() { Ok(()) } else { create(path, contents).map_err(|cause| Error::file(path, cause)) }
}

fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    // Closed before it has its name: closing a database file would drop this process's locks on it.
    match file.into_temp_path().persist_noclobber(path) {
        Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => return Err(lost.error),
        _ => {}
    }
    #[cfg(unix)]
    std::fs::File::open(folder)?.sync_all()?;
    Ok(())
}

/// Runs file work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::other)?
}
