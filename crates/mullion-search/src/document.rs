//! What is searched.

/// The texts of one action. A text that it lacks is empty.
#[derive(Debug, Clone, Default)]
pub struct Document<'a> {
    /// The slug of the action's app.
    pub app: &'a str,
    /// The action's name within its app.
    pub name: &'a str,
    /// The name shown to people.
    pub title: &'a str,
    /// The whole description. Its first sentence counts for more than the rest.
    pub description: &'a str,
    /// Each parameter's name and description.
    pub parameters: Vec<(&'a str, &'a str)>,
    /// Whether its author advises against it. It then ranks lower, unless the query is its exact name.
    pub is_deprecated: bool,
}

impl Document<'_> {
    /// The description's first sentence or line, and what follows it.
    pub(crate) fn summary_and_details(&self) -> (&str, &str) {
        let text = self.description.trim();
        let next = text.chars().skip(1);
        let end = text.char_indices().zip(next).find(|&((_, this), next)| {
            matches!(this, '\n' | '。') || (matches!(this, '.' | '!' | '?') && next.is_whitespace())
        });
        end.and_then(|((at, _), _)| text.split_at_checked(at)).unwrap_or((text, ""))
    }
}
