//! The style sheet, the script and the icon.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use mullion::store::Digest;

use crate::problem::Problem;

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// An asset's URL. It changes with the assets, so that a browser may keep them.
pub(crate) fn url(name: &str) -> String {
    static VERSION: LazyLock<Digest> = LazyLock::new(|| Digest::of(ASSETS.map(|(.., text)| text).concat()));
    format!("/console/assets/{name}?v={:.12}", *VERSION)
}

pub(crate) async fn serve(Path(name): Path<String>) -> Result<impl IntoResponse, Problem> {
    let found = ASSETS.into_iter().find(|(known, ..)| *known == name);
    let (_, kind, text) = found.ok_or_else(|| Problem::not_found("the console has no such file"))?;
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=86400")], text))
}
