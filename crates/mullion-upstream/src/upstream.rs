//! Describing an upstream.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mullion::Caller;
use mullion::access::Pattern;
use mullion_sandbox::Confinement;
use mullion_wire::client::{CallerCapabilities, Credentials};
use parking_lot::RwLock;

use crate::isolation::Isolation;
use crate::pool::Pool;
use crate::settings::{Settings, Source, Start};
use crate::template::{Field, Template};
use crate::timeouts::{FOREVER, Timeouts};

/// An existing MCP server, as a [`Provider`](mullion::provider::Provider).
///
/// Nothing runs until the provider is started. A bad command, URL or header is reported then.
/// Once it has been stopped it can be started afresh.
pub struct Upstream {
    pub(crate) settings: Settings,
    pub(crate) running: RwLock<Option<Arc<Running>>>,
}

/// Stops the pool when its upstream is dropped.
pub(crate) struct Running(pub Arc<Pool>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.stopping.cancel();
    }
}

impl Upstream {
    /// A server that runs as a child process, and speaks over its standard input and output.
    pub fn command(program: impl Into<OsString>) -> Self {
        let program = program.into();
        let name = program.to_string_lossy().into_owned();
        Self::new(Source::Command(program), name)
    }

    /// A server that speaks Streamable HTTP or HTTP+SSE.
    pub fn url(url: impl Into<String>) -> Self {
        let url = url.into();
        let host = url::Url::parse(&url).ok().and_then(|url| url.host_str().map(str::to_owned));
        Self::new(Source::Url(url), host.unwrap_or_default())
    }

    /// A server written with `rmcp`. `make` is called for each instance, and for each restart.
    #[cfg(feature = "rmcp")]
    pub fn rmcp<S: rmcp::Service<rmcp::RoleServer>>(make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self::new(Source::Embedded(crate::embedded::Embedded::new(make)), "rmcp".to_owned())
    }

