//! Plays the gateway for the tests, which cannot be launchers themselves.
//!
//! It takes a JSON line that describes the confinement, and starts a confined `sh`. Each later line is either a
//! list of files to protect instead, or a script, which is run in that shell and answered with one JSON line.

use std::error::Error;
use std::io::{self, BufRead};
use std::path::PathBuf;
use std::process::Stdio;

use mullion_sandbox::{Confinement, Mechanism, Program, Protected, Sandbox};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

#[derive(Deserialize)]
struct Setup {
    mechanism: String,
    files: Vec<PathBuf>,
    #[serde(default)]
    folders: Vec<PathBuf>,
    data_dir: Option<PathBuf>,
    sandbox: Option<(Vec<PathBuf>, Vec<PathBuf>, bool)>,
    #[serde(default)]
    args: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Step {
    Protect(Vec<PathBuf>),
    Run(String),
}

fn main() -> Result<(), Box<dyn Error>> {
    mullion_sandbox::run_launcher_if_asked();
    if let Some(address) = std::env::args().nth(1) {
        return Ok(std::net::TcpStream::connect(address).map(drop)?);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Err(error) = runtime.block_on(serve()) {
        println!("{}", json!({ "error": error.to_string() }));
    }
    Ok(())
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let mut lines = io::stdin().lock().lines();
    let setup: Setup = serde_json::from_str(&lines.next().ok_or("no setup")??)?;
    let protected = Protected::default();
    protected.set(setup.files, setup.folders.clone());
    let mut confinement = Confinement::new(protected.clone()).at_most(match setup.mechanism.as_str() {
        "namespaces" => Mechanism::Namespaces,
        "landlock" => Mechanism::Landlock,
        _ => Mechanism::None,
    });
    if let Some((read, write, network)) = setup.sandbox {
        confinement = confinement.sandbox(Sandbox::default().read(read).write(write).network(network));
    }
    let program = Program {
        command: "sh".into(),
        args: ["-s".to_owned()].into_iter().chain(setup.args).map(Into::into).collect(),
        env: vec![("PATH".into(), "/usr/bin:/bin".into()), ("APP_TOKEN".into(), "an app's secret".into())],
        cwd: None,
        data_dir: setup.data_dir,
    };
    let launch = confinement.prepare(&program).await?.ok_or("it would run unconfined")?;
    let mut child = launch.command().stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let pid = child.id().ok_or("no pid")?;
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    let view = launch.finish(pid, &mut input, &mut output).await?;
    println!("{}", json!({ "pid": pid, "mechanism": confinement.report().await?.mechanism }));

    let mut output = BufReader::new(output);
    for line in lines {
        match serde_json::from_str(&line?)? {
            Step::Protect(files) => protected.set(files, setup.folders.clone()),
            Step::Run(_) if !view.refresh().await => return Err(view.follow().await.into()),
            Step::Run(script) => {
                input
                    .write_all(format!("{{ {script}\n}} </dev/null 2>&1; printf '\\0%s\\n' $?\n").as_bytes())
                    .await?;
                let (mut text, mut status) = (Vec::new(), String::new());
                output.read_until(0, &mut text).await?;
                output.read_line(&mut status).await?;
                text.pop();
                println!("{}", json!({ "ok": status == "0\n", "output": String::from_utf8_lossy(&text) }));
            }
        }
    }
    Ok(())
}
