//! Keys, by their hashes.

use std::time::SystemTime;

use foldhash::HashMap;
use mullion_access::{Principal, Tenant};

use crate::caller::{Caller, Credential};
use crate::settings::User;

/// Whom a key stands for.
pub(crate) struct KeyHolder {
    pub caller: Caller,
    pub other_tenants: Vec<Tenant>,
    pub expires: Option<SystemTime>,
    /// Whether its admin right ends at its tenant, whoever its user is.
    pub confined: bool,
}

impl KeyHolder {
    pub fn new(digest: [u8; 32], user: Principal, tenant: Tenant, other_tenants: Vec<Tenant>) -> Self {
        Self {
            caller: Caller::authenticated(user, tenant, Credential::Key(digest)),
            other_tenants,
            expires: None,
            confined: false,
        }
    }

    pub fn is_live(&self) -> bool {
        self.expires.is_none_or(|expires| expires > SystemTime::now())
    }

    pub fn permits(&self, tenant: &Tenant) -> bool {
        self.caller.tenant_id() == tenant || self.other_tenants.contains(tenant)
    }
}

/// Looking up a hash leaks nothing of the key through timing.
pub(crate) type KeyTable = HashMap<[u8; 32], KeyHolder>;

/// The settings' keys. One that two users share stands for neither.
pub(super) fn of_users(users: &[User]) -> KeyTable {
    let (mut table, mut shared) = (KeyTable::default(), Vec::new());
    for (user, digest) in users.iter().filter_map(|user| Some((user, user.key_sha256?))) {
        let holder = KeyHolder::new(digest, user.id.clone(), user.tenant.clone(), user.other_tenants.clone());
        if let Some(other) = table.insert(digest, holder).filter(|other| *other.caller.principal() != user.id)
        {
            crate::log::error!(user = %user.id, other = other.caller.user(), "two users have one key, so it is refused");
            shared.push(digest);
        }
    }
    for digest in &shared {
        table.remove(digest);
    }
    table
}
