//! What a program needs in order to run at all: the system's files, its own installation, and its interpreter's.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::protocol::Cache;
use crate::Program;

/// `/etc` is named piece by piece, since it also holds other services' secrets.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/lib", "/lib32", "/lib64", "/sbin", "/usr", "/nix/store", "/snap", "/proc", "/sys",
    "/var/cache/fontconfig", "/dev/random", "/dev/urandom",
    "/etc/alternatives", "/etc/ca-certificates", "/etc/chromium", "/etc/chromium.d", "/etc/crypto-policies",
    "/etc/fonts", "/etc/gai.conf", "/etc/gitattributes", "/etc/gitconfig", "/etc/group", "/etc/host.conf",
    "/etc/hostname", "/etc/hosts", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/ld.so.preload",
    "/etc/locale.alias", "/etc/localtime", "/etc/machine-id", "/etc/mime.types", "/etc/nsswitch.conf",
    "/etc/os-release", "/etc/passwd", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf",
    "/etc/protocols", "/etc/resolv.conf", "/etc/services", "/etc/ssl/cert.pem", "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf", "/etc/timezone",
];
/// The starts of names in `/etc` that go on with a version.
const VERSIONED_SETTINGS: [&str; 4] = ["java", "perl", "php", "python"];
pub(super) const WRITABLE_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
const CERTIFICATE_VARIABLES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE"];
const INTERPRETERS: [&str; 12] =
    ["bash", "bun", "dash", "deno", "java", "node", "perl", "php", "python", "ruby", "sh", "tsx"];
/// The folders of an installation that hold code. Its `share`, `etc` and `var` may hold a user's data.
const CODE_FOLDERS: [&str; 5] = ["bin", "lib", "lib64", "libexec", "ssl"];

/// The paths that `program` must be able to read. Some may not exist.
pub(super) fn readable(program: &Program, writable: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut needs = Needs { program, writable, paths: SYSTEM.iter().map(PathBuf::from).collect() };
    let settings = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    needs.paths.extend(settings.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        VERSIONED_SETTINGS.iter().any(|start| name.starts_with(start)).then(|| entry.path())
    }));
    needs
        .paths
        .extend(CERTIFICATE_VARIABLES.iter().filter_map(|name| program.variable(name)).map(PathBuf::from));
    needs.command(&program.command);
    if INTERPRETERS.contains(&command_name(program)) {
        let own =
            program.args.iter().take_while(|argument| !["-c", "-e", "-m"].iter().any(|it| argument == it));
        if let Some(script) = own.map(|argument| program.folder().join(argument)).find(|path| path.is_file())
        {
            needs.file(&script);
        }
    }
    if let Some(runner) = Runner::of(program) {
        needs.paths.extend(runner.settings);
        needs.command(runner.interpreter.as_ref());
    }
    needs.paths
}

/// Whether `path` leads through a link that the child could have made, since it lies in one of `writable`.
pub(super) fn is_replaceable_link(path: &Path, writable: &[PathBuf]) -> bool {
    let is_inside =
        |path: &Path| path.canonicalize().is_ok_and(|real| writable.iter().any(|it| real.starts_with(it)));
    path.ancestors().any(|step| step.is_symlink() && step.parent().is_some_and(is_inside))
}

/// Where Playwright's server keeps its snapshots, unless it is told otherwise.
pub(super) fn output_folder(program: &Program) -> Option<PathBuf> {
    let mentions = |text: &str| {
        [&program.command].into_iter().chain(&program.args).any(|word| word.to_string_lossy().contains(text))
    };
    let is_playwright = mentions("@playwright/mcp") || mentions("playwright-mcp");
    (is_playwright && !mentions("--output-dir")).then(|| program.folder().join(".playwright-mcp"))
}

