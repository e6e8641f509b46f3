//! An export's lines. Each is JSON: an object marks the start, a table or the end, and an array is a row.

use std::io::{BufRead, Read, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Error, Result};

/// Far above the longest row, so that a file with no line break is not read into memory whole.
const MAX_LINE_BYTES: u64 = 1 << 30;
const MAX_FIRST_LINE_BYTES: u64 = 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Marker {
    MullionExport {
        format: i64,
    },
    Table {
        name: String,
        columns: Vec<String>,
    },
    /// With the digest of the lines before it.
    End {
        sha256: String,
    },
}

pub(super) enum Line<'a> {
    Marker(Marker),
    Row(&'a str),
}

/// Whether `input` begins as an export does.
pub fn is_export(input: impl BufRead) -> bool {
    Reader::new(input).is_ok()
}

pub(super) struct Writer<W> {
    output: W,
    digest: Sha256,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, format: i64) -> Result<Self> {
        let mut writer = Self { output, digest: Sha256::new() };
        writer.marker(&Marker::MullionExport { format })?;
        Ok(writer)
    }

    pub fn marker(&mut self, marker: &Marker) -> Result<()> {
        self.line(&serde_json::to_string(marker).map_err(Error::other)?)
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        self.digest.update(text);
        self.digest.update("\n");
        writeln!(self.output, "{text}").map_err(cannot_write)
    }

    pub fn finish(mut self) -> Result<()> {
        self.marker(&Marker::End { sha256: hex::encode(self.digest.clone().finalize()) })?;
        self.output.flush().map_err(cannot_write)
    }
}

fn cannot_write(cause: std::io::Error) -> Error {
    Error::BadExport(format!("the export could not be written: {cause}"))
}

pub(super) struct Reader<R> {
    input: R,
    line: String,
    number: u64,
    digest: Sha256,
}

impl<R: BufRead> Reader<R> {
    /// Reads the first line, and gives the format of the store that was exported.
    pub fn new(input: R) -> Result<(Self, i64)> {
        let mut reader = Self { input, line: String::new(), number: 0, digest: Sha256::new() };
        match reader.read(MAX_FIRST_LINE_BYTES) {
            Ok(Some(Line::Marker(Marker::MullionExport { format }))) => Ok((reader, format)),
            _ => Err(Error::BadExport("the file is not one that `mullion store export` wrote".to_owned())),
        }
    }

    /// `None` at the end of an export that is whole and unchanged.
    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        self.read(MAX_LINE_BYTES)
    }

    fn read(&mut self, limit: u64) -> Result<Option<Line<'_>>> {
        self.line.clear();
        self.number += 1;
        let damaged = |why: &str| Error::BadExport(format!("the export {why}, at line {}", self.number));
        match (&mut self.input).take(limit).read_line(&mut self.line) {
            Ok(0) => return Err(damaged("is cut short")),
            Ok(_) => {}
            Err(error) => return Err(damaged(&format!("cannot be read ({error})"))),
        }
        let text = self.line.trim_start_matches('\u{feff}').trim_end();
        let line = match text.starts_with('[') {
            true if !self.line.ends_with('\n') => return Err(damaged("is cut short")),
            true => Line::Row(text),
            false => {
                Line::Marker(serde_json::from_str(text).map_err(|_| damaged("is damaged or cut short"))?)
            }
        };
        if let Line::Marker(Marker::End { sha256 }) = &line {
            let is_unchanged = *sha256 == hex::encode(self.digest.finalize_reset());
            return if is_unchanged { Ok(None) } else { Err(damaged("does not match its checksum")) };
        }
        self.digest.update(text);
        self.digest.update("\n");
        Ok(Some(line))
    }
}
