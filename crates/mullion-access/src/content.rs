//! Who has an app's prompts and resources.

use crate::{Decision, Policy, Refusal, Rule, Slug, Subject, Target, uri};

/// A prompt or a resource, as a deny names it.
#[derive(Clone, Copy, Debug)]
pub enum ContentName<'a> {
    /// By its local name.
    Prompt(&'a str),
    /// By its URI, or its template.
    Resource(&'a str),
}

impl Policy {
    /// Whether the subject has the prompts and resources that `app` serves under `role`.
    ///
    /// It must hold the role, and not be denied all of its tools. If the role has none, all of the subject's count.
    pub fn decide_content(&self, subject: &Subject, app: &Slug, role: &str) -> Decision<'_> {
        let held = self.holds(subject, app, role);
        let Some(tools) = self.app(app).map(|app| &app.manifest().tools).filter(|_| held.is_offered()) else {
            return held;
        };
        let has_tools = tools.iter().any(|tool| tool.role == role);
        let mut deciding = None;
        for (position, _) in tools.iter().enumerate().filter(|(_, tool)| tool.role == role || !has_tools) {
            match self.decide(subject, app, position) {
                Decision::Offered(_) => return held,
                Decision::Withheld(Refusal::Denied { .. }) => {
                    deciding = deciding.or_else(|| self.deny_without_exception(subject, app, position))
                }
                Decision::Withheld(_) => {}
            }
        }
        deciding.map_or(held, |rule| Decision::Withheld(Refusal::AllToolsDenied { rule }))
    }

    /// A deny that names this prompt or resource.
    pub fn content_deny(&self, subject: &Subject, app: &Slug, name: ContentName<'_>) -> Option<&Rule> {
        self.rules.denies.on_content(subject, app).find(|rule| match (&rule.target, name) {
            (Target::Prompts(_, names), ContentName::Prompt(name)) => names.contains(name),
            (Target::Resources(_, uris), ContentName::Resource(given)) => uri::covers(uris, given),
            _ => false,
        })
    }

    /// A deny of the tool that does not leave the resources. All are asked, so that adding one never gives them back.
    fn deny_without_exception(&self, subject: &Subject, slug: &Slug, position: usize) -> Option<&Rule> {
        let (app, denies) = (self.app(slug)?, &self.rules.denies);
        let name = &app.manifest().tools.get(position)?.name;
        let by_name = denies.on_tree(subject, &app.tools_tree).flatten().map(AsRef::as_ref);
        let deciding = self.decide(subject, slug, position).rule();
        by_name
            .filter(|rule| rule.target.keys().contains(name))
            .chain(deciding)
            .find(|rule| !rule.keep_resources)
    }
}
