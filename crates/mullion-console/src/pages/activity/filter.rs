//! The records that an address asks for. Names are taken as people type them.

use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use mullion::access::{Keys, Pattern, Principal, Slug, Tenant};
use mullion::store::{AuditFilter, AuditKind, Verdict};
use mullion::{Admin, closest, did_you_mean};

use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::text;

/// A statement takes only so many arguments.
const MAX_ACTIONS: usize = 2000;
const NAMES_SEARCHED: u32 = 100;

pub(super) const VERDICTS: [Verdict; 3] = [Verdict::Allowed, Verdict::Denied, Verdict::Failed];
pub(super) const KINDS: [(AuditKind, &str); 3] =
    [(AuditKind::Call, "Calls"), (AuditKind::Change, "Changes"), (AuditKind::SignIn, "Refused sign-ins")];

pub(super) struct Range {
    pub key: &'static str,
    pub label: &'static str,
    pub step: SignedDuration,
    steps: u8,
}

const DAY: Range = Range { key: "", label: "24 hours", step: SignedDuration::from_mins(30), steps: 48 };
pub(super) const RANGES: [Range; 4] = [
    Range { key: "1h", label: "1 hour", step: SignedDuration::from_mins(1), steps: 60 },
    DAY,
    Range { key: "7d", label: "7 days", step: SignedDuration::from_hours(3), steps: 56 },
    Range { key: "90d", label: "90 days", step: SignedDuration::from_hours(36), steps: 60 },
];

impl Range {
    pub fn interval(&self) -> Result<NonZeroU32, Problem> {
        u32::try_from(self.step.as_secs()).and_then(NonZeroU32::try_from).map_err(Problem::internal)
    }

    /// The round time at which a chart of the range begins, and its steps. The first and the last are only partly in it.
    pub fn steps_from(&self, since: Timestamp) -> Result<(Timestamp, usize), Problem> {
        let step = self.step.as_secs();
        Ok((
            Timestamp::from_second(since.as_second() / step * step).map_err(Problem::internal)?,
            usize::from(self.steps) + 1,
        ))
    }
}

pub(super) struct Query {
    pub admin: Admin,
    pub filter: AuditFilter,
    pub range: Range,
    /// How a name was read, or why it may be misspelt.
    pub hints: Vec<String>,
    /// The user that it is about, if there is a page for one.
    pub person: Option<Principal>,
}

impl Query {
    pub async fn of(viewer: &Viewer, here: &PageUrl) -> Result<Self, Problem> {
        let range = RANGES.into_iter().find(|range| range.key == here.get("range")).unwrap_or(DAY);
        let mut filter = AuditFilter::default();
        filter.since = Some(Timestamp::now() - range.step * range.steps.into());
        filter.verdict = VERDICTS.into_iter().find(|verdict| verdict.as_str() == here.get("verdict"));
        filter.kind = KINDS.into_iter().map(|(kind, _)| kind).find(|kind| kind.as_str() == here.get("kind"));
        let mut query = Self { admin: viewer.admin(None)?, filter, range, hints: Vec::new(), person: None };
        if let Some(tenant) = here.parse("tenant")? {
            query.in_tenant(tenant).await?;
        }
        if !here.get("who").is_empty() {
            query.by_user(here.get("who")).await?;
        }
        if !here.get("app").is_empty() {
            query.of_app(here.get("app").to_lowercase().parse()?)?;
        }
        if let Some(action) = here.parse("action")? {
            query.of_action(action)?;
        }
        Ok(query)
    }

    async fn in_tenant(&mut self, typed: Tenant) -> Result<(), Problem> {
        let known = self.admin.tenants().await?;
        let alike = known.iter().find(|it| !known.contains(&typed) && is_alike(it.as_str(), typed.as_str()));
        match alike {
            Some(tenant) => self.hints.push(format!("This is the tenant {tenant}.")),
            None => self.hints.extend(self.admin.doubt_about_tenant(&typed).await?.map(sentence)),
        }
        self.admin = self.admin.clone().within(alike.cloned().unwrap_or(typed))?;
        Ok(())
    }

