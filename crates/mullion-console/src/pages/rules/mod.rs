//! Rules and guards: the list, the forms that add one, and the preview that comes before any change.

pub(super) mod deny;
pub(super) mod guard;
pub(super) mod review;

use std::collections::BTreeSet;

use askama::Template;
use mullion::access::{Pattern, Principal, Slug};
use mullion::{Admin, AppStatus};

use super::{MAX_SUGGESTIONS, Page, Suggestions, render};
use crate::fields::Fields;
use crate::links;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::{Paged, Pager};
use crate::widgets::restrictions::Restrictions;

const ROWS_PER_PAGE: usize = 25;
const LIST: &str = "/console/rules";

#[derive(Template)]
#[template(path = "rules.html")]
struct RulesPage {
    viewer: Viewer,
    here: PageUrl,
    rules: (Restrictions, Pager),
    guards: (Restrictions, Pager),
}

pub(super) async fn list(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let (admin, is_who, app_name) = (viewer.admin(None)?, here.search("who"), here.get("app").to_lowercase());
    let is_about = |app: Option<&Slug>| app_name.is_empty() || app.is_none_or(|app| app.as_str() == app_name);
    let mut rules =
        admin.rules_where(|rule| is_about(rule.target.app()) && is_who(&[rule.who.as_str()])).await?;
    let mut guards = admin.guards().await?;
    guards.retain(|it| {
        is_about(Some(&it.item.app)) && is_who(&[it.item.who.as_ref().map_or("*", Principal::as_str)])
    });
    // What can be changed here comes first, and the newest of that.
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.id));
    guards.sort_by_key(|guard| std::cmp::Reverse(guard.id));
    let rules = Paged::new(rules, ROWS_PER_PAGE, "rule", &here, "rules");
    let guards = Paged::new(guards, ROWS_PER_PAGE, "guard", &here, "guards");
    let rules = (Restrictions::new(rules.items, Vec::new(), &here), rules.pager);
    let guards = (Restrictions::new(Vec::new(), guards.items, &here), guards.pager);
    render(&RulesPage { viewer, here, rules, guards })
}

/// What the two forms suggest.
struct Choices {
    names: Suggestions,
    apps: Vec<Slug>,
    /// The app that the form names so far.
    app: Option<AppStatus>,
}

impl Choices {
    async fn of(admin: &Admin, draft: &Fields) -> Result<Self, Problem> {
        let all = admin.apps()?;
        let apps = all.iter().take(MAX_SUGGESTIONS).map(|app| app.slug.clone()).collect();
        let app = all.into_iter().find(|app| app.slug.as_str() == draft.get("app"));
        Ok(Self { names: Suggestions::of(admin).await?, apps, app })
    }

    fn tools(&self) -> BTreeSet<&str> {
        self.app.iter().flat_map(|app| &app.actions).map(|action| action.name.as_str()).collect()
    }

    /// A link from a cell of the matrix names a role, which stands for its tools.
    fn expand_role(&self, draft: &mut Fields) {
        let of_role =
            self.app.iter().flat_map(|app| &app.actions).filter(|action| action.role == draft.get("role"));
        let names: Vec<_> = of_role.map(|action| action.name.as_str()).collect();
        if !names.is_empty() {
            draft.set("tools", names.join(", "));
        }
    }
}

/// `None` stands for all of them.
fn tools(form: &Fields) -> Result<Option<Vec<Pattern>>, Problem> {
    Ok(Some(form.parse_items("tools")?).filter(|tools| !tools.is_empty()))
}

/// Where to go when the change is made or given up. It is always a page of the console.
fn way_back(given: &str) -> &str {
    let is_own = given.starts_with("/console/") && given.bytes().all(|byte| byte.is_ascii_graphic());
    if is_own { given } else { LIST }
}
