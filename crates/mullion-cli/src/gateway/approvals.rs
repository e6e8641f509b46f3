//! Where a request for approval is answered, and who is told of it.

use std::time::Duration;

use mullion::{ApprovalEvent, ApprovalSettings};
use serde::Serialize;
use tokio::sync::OnceCell;
use url::Url;

use crate::config::ApprovalsConfig;

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(5);

/// Made at the first notice, since that reads the system's certificates.
static CLIENT: OnceCell<reqwest::Client> = OnceCell::const_new();

#[derive(Serialize)]
struct Notice {
    text: String,
    #[serde(flatten)]
    event: ApprovalEvent,
}

/// `root` is what the console's path is below.
pub(super) fn settings(config: &ApprovalsConfig, root: &Url) -> ApprovalSettings {
    let mut settings = ApprovalSettings::default().pages(format!("{root}console/approvals"));
    if let Some(expires) = config.expires {
        settings = settings.expires(expires.into());
    }
    match config.notify_url.clone() {
        Some(url) => settings.notify(move |event| notify(url.0.clone(), event)),
        None => settings,
    }
}

async fn notify(url: Url, event: ApprovalEvent) {
    let id = event.id.clone();
    let posting = async {
        let build = async || {
            reqwest::Client::builder()
                .timeout(NOTIFY_TIMEOUT)
                .redirect(reqwest::redirect::Policy::none())
                .build()
        };
        let client = CLIENT.get_or_try_init(build).await?;
        client.post(url).json(&Notice { text: text(&event), event }).send().await?.error_for_status()
    };
    if let Err(error) = posting.await {
        // A webhook's URL is its secret.
        tracing::error!(request = id, error = %error.without_url(), "could not post to `notify_url`");
    }
}

fn text(
    ApprovalEvent { id, state, caller, tenant, tool, needs, answered_by, url, .. }: &ApprovalEvent,
) -> String {
    // Chats show what stands between backticks as it is, but for `<`, which starts a link or a mention.
    let quoted = |name: &str| {
        format!(
            "`{}`",
            name.replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        )
    };
    let call = format!(
        "The call of {} by {} in the tenant {}",
        quoted(tool),
        quoted(caller.as_str()),
        quoted(tenant.as_str())
    );
    let place = url.as_ref().unwrap_or(id);
    match answered_by {
        Some(who) => format!("{call} was {state} by {}: {place}", quoted(who)),
        None => format!("{call} waits for {}: {place}", quoted(needs)),
    }
}
