//! What a list's meaning depends on, besides its text.

use std::path::{Path, PathBuf};

use mullion::access::Slug;

use crate::config::template::Environment;

/// Folders in which clients keep their settings, both in a project and at home.
const CLIENT_FOLDERS: &[&str] =
    &[".claude", ".codex", ".cursor", ".gemini", ".opencode", ".roo", ".vscode", ".zed"];
/// Lists that clients look for at the top of a project, also from its subfolders.
const PROJECT_FILES: &[&str] = &[".mcp.json", "opencode.json", "opencode.jsonc"];

pub(crate) struct ListContext<'a> {
    pub home: Option<PathBuf>,
    pub current_folder: PathBuf,
    pub environment: Environment<'a>,
    /// Slugs that no server may take.
    pub reserved: &'a [Slug],
}

impl ListContext<'_> {
    /// The folder in which a client would run the servers of the list at `file`, which is in `folder`.
    ///
    /// A client starts Mullion where it would start them, so that is the current folder. Only a project's own
    /// list, used from elsewhere, says otherwise.
    pub(super) fn workspace(&self, file: &Path, folder: &Path) -> PathBuf {
        let project = if CLIENT_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            folder.parent()
        } else if PROJECT_FILES.iter().any(|name| file.ends_with(name)) {
            Some(folder).filter(|folder| !self.current_folder.starts_with(folder))
        } else {
            None
        };
        let is_users_own =
            |project: &Path| Some(project) == self.home.as_deref() || project.ends_with(".config/opencode");
        project.filter(|project| !is_users_own(project)).unwrap_or(&self.current_folder).to_owned()
    }
}
