//! The first reply for a result that is over its limit.

use mullion_wire::{Json, Object, to_json};
use serde_json::value::RawValue;

use crate::content::{self, Content, push_line};
use crate::document::{Document, Format};
use crate::reply::text_block;
use crate::{outline, pieces, tokens};

/// The least limit that has room for the note on how to get the rest.
pub const MIN_LIMIT: usize = 100;
/// The first reply only has to show what the result is like, so it stays small whatever the limit.
const BEGINNING_TOKENS: usize = 800;
const OUTLINE_TOKENS: usize = 700;
/// Up to this share of the limit goes to the short blocks that stay as they are.
const SHORT_BLOCKS_SHARE: usize = 8;

/// What stands in for a result that is over its limit.
#[derive(Debug)]
pub struct Cut {
    /// For the caller.
    pub reply: Object,
    /// To be kept: the result's text, and its structured content if that says something else.
    pub kept: Vec<Document>,
}

/// `None` if `result` is within `limit` tokens. What must be kept gets `id`, and ids that begin with it.
pub fn cut(result: &Object, limit: usize, id: &str) -> Option<Cut> {
    let mut content = Content::of(result);
    if content.fits(limit) {
        return None;
    }
    let uri = match content.texts.as_slice() {
        [only] => only.uri.clone(),
        _ => None,
    };
    let Division { long_texts, short_blocks } = divide(&mut content, limit / SHORT_BLOCKS_SHARE);
    let ids = [id.to_owned(), format!("{id}s")];
    let document = |(id, text): (String, String)| {
        let tokens = tokens::estimate(&text);
        Document::new(id, text, tokens)
    };
    let kept: Vec<_> = ids.into_iter().zip(long_texts).map(document).collect();
    let (main, structured) = kept.split_first()?;

    let room = limit - limit / SHORT_BLOCKS_SHARE;
    let end = pieces::end(main.text(), main.json_span(), 0, BEGINNING_TOKENS.min(room / 4));
    let beginning = &main.text()[..end];
    let next = (end < main.text().len()).then_some(end);
    let note =
        note(main, structured.first(), uri.as_deref(), end, room.saturating_sub(tokens::count(beginning)));

    let media = content.media.iter().filter_map(|block| owned(block));
    let blocks = [text_block(beginning), text_block(&note)].into_iter().chain(short_blocks).chain(media);
    let mut others = result.clone();
    others.retain(|key| !matches!(key, "content" | "structuredContent"));
    let mut reply: Object = [("content".to_owned(), to_json(&blocks.collect::<Vec<_>>()))]
        .into_iter()
        .chain(others.iter().map(|(key, value)| (key.to_owned(), value.to_owned())))
        .collect();
    main.mark(&mut reply, next);
    Some(Cut { reply, kept })
}

fn owned(block: &str) -> Option<Json> {
    RawValue::from_string(block.to_owned()).ok()
}

struct Division {
    /// The text first, unless it is short. Then the structured content, unless it is the text's twin.
    long_texts: Vec<String>,
    short_blocks: Vec<Json>,
}

/// Lets links and a short text stay in the reply while there is `room`. Further links become lines of the text.
fn divide(content: &mut Content<'_>, mut room: usize) -> Division {
    // A block that follows a long one is often a status, such as an exit code or the way to the next page.
    let status = match content.texts.as_slice() {
        [_, last] if last.uri.is_none() && tokens::fits(&last.text, room) => Some(last.text.clone()),
        _ => None,
    };
    let mut text = content.take_text();
    let structured = content.structured.filter(|structured| !content::is_twin(structured, &text));
    let mut take_room =
        |text: &str| tokens::fits(text, room).then(|| room -= tokens::count(text).min(room)).is_some();

    let staying = content.links.iter().take_while(|link| take_room(link)).count();
    let (staying, further) = content.links.split_at(staying);
    let mut short_blocks: Vec<_> = staying.iter().filter_map(|link| owned(link)).collect();
    if !text.is_empty() && (structured.is_some() || !further.is_empty()) && take_room(&text) {
        short_blocks.insert(0, text_block(&std::mem::take(&mut text)));
    } else if let Some(status) = status.filter(|status| take_room(status)) {
        // As a last line it would spoil a table. JSON is an item like the one before it.
        if !status.trim_start().starts_with(['{', '[']) {
            text.truncate(text.len() - status.len());
        }
        short_blocks.push(text_block(&status));
    }
    further.iter().for_each(|link| push_line(&mut text, link));

    let texts = [text].into_iter().chain(structured.map(str::to_owned));
    Division { long_texts: texts.filter(|text| !text.is_empty()).collect(), short_blocks }
}

/// Says how to get the rest, and then as much of each outline as `room` allows.
fn note(
    main: &Document,
    structured: Option<&Document>,
    uri: Option<&str>,
    end: usize,
    room: usize,
) -> String {
    let selectors = if main.format == Format::Text { "" } else { "`path`, `fields`, " };
    let mut note = format!(
        "[Cut. The whole has {} tokens, {} bytes. Call mullion_result with id \"{}\" and {selectors}`find` or offset {end}.]\n",
        main.tokens(),
        main.text().len(),
        main.id(),
    );
    let second = structured.map(|it| (format!("Its structuredContent has id \"{}\".\n", it.id()), it));
    let reserved = tokens::count(&note) + second.as_ref().map_or(0, |(line, _)| tokens::count(line));
    let each = OUTLINE_TOKENS.min(room.saturating_sub(reserved) / (1 + second.iter().len()));

    let source = uri.map(|uri| format!("It is the resource {uri}\n")).unwrap_or_default();
    note += &shorten(source + &outline::of(main), each);
    if let Some((line, structured)) = second {
        note += &(line + &shorten(outline::of(structured), each));
    }
    note
}

fn shorten(mut outline: String, limit: usize) -> String {
    const MORE: &str = "…\n";
    if !tokens::fits(&outline, limit) {
        let Some(limit) = limit.checked_sub(tokens::count(MORE) + 1) else { return String::new() };
        outline.truncate(pieces::end(&outline, None, 0, limit));
        outline += MORE;
    }
    outline
}
