use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use tempfile::TempDir;

use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A hub on loopback that answers each path with `reply`.
fn hub(cache: &TempDir, reply: fn(&str) -> String) -> Hub {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(reply(head[0].split(' ').nth(1).unwrap()).as_bytes()).unwrap();
        }
    });
    Hub { cache: cache.path().to_owned(), endpoint, token: None, offline: false }
}

fn response(status: &str, header: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\n{header}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn working(path: &str) -> String {
    if path.ends_with(POOLING) {
        response("404 Not Found", "x-error-code: EntryNotFound", "")
    } else if path.ends_with(WEIGHTS) {
        response("302 Found", "location: /storage", "")
    } else {
        response("200 OK", &format!("x-repo-commit: {COMMIT}"), path)
    }
}

#[test]
fn downloads_once_into_the_standard_layout() {
    let cache = TempDir::new().unwrap();
    let hub = hub(&cache, working);
    let folder = hub.fetch("owner/model").unwrap();
    assert_eq!(folder, cache.path().join("models--owner--model/snapshots").join(COMMIT));
    assert_eq!(fs::read_to_string(folder.join(WEIGHTS)).unwrap(), "/storage");

    let offline = Hub { offline: true, ..hub };
    assert_eq!(offline.fetch("owner/model").unwrap(), folder);
    assert!(offline.fetch("owner/other").unwrap_err().to_string().contains("HF_HUB_OFFLINE"));
}

#[test]
fn a_broken_download_is_not_kept() {
    let cache = TempDir::new().unwrap();
    let cut_short = |path: &str| working(path).trim_end_matches("/storage").to_owned();
    let error = hub(&cache, cut_short).fetch("owner/model").unwrap_err();
    assert!(matches!(error, ModelError::Download { file: WEIGHTS, .. }), "{error}");

    let folder = hub(&cache, working).fetch("owner/model").unwrap();
    assert_eq!(fs::read_to_string(folder.join(WEIGHTS)).unwrap(), "/storage");
}

#[test]
fn a_refusal_names_the_model_and_the_status() {
    let cache = TempDir::new().unwrap();
    let error =
        hub(&cache, |_| response("404 Not Found", "server: hub", "")).fetch("owner/typo").unwrap_err();
    let message = error.to_string();
    assert!(message.contains("`owner/typo`") && message.contains("404"), "{message}");
}

#[test]
fn neither_a_name_nor_a_commit_leaves_the_cache() {
    let cache = TempDir::new().unwrap();
    let hub = hub(&cache, |_| response("200 OK", "x-repo-commit: ../../elsewhere", ""));
    for name in ["", "./missing", "/missing", "owner/..", "a/b/c", "owner/model?x"] {
        assert!(matches!(hub.fetch(name), Err(ModelError::NotFound(_))), "{name}");
    }
    assert!(hub.fetch("owner/model").unwrap_err().to_string().contains("names no commit"));
    assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
}
