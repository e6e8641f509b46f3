//! One page of a long list.

use askama::Template;

use super::text;
use crate::page_url::PageUrl;

pub(crate) struct Paged<T> {
    pub items: Vec<T>,
    pub pager: Pager,
}

#[derive(Template)]
#[template(path = "pager.html")]
pub(crate) struct Pager {
    noun: &'static str,
    first: usize,
    last: usize,
    total: usize,
    previous: Option<PageUrl>,
    next: Option<PageUrl>,
}

impl askama::filters::HtmlSafe for Pager {}

impl<T> Paged<T> {
    /// The page that `here` names in `parameter`, or the nearest that there is.
    pub fn new(all: Vec<T>, size: usize, noun: &'static str, here: &PageUrl, parameter: &str) -> Self {
        let (total, pages) = (all.len(), all.len().div_ceil(size).max(1));
        let page = here.get(parameter).parse().unwrap_or(1).clamp(1, pages);
        let skipped = (page - 1) * size;
        let link = |page: usize| (1..=pages).contains(&page).then(|| here.with(parameter, page));
        let (first, last) = (skipped + 1, total.min(skipped + size));
        let pager = Pager { noun, first, last, total, previous: link(page - 1), next: link(page + 1) };
        Self { items: all.into_iter().skip(skipped).take(size).collect(), pager }
    }

    /// The same page with other items, which were made from these.
    pub fn with_items<U>(self, items: Vec<U>) -> Paged<U> {
        Paged { items, pager: self.pager }
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Paged<U> {
        Paged { items: self.items.into_iter().map(change).collect(), pager: self.pager }
    }
}