    /// The id as it is typed if it has any record, or else one that differs by its letter case, or whose name that is.
    async fn by_user(&mut self, typed: &str) -> Result<(), Problem> {
        let mut who = typed.to_owned();
        if !self.has_records(typed).await? {
            let (users, (grants, _)) =
                (self.admin.users()?, self.admin.find_grants(typed, NAMES_SEARCHED).await?);
            let named =
                grants.iter().filter(|it| it.name.as_deref().is_some_and(|name| is_alike(name, typed)));
            let alike =
                users.iter().filter(|it| is_alike(it.as_str(), typed)).chain(named.map(|it| &it.user));
            let candidates: Vec<_> = alike.map(ToString::to_string).chain([typed.to_lowercase()]).collect();
            for candidate in candidates {
                if self.has_records(&candidate).await? {
                    self.hints.push(format!("This is the user {candidate}."));
                    who = candidate;
                    break;
                }
            }
            if let Some(user) = Principal::user(typed).ok().filter(|_| who == typed) {
                self.hints.extend(self.admin.doubt_about(&user).await?.map(sentence));
            }
        }
        if let Ok(user) = Principal::user(&who) {
            let has_page = self.admin.knows(&user).await? || mullion_oidc::issuer_of(&who).is_some();
            self.person = has_page.then_some(user);
        }
        self.filter.who = Some(who);
        Ok(())
    }

    async fn has_records(&self, who: &str) -> Result<bool, Problem> {
        let mut filter = AuditFilter::default();
        (filter.who, filter.argument_characters) = (Some(who.to_owned()), Some(0));
        Ok(!self.admin.audit(filter, 1).await?.is_empty())
    }

    fn of_app(&mut self, slug: Slug) -> Result<(), Problem> {
        if self.admin.app(&slug).is_err() && slug != Slug::mullion() {
            let apps = self.admin.apps()?;
            let meant = did_you_mean(closest(slug.as_str(), apps.iter().map(|app| app.slug.as_str())));
            self.hints.push(sentence(format!("there is no app `{slug}` now{meant}")));
        }
        self.filter.app = Some(slug);
        Ok(())
    }

    /// The log has flat names. A local name, or one in other letter case, stands for the flat names that it fits.
    fn of_action(&mut self, typed: Pattern) -> Result<(), Problem> {
        let mut apps = self.admin.apps()?;
        apps.retain(|app| self.filter.app.as_ref().is_none_or(|wanted| app.slug == *wanted));
        let actions = || apps.iter().flat_map(|app| &app.actions);
        let (start, is_whole) = (typed.as_keys().representative(), matches!(typed.as_keys(), Keys::Key(_)));
        let fits = |name: &str| {
            (!is_whole || name.len() == start.len())
                && name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
        };
        let mut found = Vec::new();
        if !actions().any(|action| typed.matches(&action.flat_name)) {
            found.extend(
                actions().filter(|it| fits(&it.name) || fits(&it.flat_name)).map(|it| it.flat_name.clone()),
            );
        }
        match &found[..] {
            [] => self.filter.action = Some(typed),
            many if many.len() > MAX_ACTIONS => {
                return Err(Problem::invalid("that fits too many actions: name the app too"));
            }
            [first, rest @ ..] => {
                let others = if rest.is_empty() {
                    String::new()
                } else {
                    format!(" and {}", text::count(rest.len(), "other"))
                };
                self.hints.push(format!("This is the action {first}{others}."));
                // A call that was made by that very name, and refused, is recorded under it.
                found.extend(is_whole.then(|| start.to_owned()));
                self.filter.action_among = found;
            }
        }
        Ok(())
    }
}

fn is_alike(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() {
        one.eq_ignore_ascii_case(other)
    } else {
        one.to_lowercase() == other.to_lowercase()
    }
}

fn sentence(doubt: String) -> String {
    format!("Check the spelling: {doubt}")
}
