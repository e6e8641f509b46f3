//! All of a document's paths, as its server would match them.

use foldhash::HashMap;
use http::Method;

use super::Operation;
use super::path::PathTemplate;
use crate::document::Endpoint;

/// The paths with each method and number of segments, in lower case. Those of operations that are not served count too.
pub(crate) struct Routes(HashMap<(Method, usize), Vec<PathTemplate>>);

impl Routes {
    pub fn new(endpoints: &[Endpoint<'_>]) -> Self {
        let mut routes = HashMap::<_, Vec<_>>::default();
        for Endpoint { method, path, .. } in endpoints {
            if let Ok(path) = PathTemplate::parse(&path.to_ascii_lowercase()) {
                routes.entry((method.clone(), path.named_segments().count())).or_default().push(path);
            }
        }
        Self(routes)
    }

    /// Whether a server could take `path`, which was made for `own` and is decoded, for another operation's.
    /// Many decode `%2F` before they route or ignore letter case, and all prefer `/users/me` to `/users/{name}`.
    pub fn is_path_of_another(&self, own: &Operation, path: &str) -> bool {
        let written: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let keeps_shape = written.len() == own.path.named_segments().count()
            && own.path.named_segments().zip(&written).all(|(template, text)| template.matches(text));
        let segments: Vec<_> = written.iter().map(|segment| segment.to_ascii_lowercase()).collect();
        self.0.get(&(own.method.clone(), segments.len())).into_iter().flatten().any(|other| {
            // Once `own` no longer matches, any path that does is taken, however little of it is spelled out.
            let wins = !keeps_shape || other.is_narrower(&own.path);
            wins && other.named_segments().zip(&segments).all(|(template, text)| template.matches(text))
        })
    }
}
