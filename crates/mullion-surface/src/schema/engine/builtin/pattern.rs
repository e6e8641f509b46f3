//! Patterns without look-around, back-references or Unicode classes. They match in linear time.

use regex_lite::Regex;

/// What JavaScript's `\s` and `\S` match, as the inside of a class. The engine's own are ASCII only.
const SPACE: &str = r"\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}";
const NOT_SPACE: &str = concat!(
    r"\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}",
    r"\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}"
);

#[derive(Debug, Clone)]
pub(super) struct Pattern {
    pub source: String,
    regex: Regex,
}

impl Pattern {
    pub fn new(source: &str) -> Option<Self> {
        let (mut translated, mut is_in_class) = (String::new(), false);
        let mut characters = source.chars();
        while let Some(character) = characters.next() {
            if character != '\\' {
                is_in_class = character == '[' || (is_in_class && character != ']');
                translated.push(character);
                continue;
            }
            let (open, close) = if is_in_class { ("", "") } else { ("[", "]") };
            match characters.next()? {
                's' => translated.extend([open, SPACE, close]),
                'S' => translated.extend([open, NOT_SPACE, close]),
                escaped => translated.extend(['\\', escaped]),
            }
        }
        Some(Self { source: source.to_owned(), regex: Regex::new(&translated).ok()? })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }
}
