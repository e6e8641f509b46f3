//! What a provider implements.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use mullion_access::Pattern;
use mullion_wire::Json;

use crate::workflow::WorkflowBinding;

/// All that a provider implements. Each entry is a definition as an MCP server would list it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Offer {
    /// Tool definitions.
    pub tools: Vec<Json>,
    /// Prompt definitions.
    pub prompts: Vec<Json>,
    /// Resource definitions.
    pub resources: Vec<Json>,
    /// Resource template definitions.
    pub templates: Vec<Json>,
    /// Guidance for the agent.
    pub instructions: Option<String>,
    /// Whether it may have resources that neither a definition nor a template names.
    pub unlisted_resources: bool,
    /// Whether it may answer a call with a task.
    pub tasks: bool,
    /// Which of `tools` are served.
    pub selection: ToolSelection,
    /// Whether its prompts, resources, templates and instructions can differ by tenant or caller. Those here are
    /// then shown to nobody, and [`Provider::content`](super::Provider::content) is asked for each caller's own.
    pub private_content: bool,
    /// What the app is for, unless its settings say.
    pub description: Option<String>,
    /// The tags of `tools`, by name. A tool is grouped by its first, unless the app's `namespaces` name it.
    pub tool_tags: HashMap<String, Vec<String>>,
    /// What each of those tags stands for.
    pub tag_descriptions: BTreeMap<String, String>,
    /// For some of `tools`, by name, another name whose denies, guards and [disabling](ToolSelection::disabled) cover it too.
    pub restricted_as: HashMap<String, String>,
    /// Whether the provider wrote the schemas of `tools` itself, so that they need no check before their first call.
    pub has_valid_schemas: bool,
    /// Whether it is from an earlier run, and [`refresh`](super::Provider::refresh) brings the current one. If it fails the
    /// app's pin or manifest, the app counts as starting.
    pub is_provisional: bool,
    /// What an administrator should know, such as what the provider has left out.
    pub warnings: Vec<String>,
    pub(crate) authored: Arc<AuthoredActions>,
}

/// A registry's actions, which have what a tool definition cannot say: namespaces, tags and workflows.
#[derive(Debug, Default)]
pub(crate) struct AuthoredActions {
    pub actions: Vec<(mullion_surface::Action, Option<WorkflowBinding>)>,
    pub namespaces: Vec<mullion_surface::Namespace>,
}

/// The operator's choice among a provider's tools. The default serves them all.
///
/// The endpoint applies it, so that it can tell a change of this choice from a change of the provider.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolSelection {
    /// If set, only the tools that match are served.
    pub enabled: Option<Vec<Pattern>>,
    /// The tools that match are served to nobody.
    pub disabled: Vec<Pattern>,
    /// Nor are those with exactly these local names. No alias counts here.
    pub withheld: HashSet<String>,
}

impl ToolSelection {
    /// Whether the tool with this local name is served.
    pub fn includes(&self, name: &str) -> bool {
        self.admits(name, &[], &[])
    }

    pub(crate) fn includes_action(&self, action: &mullion_surface::Action) -> bool {
        self.admits(action.name(), action.aliases(), action.restricting_aliases())
    }

    fn admits(&self, name: &str, enabled_as: &[String], disabled_as: &[String]) -> bool {
        let matches = |patterns: &[Pattern], aliases: &[String]| {
            patterns.iter().any(|it| it.matches(name) || aliases.iter().any(|alias| it.matches(alias)))
        };
        self.enabled.as_ref().is_none_or(|enabled| matches(enabled, enabled_as))
            && !matches(&self.disabled, disabled_as)
            && !self.withheld.contains(name)
    }
}

/// A part of what an app has besides tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ContentKind {
    /// Its prompts.
    Prompts,
    /// Its resources and templates, and whether it may have unlisted ones.
    Resources,
    /// Its instructions.
    Instructions,
}