    fn new(source: Source, name: String) -> Self {
        Self { settings: Settings::new(source, name), running: RwLock::default() }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Names it in logs and errors. The default is the program or the host.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.name = name.into())
    }

    /// Adds arguments to the command.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.with(|settings| settings.args.extend(args.into_iter().map(Into::into)))
    }

    /// Sets a variable for the command, which inherits only a few, such as `PATH` and `HOME`.
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.with(|settings| settings.env.push((name.into(), value.into())))
    }

    /// Has the command inherit every variable of this process but `names`, as an MCP client's own child would.
    pub fn inherit_env_except<N: Into<OsString>>(self, names: impl IntoIterator<Item = N>) -> Self {
        self.with(|settings| settings.inherit_env_except = Some(names.into_iter().map(Into::into).collect()))
    }

    /// Sets the folder that the command runs in.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.cwd = Some(folder.into()))
    }

    /// Confines the command. `main` must begin with [`run_launcher_if_asked`](crate::sandbox::run_launcher_if_asked).
    pub fn confine(self, confinement: Confinement) -> Self {
        self.with(|settings| settings.confinement = Some(confinement))
    }

    /// Sends a header with every request to the URL.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| settings.headers.push((name.into(), value.into())))
    }

    /// For an [`HttpApi`](crate::HttpApi): adds a parameter to the query of every request.
    pub fn query(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| settings.query.push((name.into(), value.into())))
    }

    /// Sends the headers that a shell command prints as a JSON object, unless there are [`Self::credentials`].
    ///
    /// It runs for each connection and after a 401, with the folder and variables that a server's command would have.
    pub fn headers_command(self, line: impl Into<String>) -> Self {
        self.with(|settings| settings.headers_command = Some(line.into()))
    }

    /// Has each instance fill in `field` for itself. An argument's index counts those that were added before.
    ///
    /// The isolation is raised to match: to [`Isolation::Tenant`] for a tenant's name, and further for a user's.
    pub fn template(self, field: Field, template: Template) -> Self {
        self.with(|settings| {
            let field = match field {
                Field::Argument(index) => Field::Argument(index.min(settings.args.len())),
                field => field,
            };
            settings.set(&field, template.sample(&field).into());
            settings.templates.push((field, template));
        })
    }

    /// Sets where instances' own folders and the kept list go, under the upstream's [name](Self::name).
    pub fn data_root(self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        self.with(|settings| settings.data_root = Some(std::path::absolute(&folder).unwrap_or(folder)))
    }

    /// Has the tools listed by the instance of the first of `callers` for whom the server starts.
    ///
    /// By default they are listed for the user `local` in the tenant `default`, for whom a template may name nothing.
    pub fn list_as(self, callers: impl IntoIterator<Item = Caller>) -> Self {
        self.with(|settings| settings.list_as.extend(callers))
    }

    /// Sets when the server is started. The default is [`Start::Eager`].
    pub fn starting(self, start: Start) -> Self {
        self.with(|settings| settings.start = start)
    }

    /// Sends headers that can change, such as a token that is refreshed. They win over [`Self::header`]'s.
    pub fn credentials(self, credentials: impl Credentials) -> Self {
        self.with(|settings| settings.credentials = Some(Arc::new(credentials)))
    }

    /// Whether to speak HTTP+SSE to the URL without trying Streamable HTTP first.
    pub fn sse(self, only: bool) -> Self {
        self.with(|settings| settings.sse_only = only)
    }

    /// Sets who shares a process or session. The default is [`Isolation::Tenant`].
    pub fn isolation(self, isolation: Isolation) -> Self {
        self.with(|settings| settings.isolation = isolation)
    }

    /// Whether the server may ask for a client's roots. It has effect only with [`Isolation::Caller`].
    pub fn relay_roots(self, relay: bool) -> Self {
        self.with(|settings| settings.relay_roots = relay)
    }

    /// Tells a handshake-era server of just these capabilities, in place of all that can be relayed.
    pub fn caller_capabilities(self, callers: CallerCapabilities) -> Self {
        self.with(|settings| settings.client.callers = callers)
    }

    /// Offers only these tools. The patterns match the server's own names.
    pub fn allow_tools(self, patterns: impl IntoIterator<Item = Pattern>) -> Self {
        self.with(|settings| settings.selection.enabled.get_or_insert_default().extend(patterns))
    }

    /// Never offers these tools, even if [`Self::allow_tools`] names them.
    pub fn deny_tools(self, patterns: impl IntoIterator<Item = Pattern>) -> Self {
        self.with(|settings| settings.selection.disabled.extend(patterns))
    }

    /// Masks these strings in all that the server sends, besides the secrets that are found in its settings.
    pub fn secrets(self, secrets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.secrets.extend(secrets.into_iter().map(Into::into)))
    }

    /// How long the server has to start and list its tools. The default is 30 seconds.
    pub fn start_timeout(self, timeout: Duration) -> Self {
        self.with(|settings| settings.client.start_timeout = timeout.min(FOREVER))
    }

    /// How long a call may go with no result and no progress. The default is 5 minutes.
    pub fn call_timeout(self, timeout: Duration) -> Self {
        self.with(|settings| settings.client.call_timeout.set(timeout.min(FOREVER)))
    }

    /// How long a call waits for its caller to answer the server's question. The default is 10 minutes.
    pub fn answer_timeout(self, timeout: Duration) -> Self {
        self.with(|settings| settings.client.answer_timeout.set(timeout.min(FOREVER)))
    }

    /// How long a tenant's or caller's instance is kept unused. The default is 15 minutes.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.with(|settings| settings.idle_timeout.set(timeout.min(FOREVER)))
    }

    /// Takes those three time-outs from `timeouts`, through which they can be changed while it runs.
    pub fn timeouts(self, timeouts: Timeouts) -> Self {
        self.with(|settings| {
            settings.client.call_timeout = timeouts.call;
            settings.client.answer_timeout = timeouts.answer;
            settings.idle_timeout = timeouts.idle;
        })
    }

    /// The most instances besides the one that lists. The default is 64 processes, or 1,024 sessions.
    pub fn max_instances(self, count: usize) -> Self {
        self.with(|settings| settings.max_instances = count)
    }

    /// The most tools that are read, and likewise prompts, resources and templates. The default is 10,000.
    pub fn max_tools(self, count: usize) -> Self {
        self.with(|settings| settings.client.max_entries = count)
    }

    /// The most pages that are read of one list. The default is 1,000.
    pub fn max_pages(self, count: usize) -> Self {
        self.with(|settings| settings.client.max_pages = count)
    }

    /// The largest message that is taken from the server. The default is 64 MiB.
    pub fn max_message_bytes(self, bytes: usize) -> Self {
        self.with(|settings| settings.client.max_message_bytes = bytes)
    }

    /// The deepest nesting in a message from the server. The default is 512.
    pub fn max_depth(self, depth: usize) -> Self {
        self.with(|settings| settings.client.max_depth = depth)
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Upstream").field("name", &self.settings.name).finish_non_exhaustive()
    }
}
