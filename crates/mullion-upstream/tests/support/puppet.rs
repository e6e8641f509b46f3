//! A child process for the tests. It joins its standard streams to a test's socket, and obeys lines that begin with `!`.
//!
//! With `--gateway` it plays the gateway instead, so that a test can kill that.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio, exit, id};
use std::{env, thread};

use futures_util::StreamExt;
use mullion::provider::Provider;
use mullion_upstream::Upstream;
use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [address] => bridge(address),
        [flag, address] if flag == "--gateway" => gateway(address),
        _ => Err("usage: mullion-puppet [--gateway] ADDRESS".into()),
    }
}

fn gateway(address: &str) -> Result<(), Box<dyn Error>> {
    let upstream = Upstream::command(env::current_exe()?).args([address]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { upstream.start().for_each(async |_| println!("listed")).await });
    Ok(())
}

fn bridge(address: &str) -> Result<(), Box<dyn Error>> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    let variables: Map<_, _> = env::vars().map(|(name, value)| (name, Value::from(value))).collect();
    writeln!(socket, "{}", json!({ "pid": id(), "env": variables, "cwd": env::current_dir()? }))?;
    let mut outward = socket.try_clone()?;
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            let _ = outward.write_all((line + "\n").as_bytes());
        }
        exit(0)
    });
    let mut children = Vec::new();
    for line in BufReader::new(socket.try_clone()?).lines() {
        let line = line?;
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("!close", _) => exit(3),
            ("!stderr", text) => eprintln!("{text}"),
            ("!fork", manner) => {
                let mut stubborn = Command::new("sh");
                stubborn.args(["-c", "trap '' HUP TERM; echo; exec sleep 120"]).stdout(Stdio::piped());
                #[cfg(unix)]
                if manner == "detached" {
                    std::os::unix::process::CommandExt::process_group(&mut stubborn, 0);
                }
                let mut child = stubborn.spawn()?;
                if let Some(ready) = child.stdout.take() {
                    BufReader::new(ready).read_line(&mut String::new())?;
                }
                socket.write_all(
                    format!("{}\n", json!({ "method": "forked", "pid": child.id() })).as_bytes(),
                )?;
                children.push(child);
            }
            _ => println!("{line}"),
        }
    }
    Ok(())
}
