//! Reads all pages of a list.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::connection::state::{Connection, TaskMode, TaskSupport};
use super::description::ServerDescription;
use super::error::ClientError;
use super::options::Diagnostic;
use super::request::builder::RequestBuilder;
use crate::json::members::{Members, text};
use crate::protocol::meta::OPEN_GROUPS;
use crate::{Json, List, Object, RpcError, to_json};

pub(crate) async fn read_all(
    connection: &Arc<Connection>,
    description: &ServerDescription,
    list: List,
    deadline: Instant,
) -> Result<Vec<Json>, ClientError> {
    // Tools are asked for even if undeclared: small servers forget to declare them.
    if list != List::Tools && !description.declares(list) {
        return Ok(Vec::new());
    }
    let mut pages = Pages::default();
    match pages.read(connection, list, deadline).await {
        Ok(None) => {}
        Ok(Some(fault)) => {
            connection.report(Diagnostic::Fault, &format!("{} was cut short: {fault}", list.method()))
        }
        Err(error) if pages.count > 0 => {
            connection.report(
                Diagnostic::Fault,
                &format!("page {} of {} failed: {error}", pages.count + 1, list.method()),
            );
        }
        Err(error) if error.has_code(RpcError::METHOD_NOT_FOUND) => {}
        Err(ClientError::Rpc(_)) if !description.declares(list) => {}
        Err(error) => return Err(error),
    }
    if list == List::Tools && description.tasks {
        *connection.task_support.lock() =
            Some(Arc::new(pages.entries.iter().filter_map(|tool| support(tool)).collect()));
    }
    Ok(pages.entries)
}

pub(crate) async fn task_support(
    connection: &Arc<Connection>,
    description: &ServerDescription,
) -> Result<Arc<TaskSupport>, ClientError> {
    if let Some(known) = connection.task_support.lock().clone() {
        return Ok(known);
    }
    let tools =
        read_all(connection, description, List::Tools, deadline_after(connection.options.start_timeout))
            .await;
    let tools =
        tools.map_err(|error| ClientError::Unreachable(format!("its tools could not be listed: {error}")))?;
    Ok(Arc::new(tools.iter().filter_map(|tool| support(tool)).collect()))
}

/// `duration` from now, even if that is longer than a clock can count.
fn deadline_after(duration: Duration) -> Instant {
    Instant::now() + duration.min(Duration::from_secs(u32::MAX.into()))
}

fn support(tool: &RawValue) -> Option<(String, TaskMode)> {
    let tool = Members::of(tool)?;
    let support = Members::of(tool.get("execution")?)?.read("taskSupport")?;
    Some((tool.read("name")?, support))
}

#[derive(Default)]
struct Pages {
    entries: Vec<Json>,
    count: usize,
    bytes: usize,
    /// What the pages before this one named.
    names: HashSet<String>,
    cursors: HashSet<String>,
}

impl Pages {
    /// Reads to the end, or up to a fault, which it describes.
    async fn read(
        &mut self,
        connection: &Arc<Connection>,
        list: List,
        deadline: Instant,
    ) -> Result<Option<String>, ClientError> {
        let options = &connection.options;
        let mut cursor: Option<Json> = None;
        let meta =
            (list == List::Tools).then(|| Object::from_iter([(OPEN_GROUPS.to_owned(), to_json(&true))]));
        loop {
            let request = RequestBuilder::new(connection, list.method())
                .params(cursor.as_deref().map(|json| ("cursor", json)));
            let page = request
                .start_with_meta(meta.as_ref())
                .result_within(deadline.saturating_duration_since(Instant::now()))
                .await?;
            let malformed = || ClientError::Malformed(format!("it has no array `{}`", list.member()));
            let entries: Option<Vec<&RawValue>> = match page.text(list.member()) {
                Some(entries) => serde_json::from_str(entries).map_err(|_| malformed())?,
                None => None,
            };
            let gained = self.add(entries.unwrap_or_default(), list);
            self.bytes += page.size();
            if self.entries.len() > options.max_entries {
                self.entries.truncate(options.max_entries);
                return Ok(Some(format!("it has more than {} entries", options.max_entries)));
            }
            // A cursor goes back as it came, also if it is a number.
            let next = page.get("nextCursor").filter(|next| !matches!(next.get(), "null" | "false"));
            let Some(next) = next else { return Ok(None) };
            // An empty cursor is a real one to some servers and the end to others, which then start over.
            let is_blank = |cursor: &RawValue| cursor.get() == r#""""#;
            if !gained && cursor.as_deref().is_some_and(is_blank) {
                return Ok(None);
            }
            if !self.cursors.insert(next.get().to_owned()) {
                return Ok((!is_blank(next)).then(|| "its cursors go round in a circle".to_owned()));
            }
            if self.count >= options.max_pages {
                return Ok(Some(format!("it has more than {} pages", options.max_pages)));
            }
            if self.bytes > options.max_message_bytes {
                return Ok(Some(connection.too_long()));
            }
            cursor = Some(next.to_owned());
        }
    }

    /// Adds a page, less what earlier pages had. Says whether anything was new.
    fn add(&mut self, entries: Vec<&RawValue>, list: List) -> bool {
        let key = match list {
            List::Tools | List::Prompts => "name",
            List::Resources => "uri",
            List::Templates => "uriTemplate",
        };
        let before = self.entries.len();
        // A name that is twice on one page is no fault of paging, so both entries are kept.
        let mut names = Vec::new();
        for entry in entries {
            let name = Members::of(entry).and_then(|members| text(members.get(key)?));
            let name = name.map_or_else(|| entry.get().to_owned(), Into::into);
            if !self.names.contains(&name) {
                names.push(name);
                self.entries.push(entry.to_owned());
            }
        }
        self.names.extend(names);
        self.count += 1;
        self.entries.len() > before
    }
}
