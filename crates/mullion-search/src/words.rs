//! Cuts text in any script into words whose spelling no longer depends on case, accents or width.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// What to do with a word such as `getUser` or `GitHub`, besides giving its parts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compounds {
    KeepWhole,
    PartsOnly,
}

/// The words of `text`, in order.
pub(crate) fn words(text: &str, compounds: Compounds) -> Vec<String> {
    let chars: Vec<char> = if text.is_ascii() { text.chars().collect() } else { normalize(text).collect() };
    let mut words = Vec::new();
    for run in chars.chunk_by(|&a, &b| CharClass::of(a) == CharClass::of(b)) {
        match run.first().map(|&first| CharClass::of(first)) {
            Some(CharClass::Spaced) => push_identifier(run, compounds, &mut words),
            Some(CharClass::Unspaced) => push_pairs(run, &mut words),
            Some(CharClass::Separator) | None => {}
        }
    }
    words
}

/// The letters and digits of `text` alone, so that `get_user`, `getUser` and `Get user` are equal.
pub(crate) fn letters_and_digits(text: &str) -> String {
    fold_case(normalize(text).filter(|&c| CharClass::of(c) != CharClass::Separator))
}

#[derive(PartialEq)]
enum CharClass {
    Separator,
    Spaced,
    /// Of a script in which spaces do not mark words (or, in Korean, do not set particles apart).
    Unspaced,
}

impl CharClass {
    fn of(c: char) -> Self {
        match c {
            _ if !c.is_alphanumeric() && (c.is_ascii() || !is_combining_mark(c)) => Self::Separator,
            '\u{0E00}'..='\u{109F}' // Thai, Lao, Tibetan, Myanmar
            | '\u{1780}'..='\u{17FF}' // Khmer
            | '\u{3005}'..='\u{30FF}' // Kana
            | '\u{AC00}'..='\u{D7AF}' => Self::Unspaced, // Hangul
            _ if is_ideograph(c) => Self::Unspaced,
            _ => Self::Spaced,
        }
    }
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}

/// NFKC, less the marks that people leave out when they type.
fn normalize(text: &str) -> impl Iterator<Item = char> {
    let optional = |c: &char| {
        matches!(c,
            '\u{00AD}' // soft hyphen
            | '\u{0300}'..='\u{036F}' // Latin, Greek and Cyrillic accents
            | '\u{0591}'..='\u{05BD}' | '\u{05C1}' | '\u{05C2}' // Hebrew points
            | '\u{0640}' | '\u{064B}'..='\u{065F}' // Arabic elongation and vowels
            | '\u{FE00}'..='\u{FE0F}' // variation selectors
        )
    };
    text.nfkd().filter(move |c| !optional(c)).nfc()
}

/// Going by way of upper case makes `ß` equal `ss`, and `ς` equal `σ`.
fn fold_case(chars: impl Iterator<Item = char>) -> String {
    let mut folded = String::new();
    for c in chars {
        if c.is_ascii() {
            folded.push(c.to_ascii_lowercase());
        } else {
            folded.extend(c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase));
        }
    }
    folded
}

fn push_identifier(run: &[char], compounds: Compounds, words: &mut Vec<String>) {
    let mut rest = run;
    while let Some((part, tail)) = camel_case_boundary(rest).and_then(|at| rest.split_at_checked(at)) {
        words.push(fold_case(part.iter().copied()));
        rest = tail;
    }
    words.push(fold_case(rest.iter().copied()));
    if rest.len() < run.len() && compounds == Compounds::KeepWhole {
        words.push(fold_case(run.iter().copied()));
    }
}

/// Where the second part of a camel-case word begins: `get|User`, `HTTP|Server`, but not in `URLs`.
fn camel_case_boundary(word: &[char]) -> Option<usize> {
    (1..word.len()).find(|&at| match word.get(at - 1..) {
        Some([before, this, after @ ..]) if this.is_uppercase() => {
            let lowercase = after.iter().take_while(|c| c.is_lowercase());
            let starts_word = lowercase.clone().next().is_some() && !lowercase.eq(&['s']);
            before.is_lowercase() || starts_word
        }
        _ => false,
    })
}

/// Without a dictionary, overlapping pairs of characters stand in for words. An ideograph is one by itself too.
fn push_pairs(run: &[char], words: &mut Vec<String>) {
    words.extend(run.windows(2).map(String::from_iter));
    words.extend(run.iter().filter(|&&c| run.len() == 1 || is_ideograph(c)).map(char::to_string));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_and_folds() {
        for (text, expected) in [
            ("API-get_user.v2", "api get user v2"),
            ("parseHTTPResponse", "parse http response parsehttpresponse"),
            ("PRs, URLs", "prs urls"),
            ("listS3Buckets", "list s3 buckets lists3buckets"),
            ("Straße STRASSE Cafe\u{301} CAFÉ ｆｉｌｅ", "strasse strasse cafe cafe file"),
            ("ΟΔΌΣ οδός", "οδοσ οδοσ"),
            ("创建issue", "创建 创 建 issue"),
            ("ﾃﾞｰﾀ", "デー ータ"),
            ("फ़ाइल पढ़ें", "फ़ाइल पढ़ें"),
            ("\u{FEFF} \u{2764}\u{FE0F} -", ""),
        ] {
            assert_eq!(words(text, Compounds::KeepWhole).join(" "), expected);
        }
    }
}
