//! What a short text costs, without the tokenizer's vocabulary, which takes tens of megabytes.

/// About the `o200k_base` tokens in `text`, and more often too many than too few.
pub fn estimate_tokens(text: &str) -> usize {
    let chars: Vec<char> = text.chars().collect();
    let runs = chars.chunk_by(|a, b| {
        a.is_ascii_alphabetic() && b.is_ascii_lowercase() || a.is_ascii_digit() && b.is_ascii_digit()
    });
    let mut quarters = 0;
    for run in runs {
        quarters += match run {
            [' '] => 0,
            [first, ..] if first.is_ascii_digit() => 4 * run.len().div_ceil(3),
            [first, ..] if first.is_ascii_alphabetic() => word_quarters(run),
            _ => run.iter().map(|c| [4, 3, 5, 12].get(c.len_utf8() - 1).unwrap_or(&4)).sum(),
        };
    }
    // A space is a part of the word after it, but never of a number.
    let spaces = chars.windows(2).filter(|pair| matches!(pair, [' ', next] if !next.is_alphabetic()));
    quarters.div_ceil(4) + spaces.count()
}

/// Four letters make a token, but letters that cannot be pronounced are not in the vocabulary.
fn word_quarters(word: &[char]) -> usize {
    let is_consonant = |c: &char| !"aeiouy".contains(c.to_ascii_lowercase());
    word.len().max(4) + 2 * word.windows(3).filter(|letters| letters.iter().all(is_consonant)).count()
}
