//! The sink that appends JSON lines to a file.

use std::fs::OpenOptions;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// Appends what the file lacks of `lines`. It is opened each time, so it can be rotated by renaming.
pub(super) fn append(path: &Path, lines: &[u8]) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.create(true).read(true).append(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return file.write_all(lines);
    }

    // After a crash or a full disk, the file ends with the beginning of these very lines.
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(lines.len() as u64)))?;
    file.read_to_end(&mut tail)?;
    let after_breaks = tail.iter().zip(1..).filter_map(|(byte, next)| (*byte == b'\n').then_some(next));
    match [0].into_iter().chain(after_breaks).find_map(|start| lines.strip_prefix(tail.get(start..)?)) {
        Some(missing) => file.write_all(missing)?,
        None => file.write_all(&[b"\n", lines].concat())?,
    }
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_write_is_completed_and_not_repeated() {
        let folder = tempfile::tempdir().unwrap();
        let (path, lines) = (folder.path().join("audit.jsonl"), "{2}\n{3}\n");
        let after = |before: &str| {
            std::fs::write(&path, before).unwrap();
            append(&path, lines.as_bytes()).unwrap();
            std::fs::read_to_string(&path).unwrap()
        };
        for written in 0..=lines.len() {
            assert_eq!(after(&format!("{{1}}\n{}", &lines[..written])), "{1}\n{2}\n{3}\n");
        }
        assert_eq!(after(""), lines);
        assert_eq!(after("other"), "other\n{2}\n{3}\n");
    }
}
