//! A caller's tool list app by app, and what it costs. Every report of tokens is made from this.

use std::sync::Arc;

use mullion_access::Slug;
use mullion_wire::RpcError;

use super::client::{Client, ListedTool};
use crate::content;
use crate::decision::AccessContext;
use crate::runtime::Runtime;
use crate::tool_list::{self, ClientProfile, VisibleApp};

/// One caller's tool list. Nothing of it is rendered or counted until it is asked for.
pub struct Listing {
    runtime: Arc<Runtime>,
    apps: Vec<ListedApp>,
    instructions: Option<String>,
}

/// One app's part of a [`Listing`], or that of one slug's built-ins.
#[derive(Clone)]
pub struct ListedApp {
    runtime: Arc<Runtime>,
    visible: VisibleApp,
}

impl Client {
    /// Keeps each app in its form, whatever the endpoint's budget is.
    pub fn without_budget(self) -> Self {
        self.narrow(|view| view.ignores_budget = true)
    }

    /// The tokens that the endpoint keeps each list within, if it has a budget.
    pub fn budget(&self) -> Option<usize> {
        self.endpoint.runtime.snapshot.load().host.budget
    }

    /// The caller's [tools](Self::tools), by app.
    pub async fn listing(&self) -> Result<Listing, RpcError> {
        let runtime = &self.endpoint.runtime;
        let access = tool_list::wait_for_apps(AccessContext::new(runtime, &self.requester)?).await?;
        let apps =
            tool_list::visible_apps(&access, ClientProfile::new(self.revision, &self.capabilities())).await?;
        let apps = apps.into_iter().filter(|visible| !visible.actions.is_empty());
        Ok(Listing {
            runtime: runtime.clone(),
            apps: apps.map(|visible| ListedApp { runtime: runtime.clone(), visible }).collect(),
            instructions: content::reference_instructions(
                &access,
                tool_list::tokens_for_instructions(&access),
            ),
        })
    }
}

impl Listing {
    /// The apps in the order of their slugs, and then the built-ins.
    pub fn apps(&self) -> &[ListedApp] {
        &self.apps
    }

    /// The tokens of the instructions that the caller is given when it connects.
    pub fn instruction_tokens(&self) -> usize {
        self.instructions.as_deref().map_or(0, |text| self.runtime.lists.text_tokens(text))
    }

    /// What it all costs in each request to a model: every app's tools, and the instructions.
    pub fn tokens(&self) -> usize {
        self.apps.iter().map(ListedApp::tokens).sum::<usize>() + self.instruction_tokens()
    }
}

impl ListedApp {
    /// Its slug, which is empty for a registry that is served alone.
    pub fn slug(&self) -> &str {
        self.visible.app.slug.as_ref().map_or("", Slug::as_str)
    }

    /// Whether it is of built-in tools.
    pub fn is_builtin(&self) -> bool {
        self.visible.app.is_builtin()
    }

    /// The flat names of the caller's actions in it.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.visible.actions.iter().map(|action| self.visible.app.catalog.flat_name(action))
    }

    /// The tools that carry those.
    pub fn tools(&self) -> Vec<ListedTool> {
        let VisibleApp { app, actions, view } = &self.visible;
        let fragment = self.runtime.lists.get(app, actions.clone(), view.clone());
        let definitions: Vec<_> =
            serde_json::from_slice(&[&b"["[..], &fragment, b"]"].concat()).unwrap_or_default();
        definitions.into_iter().map(ListedTool::new).collect()
    }

    /// Whether its [`tokens`](Self::tokens) are known already.
    pub fn is_counted(&self) -> bool {
        let VisibleApp { app, actions, view } = &self.visible;
        self.runtime.lists.has_prompt_tokens(app, actions.clone(), view.clone())
    }

    /// The [tokens](crate::surface::prompt_tokens) of its tools. Counting takes a while the first time.
    pub fn tokens(&self) -> usize {
        let VisibleApp { app, actions, view } = &self.visible;
        self.runtime.lists.prompt_tokens(app, actions.clone(), view.clone())
    }
}
