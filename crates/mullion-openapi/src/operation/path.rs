//! A path with variables in it.

use percent_encoding::percent_decode_str;

pub(crate) struct PathTemplate {
    pub segments: Vec<Segment>,
    /// Some documents tell operations apart by a fixed query in the path.
    pub query: String,
    /// How much of it is spelled out.
    pub literal_bytes: usize,
}

/// What stands between two slashes: some text, then each variable with the text that follows it.
pub(crate) struct Segment {
    pub start: String,
    pub variables: Vec<(String, String)>,
}

impl PathTemplate {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.split('#').next().unwrap_or_default();
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        if has_dot_segment(&percent_decode_str(path).decode_utf8_lossy()) || path.contains(char::is_control) {
            return Err("its path would lead out of the API's URL".to_owned());
        }
        let segments = path.strip_prefix('/').unwrap_or(path).split('/').map(Segment::parse);
        let segments = segments.collect::<Option<Vec<_>>>().ok_or("its path has a `{` with no `}`")?;
        let literal_bytes = segments.iter().flat_map(Segment::literals).map(str::len).sum();
        // A variable in the query is declared as a parameter too, and is sent as that.
        let fixed: Vec<_> = query.split('&').filter(|pair| !pair.contains('{')).collect();
        Ok(Self { segments, query: fixed.join("&"), literal_bytes })
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flat_map(|segment| &segment.variables).map(|(name, _)| name.as_str())
    }

    /// Whether a server would take it in place of `other`, where both match. One that only divides a variable, as
    /// `{base}...{head}` does `{range}`, is another way to write the same request.
    pub fn is_narrower(&self, other: &Self) -> bool {
        let mut pairs = self.named_segments().zip(other.named_segments());
        self.literal_bytes > other.literal_bytes
            && pairs.all(|(own, its)| own.variables.len() <= its.variables.len().max(1))
    }

    /// Its segments but the empty one that a final slash makes.
    pub fn named_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| !segment.start.is_empty() || !segment.variables.is_empty())
    }
}

impl Segment {
    fn parse(text: &str) -> Option<Self> {
        let mut pieces = text.split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        let variable =
            |piece: &str| piece.split_once('}').map(|(name, after)| (name.to_owned(), after.to_owned()));
        Some(Self { start, variables: pieces.map(variable).collect::<Option<_>>()? })
    }

    fn literals(&self) -> impl Iterator<Item = &str> {
        [&self.start].into_iter().chain(self.variables.iter().map(|(_, after)| after)).map(String::as_str)
    }

    /// Whether some values of its variables give `text`.
    pub fn matches(&self, text: &str) -> bool {
        let Some(rest) = text.strip_prefix(&self.start) else { return false };
        let Some(((_, end), others)) = self.variables.split_last() else { return rest.is_empty() };
        let Some(mut rest) = rest.strip_suffix(end.as_str()) else { return false };
        for (_, after) in others {
            let Some((_, later)) = rest.split_once(after.as_str()) else { return false };
            rest = later;
        }
        !rest.is_empty()
    }
}

/// Whether `path` has `.` or `..` between what any server takes for separators.
pub(crate) fn has_dot_segment(path: &str) -> bool {
    path.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}
