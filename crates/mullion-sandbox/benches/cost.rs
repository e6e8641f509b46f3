//! What confinement adds to a child's start and to a call, in a folder of 20 entries.

use std::error::Error;
use std::process::Stdio;
use std::time::{Duration, Instant};

use mullion_sandbox::{Confinement, Mechanism, Program, Protected, Sandbox, View};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

const STARTS: usize = 101;
const CALLS: u32 = 20_000;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    mullion_sandbox::run_launcher_if_asked();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure())
}

async fn measure() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let files: Vec<_> = (0..20).map(|number| folder.path().join(format!("{number}-file"))).collect();
    files.iter().try_for_each(|file| std::fs::write(file, ""))?;
    let protected = Protected::default();
    protected.set(files.into_iter().take(3), []);
    let program =
        Program { command: "/bin/echo".into(), cwd: Some(folder.path().into()), ..Program::default() };
    // A folder that has just changed is listed again for each call.
    tokio::time::sleep(Duration::from_secs(1)).await;

    let namespaces = Confinement::new(protected);
    let landlock = namespaces.clone().at_most(Mechanism::Landlock);
    let sandbox = Sandbox::default().read([folder.path()]).network(false);
    for (name, confinement) in [
        ("none", namespaces.clone().at_most(Mechanism::None)),
        ("namespaces", namespaces.clone()),
        ("namespaces, sandbox", namespaces.sandbox(sandbox.clone())),
        ("landlock", landlock.clone()),
        ("landlock, sandbox", landlock.sandbox(sandbox)),
    ] {
        let mut times = Vec::new();
        for _ in 0..STARTS {
            let began = Instant::now();
            let (mut child, _view) = start(&confinement, &program).await?;
            times.push(began.elapsed());
            child.wait().await?;
        }
        times.sort();
        print!("{name:20} start {:.1?}", times[STARTS / 2]);
        if let (_child, Some(view)) = start(&confinement, &program).await? {
            let began = Instant::now();
            for _ in 0..CALLS {
                view.refresh().await;
            }
            print!(", call {:.1?}", began.elapsed() / CALLS);
        }
        println!();
    }
    Ok(())
}

/// Returns once the program has written its first byte.
async fn start(confinement: &Confinement, program: &Program) -> Outcome<(Child, Option<View>)> {
    let launch = confinement.prepare(program).await?;
    let mut command =
        launch.as_ref().map_or_else(|| Command::new(&program.command), |launch| launch.command());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (Some(pid), Some(input), Some(output)) = (child.id(), &mut child.stdin, &mut child.stdout) else {
        return Err("the child has no pipes".into());
    };
    let view = match launch {
        Some(launch) => Some(launch.finish(pid, input, output).await?),
        None => None,
    };
    output.read_u8().await?;
    Ok((child, view))
}
