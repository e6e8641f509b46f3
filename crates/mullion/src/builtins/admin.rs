//! `mullion_admin`: the operations of [`Admin`], as a tool.

use mullion_access::{Effect, Keys, Operations, Pattern, Principal, Rule, Slug, Target, Tenant, TreeName};
use mullion_store::{AuditFilter, Digest, RuleId};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::author::context::Context;
use crate::grant::Grant;
use crate::{
    Admin, AdminError, Builtins, Endpoint, NewKey, Output, Parameter, Registry, RegistryError, Right,
    ToolError, action, mutation, query, router,
};

const AUDIT_PAGE: u32 = 50;
const AUDIT_ARGUMENT_CHARACTERS: u32 = 5000;

#[derive(Deserialize, JsonSchema)]
struct Within {
    /// Act on this tenant alone. Left out: as far as your admin right reaches.
    #[schemars(with = "Option<String>")]
    tenant: Option<Tenant>,
}

/// Declares an input. A misspelt field is refused, since leaving one out can widen a change.
macro_rules! input {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty),* $(,)? }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name { $($(#[$meta])* $field: $kind),* }
    };
}

input!(OfApp {
    #[schemars(with = "String")]
    app: Slug
});
input!(Install {
    #[schemars(with = "String")]
    app: Slug,
    /// Agree to what the app asks for outside its own trees.
    #[serde(default)]
    consent: bool,
});
input!(PinApp {
    #[schemars(with = "String")]
    app: Slug,
    /// The one that `diff` showed. If the tools have changed since, nothing is approved.
    #[schemars(with = "Option<String>")]
    digest: Option<Digest>,
});
input!(Uninstall {
    #[schemars(with = "String")]
    app: Slug,
    /// Also delete its data.
    #[serde(default)]
    purge: bool,
});
input!(Bind {
    #[schemars(with = "String")]
    app: Slug,
    /// A role of the app, or `*`.
    role: String,
    /// A user id, or `group:NAME`.
    #[schemars(with = "String")]
    who: Principal,
});
input!(Member {
    group: String,
    /// A user id, or `group:NAME`.
    #[schemars(with = "String")]
    who: Principal,
});
input!(Deny {
    /// A user id, `group:NAME`, or `*` for everyone.
    #[schemars(with = "String")] who: Principal,
    #[schemars(with = "Option<String>")] app: Option<Slug>,
    /// Local names, whole or with a final `*`. Left out: all of the app, or everything.
    #[schemars(with = "Option<Vec<String>>")] tools: Option<Vec<Pattern>>,
    /// Prompts' local names, likewise.
    #[serde(default)] #[schemars(with = "Vec<String>")] prompts: Vec<Pattern>,
    /// Resources' URIs, likewise.
    #[serde(default)] #[schemars(with = "Vec<String>")] resources: Vec<Pattern>,
});
input!(DataRule {
    /// A user id, or `group:NAME`.
    #[schemars(with = "String")] who: Principal,
    #[schemars(with = "String", extend("enum" = ["allow", "deny"]))] effect: Effect,
    /// Such as `read,scan`, of read, write, delete, scan, call, admin and audit; or `all`.
    #[schemars(with = "String")] operations: Operations,
    /// `a/{app}/{tree}` or an adopted tree. Left out: everything.
    #[schemars(with = "Option<String>")] tree: Option<TreeName>,
    /// A key of the tree, or a prefix with a final `*`.
    #[schemars(with = "Option<String>")] keys: Option<Pattern>,
});
input!(RemoveRule { rule: RuleId });
input!(CreateKey { #[schemars(with = "String")] user: Principal, label: Option<String> });
input!(OfUser {
    #[schemars(with = "String")]
    user: Principal
});
input!(RevokeKey { key_id: String });
input!(Explain {
    #[schemars(with = "String")]
    user: Principal,
    /// An action's flat name.
    tool: String,
});
input!(Audit {
    #[schemars(with = "Option<String>")] user: Option<Principal>,
    /// The id of the last record of the page before.
    before: Option<i64>,
});
input!(Nothing {});

#[derive(Serialize)]
struct Added {
    added_rules: Vec<RuleId>,
}

#[derive(Serialize)]
struct Pinned {
    digest: String,
    roles: Vec<crate::RoleChange>,
}

#[derive(Serialize)]
struct CreatedKey<'a> {
    key_id: &'a str,
    key: &'a str,
}

/// The caller's own admin right, narrowed to the tenant that the call names.
struct CallerAdmin(Admin);

impl Parameter<()> for CallerAdmin {
    fn extract(context: &Context) -> Result<Self, ToolError> {
        let crate::Common(Within { tenant }) = crate::Common::extract(context)?;
        let endpoint = Endpoint { runtime: Grant::of(&context.0.permit)?.access.runtime.clone() };
        let admin = endpoint.admin(context.caller()).map_err(tool_error)?;
        tenant.map_or(Ok(admin.clone()), |tenant| admin.within(tenant)).map(Self).map_err(tool_error)
    }
}

fn tool_error(error: AdminError) -> ToolError {
    ToolError::new(error.to_string())
}

fn done<T>(result: Result<T, AdminError>) -> Result<(), ToolError> {
    result.map(drop).map_err(tool_error)
}

fn as_json(result: Result<impl Serialize, AdminError>) -> Result<Output, ToolError> {
    Output::json(&result.map_err(tool_error)?)
}

/// One group reads and one changes, so that an auditor is shown only the first.
pub(super) fn groups() -> Result<[Builtins; 2], RegistryError> {
    let admin = || router("admin").describe("Administer apps and who may use them.").common::<Within>();
    let reading = [
        query("apps")
            .describe("List apps, with their state, roles and bindings.")
            .handle(async |CallerAdmin(admin), Nothing {}| as_json(admin.apps())),
        query("diff")
            .describe("Show how an app's tools and their roles differ from its pin.")
            .handle(async |CallerAdmin(admin), OfApp { app }| as_json(admin.diff(&app))),
        query("groups")
            .describe("List memberships.")
            .handle(async |CallerAdmin(admin), Nothing {}| as_json(admin.memberships().await)),
        query("rules")
            .describe("List rules.")
            .handle(async |CallerAdmin(admin), Nothing {}| as_json(admin.rules().await)),
        query("guards")
            .describe("List guards.")
            .handle(async |CallerAdmin(admin), Nothing {}| as_json(admin.guards().await)),
        query("keys")
            .describe("List keys.")
            .handle(async |CallerAdmin(admin), Nothing {}| as_json(admin.keys().await)),
        query("users")
            .describe("List people, with their keys, groups, bindings and rules.")
            .handle(async |CallerAdmin(admin), Nothing {}| as_json(admin.people().await)),
        query("explain")
            .describe("Say why a user has an action, or not.")
            .handle(async |CallerAdmin(admin), Explain { user, tool }| as_json(admin.explain(&user, &tool))),
        query("audit").describe("Read the audit log, newest first.").handle(audit),
    ];
    let changing = [
        action("install").describe("Install an app that the host offers.").handle(
            async |CallerAdmin(admin), Install { app, consent }| done(admin.install(&app, consent, []).await),
        ),
        action("upgrade").describe("Take on an app's current manifest.").handle(
            async |CallerAdmin(admin), Install { app, consent }| done(admin.upgrade(&app, consent).await),
        ),
        action("enable")
            .describe("Switch an app on.")
            .handle(async |CallerAdmin(admin), OfApp { app }| done(admin.enable(&app).await)),
        mutation("disable")
            .describe("Switch an app off.")
            .handle(async |CallerAdmin(admin), OfApp { app }| done(admin.disable(&app).await)),
        mutation("uninstall").describe("Uninstall an app.").handle(
            async |CallerAdmin(admin), Uninstall { app, purge }| done(admin.uninstall(&app, purge).await),
        ),
        mutation("pin").describe("Approve an app's tools.").handle(pin),
        mutation("unpin")
            .describe("Let an app follow its providers again.")
            .handle(async |CallerAdmin(admin), OfApp { app }| done(admin.unpin(&app).await)),
        action("bind").describe("Give a role.").handle(bind),
        mutation("unbind").describe("Take a role back.").handle(
            async |CallerAdmin(admin), Bind { app, role, who }| done(admin.unbind(&app, &role, who).await),
        ),
        action("add_member").describe("Put a user or group into a group.").handle(add_member),
        mutation("remove_member").describe("Take one out.").handle(
            async |CallerAdmin(admin), Member { group, who }| {
                done(admin.remove_member(named(&group)?, who).await)
            },
        ),
        mutation("deny").describe("Withhold tools, prompts or resources.").handle(deny),
        mutation("add_rule").describe("Allow or deny operations on data.").handle(add_rule),
        mutation("remove_rule")
            .describe("Remove a rule.")
            .handle(async |CallerAdmin(admin), RemoveRule { rule }| done(admin.remove_rule(rule).await)),
        action("create_key").describe("Make a key, shown this once.").handle(create_key),
        mutation("revoke_key")
            .describe("Revoke a key.")
            .handle(async |CallerAdmin(admin), RevokeKey { key_id }| done(admin.revoke_key(&key_id).await)),
        mutation("remove_user")
            .describe("Remove a person, with all that is stored for them.")
            .handle(async |CallerAdmin(admin), OfUser { user }| done(admin.remove_user(&user).await)),
    ];
    let group = |right, actions: Vec<_>| {
        Builtins::new(
            Slug::mullion(),
            right,
            Registry::new().merge(actions.into_iter().fold(admin(), crate::Router::add))?,
        )
    };
    Ok([group(Right::Audit, reading.into())?, group(Right::Admin, changing.into())?])
}

fn named(group: &str) -> Result<Principal, ToolError> {
    Principal::typed_group(group).map_err(|error| ToolError::new(error.to_string()))
}

async fn pin(CallerAdmin(admin): CallerAdmin, PinApp { app, digest }: PinApp) -> Result<Output, ToolError> {
    let pinned = async {
        let diff = admin.diff(&app)?;
        admin.pin_reviewed(&app, digest.unwrap_or(diff.digest.clone().try_into()?)).await?;
        Ok(Pinned { digest: diff.digest, roles: diff.roles })
    };
    as_json(pinned.await)
}

async fn bind(CallerAdmin(admin): CallerAdmin, Bind { app, role, who }: Bind) -> Result<(), ToolError> {
    done(admin.bind(&app, &role, who).await)
}

async fn add_member(CallerAdmin(admin): CallerAdmin, Member { group, who }: Member) -> Result<(), ToolError> {
    done(admin.add_member(named(&group)?, who).await)
}

async fn deny(
    CallerAdmin(admin): CallerAdmin,
    Deny { who, app, tools, prompts, resources }: Deny,
) -> Result<Output, ToolError> {
    if tools.as_ref().is_some_and(Vec::is_empty) {
        return Err(ToolError::new("`tools` is empty; leave it out to deny them all"));
    }
    let mut rules = Rule::denies_of_content(&who, app.as_ref(), &prompts, &resources);
    if rules.is_empty() || tools.is_some() {
        rules.extend(Rule::denies(&who, app.as_ref(), tools.as_deref()));
    }
    added(admin.add_rules(rules).await)
}

fn added(rules: Result<Vec<RuleId>, AdminError>) -> Result<Output, ToolError> {
    as_json(rules.map(|added_rules| Added { added_rules }))
}

async fn add_rule(CallerAdmin(admin): CallerAdmin, input: DataRule) -> Result<Output, ToolError> {
    let target = match (input.tree, input.keys) {
        (Some(tree), keys) => Target::Tree(tree, keys.map(Keys::from).unwrap_or_default()),
        (None, None) => Target::Cluster,
        (None, Some(_)) => return Err(ToolError::new("`keys` needs a `tree`.")),
    };
    let mut rule = Rule::allow(input.who, input.operations, target);
    rule.effect = input.effect;
    added(admin.add_rules([rule]).await)
}

async fn create_key(
    CallerAdmin(admin): CallerAdmin,
    CreateKey { user, label }: CreateKey,
) -> Result<Output, ToolError> {
    let new = NewKey { label: label.unwrap_or_default(), ..NewKey::new(user) };
    let (key, secret) = admin.create_key(new).await.map_err(tool_error)?;
    Output::json(&CreatedKey { key_id: &key.id, key: secret.expose_secret() })
}

async fn audit(CallerAdmin(admin): CallerAdmin, Audit { user, before }: Audit) -> Result<Output, ToolError> {
    let mut filter = AuditFilter::default();
    (filter.who, filter.before_id) = (user.map(|user| user.to_string()), before);
    filter.argument_characters = Some(AUDIT_ARGUMENT_CHARACTERS);
    let mut records = admin.audit(filter, AUDIT_PAGE + 1).await.map_err(tool_error)?;
    let has_more = records.len() > AUDIT_PAGE as usize;
    records.truncate(AUDIT_PAGE as usize);
    let output = Output::json(&records)?;
    Ok(match records.last().filter(|_| has_more) {
        Some(last) => {
            output.and(format!("There are older records. For the next page, give `before`: {}.", last.id))
        }
        None => output,
    })
}
