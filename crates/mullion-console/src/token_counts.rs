//! What a tool list costs in tokens.

use std::collections::BTreeMap;

use mullion::ListedTool;
use mullion::surface::{parse_name, prompt_tokens};
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};

const MAX_LISTS: usize = 20_000;

/// The counts of recent lists, by digest: counting is slow, and a page needs every app in every form.
pub(crate) struct TokenCounts(Cache<[u8; 32], usize>);

pub(crate) struct AppCost {
    pub app: String,
    pub tools: usize,
    pub tokens: usize,
}

impl Default for TokenCounts {
    fn default() -> Self {
        Self(Cache::new(MAX_LISTS))
    }
}

impl TokenCounts {
    /// Each app's part of `tools`, costliest first.
    pub(crate) fn by_app(&self, tools: &[ListedTool]) -> Vec<AppCost> {
        let mut apps = BTreeMap::<_, Vec<_>>::new();
        for tool in tools {
            apps.entry(parse_name(&tool.name).0).or_default().push(tool);
        }
        let cost = |(app, tools): (&str, Vec<_>)| AppCost {
            app: app.to_owned(),
            tools: tools.len(),
            tokens: self.of(&tools),
        };
        let mut costs: Vec<_> = apps.into_iter().map(cost).collect();
        costs.sort_by_key(|cost| std::cmp::Reverse(cost.tokens));
        costs
    }

    pub(crate) fn of(&self, tools: &[&ListedTool]) -> usize {
        let definitions = || tools.iter().map(|tool| &*tool.definition);
        let digest = definitions()
            .fold(Sha256::new(), |digest, json| digest.chain_update(json.get()))
            .finalize()
            .into();
        self.0.get(&digest).unwrap_or_else(|| {
            let tokens = prompt_tokens(definitions());
            self.0.insert(digest, tokens);
            tokens
        })
    }
}
