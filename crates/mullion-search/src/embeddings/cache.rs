//! Vectors on disk: one file for each model and text, holding a checksum and then the vector.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::model::Fingerprint;
use super::vector::Vector;

pub(super) struct CacheFile {
    key: [u8; 32],
    folder: PathBuf,
    path: PathBuf,
}

impl CacheFile {
    pub(super) fn new(cache: &Path, model: Fingerprint, text: &str) -> Self {
        let key: [u8; 32] = Sha256::new().chain_update(model).chain_update(text).finalize().into();
        let [shard, name @ ..] = key;
        let folder = cache.join(hex::encode([shard]));
        Self { key, path: folder.join(hex::encode(name)), folder }
    }

    /// The vector, unless it is missing or damaged.
    pub(super) fn read(&self) -> Option<Vector> {
        let bytes = std::fs::read(&self.path).ok()?;
        let (checksum, vector) = bytes.split_first_chunk()?;
        (*checksum == self.checksum(vector)).then(|| Vector::from_bytes(vector))
    }

    pub(super) fn write(&self, vector: &Vector) -> io::Result<()> {
        let vector = vector.to_bytes();
        std::fs::create_dir_all(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&self.checksum(&vector), vector.as_slice()].concat())?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn checksum(&self, vector: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.key).chain_update(vector).finalize().into()
    }
}
