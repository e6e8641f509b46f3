//! The `mullion` binary.

fn main() -> std::process::ExitCode {
    mullion_cli::Cli::new().run()
}
