//! Reading a local document, with the files beside it that it refers to.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;

use super::MAX_BYTES;
use super::node::{Link, Node};

const MAX_FILES: usize = 20_000;

/// The files that were read, each as it was just before.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Stamps(Vec<(PathBuf, Option<(u64, SystemTime)>)>);

impl Stamps {
    fn add(&mut self, path: &Path) {
        let stamp = path.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
        self.0.push((path.to_owned(), stamp.ok()));
    }

    /// The same files as they are now.
    pub fn renewed(&self) -> Self {
        let mut renewed = Self::default();
        self.0.iter().for_each(|(path, _)| renewed.add(path));
        renewed
    }
}

/// The tree of `path`, then that of each file that is referred to, or why it cannot be read.
pub(super) fn read_all(path: &Path, stamps: &mut Stamps) -> Vec<Result<Node, String>> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let mut paths = IndexSet::from([folder.join(path.file_name().unwrap_or_default())]);
    let (mut trees, mut bytes_left) = (Vec::new(), MAX_BYTES);
    while let Some(own) = paths.get_index(trees.len()).cloned() {
        let index = trees.len();
        // The first is watched by the name that it was given, in which a link may be swapped.
        stamps.add(if index == 0 { path } else { &own });
        let mut tree = read(&own, &mut bytes_left).and_then(|bytes| Node::parse(&bytes));
        if let Ok(tree) = &mut tree {
            link(tree, index, &mut |file| match beside(&own, file, &folder) {
                Ok(_) if paths.len() > MAX_FILES => Err(format!("a document has at most {MAX_FILES} files")),
                Ok(found) => Ok(paths.insert_full(found).0),
                Err(why) => Err(why),
            });
        }
        trees.push(tree);
    }
    trees
}

fn read(path: &Path, bytes_left: &mut usize) -> Result<Vec<u8>, String> {
    let read = || {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(*bytes_left as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().map_err(|error| error.to_string())?;
    let left = bytes_left.checked_sub(bytes.len());
    *bytes_left = left.unwrap_or(0);
    left.map(|_| bytes).ok_or_else(|| format!("a document has at most {MAX_BYTES} bytes"))
}

/// The file that `from` means by `reference`, if it is JSON or YAML in `folder` or below it.
fn beside(from: &Path, reference: &str, folder: &Path) -> Result<PathBuf, String> {
    if reference.contains("://") || reference.starts_with("//") {
        return Err("remote references are not followed".to_owned());
    }
    let path = from.with_file_name("").join(&*percent_decode_str(reference).decode_utf8_lossy());
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !["json", "yaml", "yml"].iter().any(|known| extension == *known) {
        return Err("only .json, .yaml and .yml files are read".to_owned());
    }
    // One that is missing is watched, and fails when it is read.
    let path = path.canonicalize().unwrap_or(path);
    if path.starts_with(folder) { Ok(path) } else { Err("it is outside the document's folder".to_owned()) }
}

/// Gives each `$ref` in the file at `index` the file that it points into.
fn link(node: &mut Node, index: usize, find: &mut impl FnMut(&str) -> Result<usize, String>) {
    match node {
        Node::List(items) => items.iter_mut().for_each(|item| link(item, index, find)),
        Node::Map(members) => {
            for (key, value) in members {
                match value {
                    Node::Text(text) if &**key == "$ref" && !(index == 0 && text.starts_with('#')) => {
                        let path = text.split('#').next().unwrap_or_default();
                        let file = if path.is_empty() { Ok(index) } else { find(path) };
                        *value = Node::Link(Box::new(Link { text: std::mem::take(text), file }));
                    }
                    _ => link(value, index, find),
                }
            }
        }
        _ => {}
    }
}
