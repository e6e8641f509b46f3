//! An OpenAPI document, read leniently: typed models refuse many real ones.

mod files;
mod node;
mod security;
mod server;

use std::cell::RefCell;
use std::path::Path;

use foldhash::HashMap;
use http::Method;
use percent_encoding::percent_decode_str;

pub(crate) use self::files::Stamps;
pub(crate) use self::node::Node;
pub use self::security::{Credential, Place};

/// Of all of a document's files together.
pub(crate) const MAX_BYTES: usize = 128 << 20;
const MAX_OPERATIONS: usize = 50_000;
/// How many references in a row are followed.
const MAX_HOPS: usize = 32;
/// A map with more members gets an index when a reference first leads through it.
const MAX_SCANNED_MEMBERS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Swagger2,
    OpenApi30,
    /// And any later one.
    OpenApi31,
}

pub(crate) struct Document {
    pub version: Version,
    /// The first is the document itself.
    files: Vec<Result<Node, String>>,
    /// For each large map, by its address, the position of each key.
    indexes: RefCell<HashMap<usize, HashMap<Box<str>, usize>>>,
}

/// One method of one path.
pub(crate) struct Endpoint<'d> {
    pub method: Method,
    pub path: &'d str,
    /// What the path declares for all its methods.
    pub item: &'d Node,
    pub operation: &'d Node,
}

impl Document {
    /// A document that has no other files.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        Self::new(vec![Node::parse(bytes)])
    }

    /// `stamps` gains each file that was tried, whatever the outcome.
    pub fn read(path: &Path, stamps: &mut Stamps) -> Result<Self, String> {
        Self::new(files::read_all(path, stamps))
    }

    fn new(files: Vec<Result<Node, String>>) -> Result<Self, String> {
        let root = files.first().map_or(Ok(&Node::Null), Result::as_ref)?;
        let version = match root.get("openapi").to_text().or_else(|| root.get("swagger").to_text()) {
            Some(number) if number.starts_with('2') => Version::Swagger2,
            Some(number) if number == "3" || number.starts_with("3.0") => Version::OpenApi30,
            Some(number) if number.starts_with("3.") => Version::OpenApi31,
            Some(_) => return Err("its version is none of Swagger 2.0, OpenAPI 3.0 and 3.1".to_owned()),
            None => {
                return Err("it is no OpenAPI document: it has neither `openapi` nor `swagger`".to_owned());
            }
        };
        Ok(Self { version, files, indexes: RefCell::default() })
    }

    pub fn root(&self) -> &Node {
        self.files.first().and_then(|file| file.as_ref().ok()).unwrap_or(&Node::Null)
    }

    /// Every operation in order. A path that cannot be read goes to `warnings`.
    pub fn endpoints(&self, warnings: &mut Vec<String>) -> Result<Vec<Endpoint<'_>>, String> {
        let mut endpoints = Vec::new();
        for (path, item) in
            self.resolve(self.root().get("paths"))?.members().filter(|(path, _)| !path.starts_with("x-"))
        {
            let item = self.resolve(item).unwrap_or_else(|why| {
                warnings.push(format!("the path {path} is left out: {why}"));
                &Node::Null
            });
            for (key, operation) in item.members() {
                let method = Method::from_bytes(key.to_ascii_uppercase().as_bytes());
                let is_known = |method: &Method| {
                    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"]
                        .contains(&method.as_str())
                };
                let Some(method) = method.ok().filter(is_known) else { continue };
                match self.resolve(operation) {
                    Ok(operation) if operation.is_map() => {
                        endpoints.push(Endpoint { method, path, item, operation })
                    }
                    Ok(_) => warnings.push(format!("{method} {path} is left out: it is not an object")),
                    Err(why) => warnings.push(format!("{method} {path} is left out: {why}")),
                }
            }
            if endpoints.len() + warnings.len() > MAX_OPERATIONS {
                return Err(format!("it has more than {MAX_OPERATIONS} operations"));
            }
        }
        Ok(endpoints)
    }

    /// `node`, or what it refers to in the end.
    pub fn resolve<'d>(&'d self, mut node: &'d Node) -> Result<&'d Node, String> {
        for _ in 0..MAX_HOPS {
            match self.target(node)? {
                Some(target) => node = target,
                None => return Ok(node),
            }
        }
        Err("its references run in a circle".to_owned())
    }

    /// What the `$ref` of `node` points at, if it has one.
    pub fn target(&self, node: &Node) -> Result<Option<&Node>, String> {
        self.target_within(node, &mut { MAX_HOPS })
    }

    /// What `parent` has under `key`. Documents in several files put a reference in place of any map or list.
    pub fn member<'d>(&'d self, parent: &'d Node, key: &str) -> &'d Node {
        self.resolve(parent.get(key)).unwrap_or(&Node::Null)
    }

    /// `hops` is how many more references the pointer may lead through.
    fn target_within(&self, node: &Node, hops: &mut usize) -> Result<Option<&Node>, String> {
        let reference = node.get("$ref");
        let Some(text) = reference.as_str() else { return Ok(None) };
        let failure = |why: &str| format!("the reference `{text}` cannot be followed: {why}");
        let (path, fragment) = text.split_once('#').unwrap_or((text, ""));
        let file = match reference {
            Node::Link(link) => link.file.as_ref().map_err(|why| failure(why)).copied()?,
            _ if path.is_empty() => 0,
            _ => return Err(failure("only a local document can refer to other files")),
        };
        let file =
            self.files.get(file).map_or(Ok(&Node::Null), Result::as_ref).map_err(|why| failure(why))?;
        let pointer = percent_decode_str(fragment).decode_utf8_lossy();
        let mut found = file;
        for step in pointer.strip_prefix('/').unwrap_or(&pointer).split_terminator('/') {
            let (parent, step) = (found, step.replace("~1", "/").replace("~0", "~"));
            found = self.child(parent, &step);
            if found.is_null() && *hops > 0 {
                *hops -= 1;
                found = self.target_within(parent, hops)?.map_or(found, |parent| self.child(parent, &step));
            }
        }
        match found {
            Node::Map(_) | Node::List(_) | Node::Bool(_) => Ok(Some(found)),
            _ => Err(failure("nothing is defined there")),
        }
    }

    fn child<'d>(&self, parent: &'d Node, step: &str) -> &'d Node {
        let found = match parent {
            Node::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
            Node::Map(members) if members.len() > MAX_SCANNED_MEMBERS => {
                let mut indexes = self.indexes.borrow_mut();
                let index = || members.iter().map(|(key, _)| key.clone()).zip(0..).collect();
                let position = indexes.entry(members.as_ptr().addr()).or_insert_with(index).get(step);
                position.and_then(|position| members.get(*position)).map(|(_, value)| value)
            }
            _ => Some(parent.get(step)),
        };
        found.unwrap_or(&Node::Null)
    }
}
