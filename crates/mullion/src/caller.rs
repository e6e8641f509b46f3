//! Who is asking.

/// An authenticated caller. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Caller {
    user: std::sync::Arc<str>,
    tenant: std::sync::Arc<str>,
}

impl Caller {
    /// The user's id.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The tenant that the caller acts in.
    pub fn tenant(&self) -> &str {
        &self.tenant
    }
}
