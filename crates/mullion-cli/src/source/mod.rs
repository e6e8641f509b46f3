//! A file that a user wrote, and errors that point into it.

mod document;
mod inputs;
mod mask;
mod outline;
mod problem;

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

pub(crate) use self::document::Document;
pub(crate) use self::inputs::{FileStamp, Inputs, matching_files};
use self::outline::Outline;
use self::problem::Place;
pub(crate) use self::problem::{KeyPath, Problem};
use crate::failure::{Failure, Outcome};

/// Far above any real config or server list, and low enough to refuse a wrong file at once.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_PROBLEMS_SHOWN: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Toml,
    Json,
    Yaml,
}

pub(crate) struct Source {
    /// As the user gave it.
    pub path: PathBuf,
    /// The file's text, followed by that of each file that it includes.
    pub text: String,
    pub syntax: Syntax,
    /// When any of the files was last written.
    pub modified: Option<SystemTime>,
    /// Each included file, with where it starts in `text`.
    included: Vec<(usize, PathBuf)>,
    outline: OnceLock<Outline>,
}

/// A text file's content, without a byte order mark.
pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(std::io::Error::other("it is not valid UTF-8")),
    }
}

impl Source {
    pub fn new(path: &Path, text: impl Into<String>, syntax: Syntax) -> Self {
        let (modified, included, outline) = Default::default();
        Self { path: path.to_owned(), text: text.into(), syntax, modified, included, outline }
    }

