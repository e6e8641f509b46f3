//! Requests for prompts, resources and completions.

use std::sync::Arc;

use mullion_wire::{Method, Peer, Reference, Reply, Request, RpcError};

use super::call::serve;
use super::standing::Standing;
use crate::catalogue::Served;
use crate::provider::Provider;

/// An app that may have something, and its provider that would.
pub(super) type Owner = (Arc<Served>, Arc<dyn Provider>);

impl Standing {
    pub(super) async fn serve_content(self, mut request: Request, peer: Peer) -> Result<Reply, RpcError> {
        let (owners, missing) = match &mut request.method {
            Method::GetPrompt { name, .. } | Method::Complete { reference: Reference::Prompt(name) } => {
                let missing = RpcError::invalid_params(format!("Unknown prompt: {name}"));
                let found =
                    self.content_apps().find_map(|served| Some((served, served.content.prompts.get(name)?)));
                let Some((served, prompt)) = found else { return Err(missing) };
                name.clone_from(&prompt.local);
                (vec![(served.clone(), prompt.provider.clone())], missing)
            }
            Method::ReadResource { uri } => (self.owners_of(uri), RpcError::resource_not_found(uri)),
            Method::Complete { reference: Reference::Resource(uri) } => {
                let found =
                    self.content_apps().find_map(|served| Some((served, served.content.templates.get(uri)?)));
                let owners = found.map_or_else(
                    || self.owners_of(uri),
                    |(served, it)| vec![(served.clone(), it.provider.clone())],
                );
                (owners, RpcError::invalid_params(format!("Unknown resource: {uri}")))
            }
            _ => return Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
        };
        let is_guess =
            matches!(&request.method, Method::ReadResource { uri } if self.declared_owner(uri).is_none());
        for (served, provider) in owners {
            let Some(permit) = self.clone().permit_content(served) else { continue };
            match serve(&provider, permit, request.clone(), peer.clone()).await {
                Err(_) if is_guess => {}
                outcome => return outcome,
            }
        }
        Err(missing)
    }

    /// The apps to ask for a resource, among those that the caller has.
    ///
    /// A URI that nobody declares, such as a link in a tool's result, goes only to the apps that use its scheme
    /// or, failing those, that declare no resource at all: one app's URIs are not shown to every other.
    pub(super) fn owners_of(&self, uri: &str) -> Vec<Owner> {
        if let Some(owner) = self.declared_owner(uri) {
            return vec![owner];
        }
        let open: Vec<_> = self.content_apps().filter(|served| !served.content.unlisted.is_empty()).collect();
        let scheme_is_known = open.iter().any(|served| served.content.lists_scheme_of(uri));
        let is_likely = |served: &Served| match scheme_is_known {
            true => served.content.lists_scheme_of(uri),
            false => open.len() == 1 || served.content.lists_nothing(),
        };
        let likely = open.iter().filter(|served| is_likely(served));
        likely
            .flat_map(|served| served.content.unlisted.iter().map(|it| (Arc::clone(served), it.clone())))
            .collect()
    }

    /// A listed resource beats a template, and of two apps the first by slug has it.
    fn declared_owner(&self, uri: &str) -> Option<Owner> {
        let listed =
            self.content_apps().find_map(|served| Some((served, served.content.resources.get(uri)?)));
        let templated =
            || self.content_apps().find_map(|served| Some((served, served.content.template_for(uri)?)));
        listed.or_else(templated).map(|(served, item)| (served.clone(), item.provider.clone()))
    }
}
