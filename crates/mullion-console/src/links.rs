//! The addresses of the pages that others lead to.

use std::fmt::Display;

use mullion::access::Principal;

use crate::page_url::PageUrl;

/// The page of a person or a group. `tenant` may be empty.
pub(crate) fn principal(who: &Principal, tenant: impl Display) -> PageUrl {
    match who.group_name() {
        Some(name) => PageUrl::new("/console/groups/show").with("name", name),
        None => PageUrl::new("/console/people/show").with("id", who),
    }
    .with("tenant", tenant)
}

pub(crate) fn view_as(who: &Principal, tenant: impl Display) -> PageUrl {
    PageUrl::new("/console/view-as").with("user", who).with("tenant", tenant)
}

/// The form for a new `deny` or `guard`, which leads `back` when it is saved.
pub(crate) fn restrict(kind: &str, back: &PageUrl) -> PageUrl {
    PageUrl::new(format!("/console/rules/{kind}")).with("back", back)
}
