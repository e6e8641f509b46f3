//! Matching URIs against RFC 6570 templates.
//!
//! The RFC defines only expansion. A variable here runs to the next literal, in one pass with no backtracking.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

#[derive(Debug, Clone)]
pub(crate) struct UriTemplate {
    head: String,
    /// Each run of adjacent expressions, with the literal after it.
    parts: Vec<(Vec<Expression>, String)>,
}

#[derive(Debug, Clone)]
struct Expression {
    operator: Option<char>,
    names: Vec<String>,
    exploded: bool,
}

type Variables = BTreeMap<String, String>;

impl UriTemplate {
    pub fn new(template: &str) -> Self {
        let mut pieces = template.split('{');
        let head = pieces.next().unwrap_or_default().to_owned();
        let mut parts: Vec<(Vec<Expression>, String)> = Vec::new();
        for fragment in pieces {
            let (expression, literal) = fragment.split_once('}').unwrap_or((fragment, ""));
            let mut run =
                parts.pop_if(|(_, literal)| literal.is_empty()).map(|(run, _)| run).unwrap_or_default();
            run.push(Expression::new(expression));
            parts.push((run, literal.to_owned()));
        }
        Self { head, parts }
    }

    /// The variables' values, if `uri` is an expansion of the template.
    pub fn matches(&self, uri: &str) -> Option<Variables> {
        let mut variables = Variables::new();
        let mut rest = uri.strip_prefix(&self.head)?;
        for (index, (run, literal)) in self.parts.iter().enumerate() {
            let is_last = index + 1 == self.parts.len();
            let (mut text, after) =
                if is_last { (rest.strip_suffix(literal)?, "") } else { rest.split_once(literal)? };
            for (position, expression) in run.iter().enumerate() {
                let next_lead = run.get(position + 1).and_then(Expression::lead);
                let from = usize::from(expression.lead().is_some() && expression.lead() == next_lead);
                let end = next_lead.and_then(|lead| Some(from + text.get(from..)?.find(lead)?));
                let (own, others) = text.split_at_checked(end.unwrap_or(text.len()))?;
                expression.read(own, &mut variables)?;
                text = others;
            }
            rest = after;
        }
        rest.is_empty().then_some(variables)
    }
}

impl Expression {
    fn new(text: &str) -> Self {
        let operator = text.chars().next().filter(|first| "+#./;?&".contains(*first));
        let list = operator.and_then(|operator| text.strip_prefix(operator)).unwrap_or(text);
        let names =
            list.split(',').filter_map(|name| name.split(['*', ':']).next()).map(str::to_owned).collect();
        Self { operator, names, exploded: list.contains('*') }
    }

    /// The character that an expansion starts with, unless it is empty.
    fn lead(&self) -> Option<char> {
        self.operator.filter(|operator| *operator != '+')
    }

    fn read(&self, text: &str, variables: &mut Variables) -> Option<()> {
        let text = match self.lead() {
            Some(_) if text.is_empty() => return Some(()),
            Some(lead) => text.strip_prefix(lead)?,
            None if text.is_empty() => return None,
            None => text,
        };
        let decode = |value: &str| Some(percent_decode_str(value).decode_utf8().ok()?.into_owned());
        if matches!(self.operator, Some('?' | '&' | ';')) {
            for (name, value) in text.split(['&', ';']).map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            {
                if self.names.iter().any(|known| known == name) {
                    variables.insert(name.to_owned(), decode(value)?);
                }
            }
            return Some(());
        }
        let spans_segments = self.exploded || matches!(self.operator, Some('+' | '#'));
        let separator = self.operator.filter(|operator| "./".contains(*operator)).unwrap_or(',');
        for (name, value) in self.names.iter().zip(text.splitn(self.names.len(), separator)) {
            if !spans_segments && value.contains(['/', '?', '#']) {
                return None;
            }
            variables.insert(name.clone(), decode(value)?);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::UriTemplate;

    #[test]
    fn reads_variables_back_out_of_an_expansion() {
        let cases = [
            ("n://{id}/data", "n://12/data", Some("id=12")),
            ("n://{id}/data", "n://1/2/data", None),
            ("n://{id}/data", "n:///data", None),
            ("n://{id}", "m://1", None),
            ("n://{id}", "n://caf%C3%A9", Some("id=café")),
            ("file:///{+path}.md", "file:///a/b.md.md", Some("path=a/b.md")),
            ("r://{owner}/{repo}/contents{/path*}", "r://o/r/contents/a/b", Some("owner=o path=a/b repo=r")),
            ("r://{owner}/{repo}/contents{/path*}", "r://o/r/contents", Some("owner=o repo=r")),
            ("s://{kind}{?q,limit}", "s://doc?limit=3&q=a%20b", Some("kind=doc limit=3 q=a b")),
            ("s://x{/a}{/b}", "s://x/1/2", Some("a=1 b=2")),
            ("broken://{", "broken://é", Some("=é")),
        ];
        for (template, uri, expected) in cases {
            let pairs =
                |found: super::Variables| found.iter().map(|(k, v)| format!("{k}={v}")).collect::<Vec<_>>();
            let found = UriTemplate::new(template).matches(uri).map(|found| pairs(found).join(" "));
            assert_eq!(found.as_deref(), expected, "{template} against {uri}");
        }
    }
}
