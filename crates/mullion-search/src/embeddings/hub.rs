//! Downloads a model from Hugging Face into the cache that its other clients use.
//!
//! `hf-hub` does this too, but cannot be built without its Xet storage client.

use std::error::Error;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use reqwest::blocking::{Client, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};

use super::error::{Cause, ModelError};

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
/// Only models packaged for sentence-transformers have this.
pub(super) const POOLING: &str = "1_Pooling/config.json";

/// The longest wait for a reply, or for more of one.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The folder that holds the named model's files.
pub(super) fn fetch(model: &str) -> Result<PathBuf, ModelError> {
    Hub::from_env()?.fetch(model)
}

struct Hub {
    cache: PathBuf,
    endpoint: String,
    token: Option<String>,
    offline: bool,
}

impl Hub {
    fn from_env() -> Result<Self, ModelError> {
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
        let is_true = |value: String| matches!(value.to_lowercase().as_str(), "1" | "on" | "yes" | "true");
        Ok(Self {
            cache: path("HF_HUB_CACHE").or_else(|| Some(home?.join("hub"))).ok_or(ModelError::NoCache)?,
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned()),
            token: text("HF_TOKEN"),
            offline: text("HF_HUB_OFFLINE").is_some_and(is_true),
        })
    }

    fn fetch(&self, model: &str) -> Result<PathBuf, ModelError> {
        if !is_model_name(model) {
            return Err(ModelError::NotFound(model.to_owned()));
        }
        let root = self.cache.join(format!("models--{}", model.replace('/', "--")));
        let (main, snapshots) = (root.join("refs").join("main"), root.join("snapshots"));
        let cached = fs::read_to_string(&main).map(|commit| snapshots.join(commit.trim()));
        if let Ok(snapshot) = cached
            && [CONFIG, TOKENIZER, WEIGHTS].iter().all(|file| snapshot.join(file).is_file())
        {
            return Ok(snapshot);
        }

        let failed = |file, cause: Cause| ModelError::Download {
            model: model.to_owned(),
            file,
            reason: explain(&*cause),
        };
        let commit = self.resolve(model).map_err(|cause| failed(CONFIG, cause))?;
        let snapshot = snapshots.join(&commit);
        // The weights come last, so a snapshot that has them is whole.
        for file in [CONFIG, POOLING, TOKENIZER, WEIGHTS] {
            let path = snapshot.join(file);
            if !path.is_file() {
                self.download(model, &commit, file, &path).map_err(|cause| failed(file, cause))?;
            }
        }
        save(commit.as_bytes(), &main).map_err(|error| ModelError::file(&main, error))?;
        Ok(snapshot)
    }

    /// The commit that the model's main branch is at.
    fn resolve(&self, model: &str) -> Result<String, Cause> {
        let response = self.request(Method::HEAD, model, "main", CONFIG)?.error_for_status()?;
        let commit = response.headers().get("x-repo-commit").and_then(|value| value.to_str().ok());
        let commit =
            commit.filter(|commit| commit.len() >= 40 && commit.bytes().all(|b| b.is_ascii_hexdigit()));
        Ok(commit.ok_or("the reply names no commit; is HF_ENDPOINT a Hugging Face hub?")?.to_owned())
    }

    fn download(&self, model: &str, commit: &str, file: &str, path: &Path) -> Result<(), Cause> {
        let response = self.request(Method::GET, model, commit, file)?;
        if file == POOLING && response.status() == StatusCode::NOT_FOUND {
            return Ok(());
        }
        Ok(save(response.error_for_status()?, path)?)
    }

    fn request(&self, method: Method, model: &str, revision: &str, file: &str) -> Result<Response, Cause> {
        if self.offline {
            return Err("it is not in the cache, and HF_HUB_OFFLINE is set".into());
        }
        // The hub names the commit before it redirects to its storage, which does not.
        let within_hub = Policy::custom(|attempt| match attempt.previous().first() {
            Some(first) if first.origin() == attempt.url().origin() => Policy::default().redirect(attempt),
            _ => attempt.stop(),
        });
        let redirects = if method == Method::HEAD { within_hub } else { Policy::default() };
        let client = Client::builder().timeout(TIMEOUT).redirect(redirects).build()?;
        let url = format!("{}/{model}/resolve/{revision}/{file}", self.endpoint.trim_end_matches('/'));
        let request = client.request(method, url);
        Ok(self.token.iter().fold(request, |request, token| request.bearer_auth(token)).send()?)
    }
}

/// `name` or `owner/name`. It becomes part of a path and of a URL, so nothing else passes.
fn is_model_name(model: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    model.splitn(2, '/').all(is_part)
}

/// Writes the whole file or nothing.
fn save(mut content: impl Read, path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // A temporary file is private by default, and a cache filled while an image is built is read by another user.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    io::copy(&mut content, &mut file)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// An HTTP error alone says that a request failed; its sources say why.
fn explain(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests;
