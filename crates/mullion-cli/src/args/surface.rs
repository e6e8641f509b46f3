//! The options that set how tools are shown.

use std::num::NonZeroUsize;

use clap::Args;
use mullion::access::Slug;
use mullion::surface::Options;

use crate::config::{BuiltInApps, Config, ResultLimit, SurfaceKeys};
use crate::failure::{Failure, Outcome};
use crate::output::listed;

// Each of these counts for every app, whatever the config says.
#[derive(Debug, Clone, Default, Args)]
pub(crate) struct SurfaceArgs {
    #[command(flatten)]
    pub keys: SurfaceKeys,
    /// Keep the tool list within this many tokens
    #[arg(long, value_name = "TOKENS")]
    pub budget: Option<NonZeroUsize>,
    /// Cut each result to this many tokens, and keep the rest for mullion_result; 0 is no limit
    #[arg(long, value_name = "TOKENS", value_parser = ResultLimit::parse)]
    pub result_limit: Option<ResultLimit>,
    /// Remove a prefix from the names of one app's tools, as in git=git_, or of every app's; may be repeated
    #[arg(long, alias = "strip_prefix", value_name = "[APP=]PREFIX", value_delimiter = ',', value_parser = strip_prefix)]
    pub strip_prefix: Vec<StripPrefix>,
}

#[derive(Debug, Clone)]
pub(crate) struct StripPrefix {
    app: Option<Slug>,
    prefix: String,
}

fn strip_prefix(text: &str) -> Result<StripPrefix, mullion::access::NameError> {
    Ok(match text.split_once('=') {
        Some((app, prefix)) => StripPrefix { app: Some(app.parse()?), prefix: prefix.to_owned() },
        None => StripPrefix { app: None, prefix: text.to_owned() },
    })
}

impl SurfaceArgs {
    /// The options of the app `slug`, with these in place of its own.
    pub fn over(&self, slug: &Slug, options: Options) -> Options {
        let mut options = self.keys.over(options);
        let given_for =
            |app: Option<&Slug>| self.strip_prefix.iter().rfind(|given| given.app.as_ref() == app);
        if let Some(given) = given_for(Some(slug)).or_else(|| given_for(None)) {
            options.strip_prefix = Some(given.prefix.clone());
        }
        options
    }

    /// Refuses an option that would silently do nothing.
    pub fn check(&self, config: &Config, built_in: &BuiltInApps) -> Outcome {
        if self.strip_prefix.iter().filter(|given| given.app.is_none()).count() > 1 {
            return Err(Failure::usage(
                "--strip-prefix has several prefixes for every app\nhelp: write each as APP=PREFIX",
            ));
        }
        let is_unknown =
            |app: &&Slug| !config.apps.contains_key(app.as_str()) && built_in.app(app.as_str()).is_none();
        match self.strip_prefix.iter().filter_map(|given| given.app.as_ref()).find(is_unknown) {
            Some(app) => Err(Failure::usage(format!(
                "--strip-prefix names the unknown app `{app}`\nhelp: the apps are: {}",
                listed(config.apps.keys())
            ))),
            None => Ok(()),
        }
    }
}
