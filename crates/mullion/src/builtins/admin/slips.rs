//! Names that are well formed but cannot be meant. A deny or a binding with one would silently do nothing.

use mullion_access::{Pattern, Principal, Slug};

use crate::{Admin, AdminError};

/// Refuses a group's name without `group:`, unless a user has that name too.
pub(super) async fn check_who(admin: &Admin, who: &Principal) -> Result<(), AdminError> {
    if let Some(group) = Principal::group(who.as_str()).ok().filter(|_| !who.is_group())
        && !admin.knows(who).await?
        && admin.knows(&group).await?
    {
        return Err(AdminError::Invalid(format!("there is no user `{who}`; the group is `{group}`")));
    }
    Ok(())
}

/// Refuses an unknown app, an empty list, and a tool's flat name in place of its local one.
pub(super) fn check_tools(
    admin: &Admin,
    app: Option<&Slug>,
    tools: Option<&[Pattern]>,
) -> Result<(), AdminError> {
    let apps = app.map_or_else(|| admin.apps(), |app| Ok(vec![admin.app(app)?]))?;
    if tools.is_some_and(<[_]>::is_empty) {
        return Err(AdminError::Invalid("`tools` is empty; leave it out to deny them all".to_owned()));
    }
    let actions = || apps.iter().flat_map(|app| &app.actions);
    for pattern in tools.into_iter().flatten() {
        if !actions().any(|action| pattern.matches(&action.name))
            && let Some(meant) = actions().find(|action| pattern.matches(&action.flat_name))
        {
            return Err(AdminError::Invalid(format!(
                "`{pattern}` matches nothing: use local names, such as `{}` for `{}`",
                meant.name, meant.flat_name
            )));
        }
    }
    Ok(())
}