/// The command's name with no folder or version: `python` for `/usr/bin/python3.11`.
fn command_name(program: &Program) -> &str {
    let name = Path::new(&program.command).file_name().and_then(OsStr::to_str).unwrap_or_default();
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

struct Needs<'a> {
    program: &'a Program,
    writable: &'a [PathBuf],
    paths: BTreeSet<PathBuf>,
}

impl Needs<'_> {
    fn command(&mut self, command: &OsStr) {
        if let Some(path) = self.program.locate(command) {
            self.file(&path);
        }
    }

    fn file(&mut self, path: &Path) {
        let Some(real) = path.canonicalize().ok().filter(|_| !is_replaceable_link(path, self.writable))
        else {
            return;
        };
        // A virtual environment's `python` is a link out of it, so both ends count.
        self.installation(path);
        self.installation(&real);
        if self.paths.insert(real.clone()) {
            interpreters(&real).iter().for_each(|interpreter| self.command(interpreter.as_ref()));
        }
    }

    fn installation(&mut self, file: &Path) {
        for folder in file.ancestors().skip(1) {
            self.paths.extend(["node_modules", "package.json"].map(|name| folder.join(name)));
        }
        let Some(folder) = file.parent() else { return };
        let Some(prefix) = folder.parent() else { return };
        if folder.ends_with("shims") {
            // A version manager, such as pyenv, chooses the real program as it runs.
            self.paths.insert(prefix.to_owned());
        } else if folder.ends_with("bin") {
            self.paths.extend(CODE_FOLDERS.map(|name| prefix.join(name)));
            let settings = prefix.join("pyvenv.cfg");
            if settings.is_file() && self.paths.insert(settings) {
                self.file(&folder.join("python"));
            }
        }
    }
}

/// The programs that a script's first line names: `/usr/bin/env` and `node`.
fn interpreters(script: &Path) -> Vec<String> {
    let mut line = String::new();
    let _ = File::open(script).and_then(|file| BufReader::new(file.take(256)).read_line(&mut line));
    let words = line.strip_prefix("#!").unwrap_or_default().split_ascii_whitespace();
    words.filter(|word| !word.starts_with('-')).take(2).map(str::to_owned).collect()
}

/// A program that downloads a server and runs it.
pub(super) struct Runner {
    pub caches: Vec<Cache>,
    /// The variable that has it use its cache alone.
    pub offline_variable: &'static str,
    settings: Vec<PathBuf>,
    /// What it runs servers with.
    interpreter: &'static str,
}

impl Runner {
    pub fn of(program: &Program) -> Option<Self> {
        let home = Path::new(program.variable("HOME")?);
        let folder = |variable: &str, default: PathBuf| {
            program.variable(variable).map_or(default, |path| program.folder().join(path))
        };
        let cache =
            |variable: &str, default| Cache { path: folder(variable, default), variable: variable.into() };
        match command_name(program) {
            "npm" | "npx" => Some(Self {
                caches: vec![cache("npm_config_cache", folder("NPM_CONFIG_CACHE", home.join(".npm")))],
                offline_variable: "npm_config_offline",
                settings: (program.folder().ancestors())
                    .flat_map(|folder| ["node_modules", "package.json"].map(|name| folder.join(name)))
                    .chain([home.join(".npmrc"), "/etc/npmrc".into()])
                    .collect(),
                interpreter: "node",
            }),
            "uv" | "uvx" => {
                let data = folder("XDG_DATA_HOME", home.join(".local/share")).join("uv");
                let settings = folder("XDG_CONFIG_HOME", home.join(".config")).join("uv");
                Some(Self {
                    caches: vec![
                        cache("UV_CACHE_DIR", folder("XDG_CACHE_HOME", home.join(".cache")).join("uv")),
                        cache("UV_TOOL_DIR", data.join("tools")),
                    ],
                    offline_variable: "UV_OFFLINE",
                    settings: vec![data.join("python"), settings, "/etc/uv".into()],
                    interpreter: "python3",
                })
            }
            _ => None,
        }
    }
}