    pub fn read(path: &Path, syntax: Syntax) -> Outcome<Self> {
        // Before reading, so that the text is never older than this says.
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        let text = read_text(path)
            .map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))?;
        Ok(Self { modified, ..Self::new(path, text, syntax) })
    }

    /// Adds a file that this one includes.
    pub fn append(&mut self, file: Self) {
        self.text.push('\n');
        self.included.push((self.text.len(), file.path));
        self.text.push_str(&file.text);
        self.modified = self.modified.max(file.modified);
        self.outline = OnceLock::new();
    }

    /// Its TOML, as far as that can be parsed.
    pub fn document(&self) -> Document<'_> {
        let starts = || self.included.iter().map(|(start, _)| *start);
        let ends = starts().map(|next| next - 1).chain([self.text.len()]);
        let files = [0].into_iter().chain(starts()).zip(ends);
        Document::parse(files.map(|(start, end)| (start, self.text.get(start..end).unwrap_or_default())))
    }

    /// Where the file that holds `offset` starts, and its path.
    fn file_at(&self, offset: usize) -> (usize, &Path) {
        let index = self.included.partition_point(|(start, _)| *start <= offset).checked_sub(1);
        match index.and_then(|index| self.included.get(index)) {
            Some((start, path)) => (*start, path),
            None => (0, &self.path),
        }
    }

    /// The file that holds `offset`, and the number of the line there.
    fn line_at(&self, offset: usize) -> (&Path, usize) {
        let (start, path) = self.file_at(offset);
        (path, self.outline().line(offset).0 - self.outline().line(start).0 + 1)
    }

    /// The folder that a relative path at `offset` starts from, unless that is the first file's.
    pub fn included_folder(&self, offset: usize) -> Option<&Path> {
        Some(self.file_at(offset)).filter(|(start, _)| *start > 0)?.1.parent()
    }

    /// The absolute path of the folder that holds the file. Links are not followed.
    pub fn folder(&self) -> Outcome<PathBuf> {
        let mut path = std::path::absolute(&self.path)?;
        path.pop();
        Ok(path)
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::new(self))
    }

    /// `FILE:LINE` of the value at `path`.
    pub fn position(&self, path: &KeyPath) -> String {
        match self.outline().nearest(path) {
            Some(node) => self.position_at(node.value.start),
            None => self.path.file_name().unwrap_or_default().display().to_string(),
        }
    }

    /// `FILE:LINE` of `offset`, with the file named from the first one's folder.
    pub fn position_at(&self, offset: usize) -> String {
        let (path, line) = self.line_at(offset);
        let name = match self.included_folder(offset) {
            Some(_) => self.folder().ok().and_then(|folder| path.strip_prefix(folder).ok()),
            None => path.file_name().map(Path::new),
        };
        format!("{}:{line}", name.unwrap_or(path).display())
    }

    /// The string at `path` as it is written: what a message may quote, since no variable is filled in.
    pub fn written(&self, path: &KeyPath) -> &str {
        let text = self.outline().nearest(path).and_then(|node| self.text.get(node.value.clone()));
        text.unwrap_or_default().trim_matches(['"', '\''])
    }

    /// The failure that reports `problems`.
    pub fn refuse(&self, problems: impl IntoIterator<Item = Problem>) -> Failure {
        self.refuse_all(problems.into_iter().collect())
    }

    /// Not generic, since it would be compiled for each of some thirty callers.
    fn refuse_all(&self, problems: Vec<Problem>) -> Failure {
        let mut problems: Vec<_> = problems.into_iter().map(|p| (self.span(&p.place), p)).collect();
        problems.sort_by_key(|(span, _)| span.as_ref().map(|span| span.start));
        let masked = mask::secrets(&self.text, self.syntax, self.outline());
        let shown = problems.iter().take(MAX_PROBLEMS_SHOWN);
        let mut reports: Vec<_> = shown.map(|(span, p)| self.render(&masked, span.clone(), p)).collect();
        if let Some(more @ 1..) = problems.len().checked_sub(MAX_PROBLEMS_SHOWN) {
            reports.push(format!("... and {more} more"));
        }
        Failure::File(reports.join("\n\n"))
    }

    /// `problem` on one line, for where it does not refuse the whole file.
    pub fn describe(&self, problem: &Problem) -> String {
        let position = match &problem.place {
            Place::Key(path) | Place::Value(path) => self.position(path),
            Place::Span(Some(span)) => self.position_at(span.start),
            Place::Span(None) => self.path.display().to_string(),
        };
        match &problem.help {
            Some(help) => format!("{} ({position}); {help}", problem.message),
            None => format!("{} ({position})", problem.message),
        }
    }

    fn span(&self, place: &Place) -> Option<Range<usize>> {
        match place {
            Place::Span(span) => span.clone(),
            Place::Key(path) => self.outline().nearest(path).map(|node| node.key.clone()),
            Place::Value(path) => self.outline().nearest(path).map(|node| node.value.clone()),
        }
    }

    fn render(&self, masked: &str, span: Option<Range<usize>>, problem: &Problem) -> String {
        let (path, number) = self.line_at(span.as_ref().map_or(0, |span| span.start));
        let path = path.display().to_string();
        let title = Group::with_title(Level::ERROR.primary_title(&problem.message));
        let help = problem.help.as_deref().or_else(|| paste_error(&self.text, span.as_ref()?.start));
        let report = match span {
            Some(span) => {
                let (_, start) = self.outline().line(span.start);
                let line = masked.get(start..).and_then(|rest| rest.lines().next()).unwrap_or_default();
                let within = |offset: usize| line.floor_char_boundary(offset.saturating_sub(start));
                let mark = AnnotationKind::Primary.span(within(span.start)..within(span.end.max(span.start)));
                title.element(Snippet::source(line).line_start(number).path(&path).annotation(mark))
            }
            None => title.element(Origin::path(&path)),
        };
        Renderer::plain().render(&[report.elements(help.into_iter().map(|help| Level::HELP.message(help)))])
    }
}

/// Names what text pasted from a page has at the offset `at`: a code fence, or a character that passes for another.
fn paste_error(text: &str, at: usize) -> Option<&'static str> {
    let (before, rest) = text.split_at_checked(at)?;
    let line = text.get(before.rfind('\n').map_or(0, |end| end + 1)..)?;
    match rest.chars().next()? {
        _ if line.trim_start().starts_with("```") => Some("this is a Markdown code fence; remove the line"),
        '“' | '”' | '‘' | '’' => Some("this is a typographic quote; write a straight one"),
        c if c.is_whitespace() && !c.is_ascii() => {
            Some("this is a no-break or other special space; write a plain one")
        }
        _ => None,
    }
}
