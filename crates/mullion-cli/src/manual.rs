//! The manual's samples are ones that this program takes.

use std::path::{Path, PathBuf};

use clap::Parser;

use crate::args::Arguments;
use crate::config::{BuiltInApps, Config};
use crate::source::{Source, Syntax};

/// The fenced blocks in `language`, of the README and every page.
fn samples(language: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages =
        ["docs", "docs/runbooks"].into_iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let pages = pages.map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let mut samples = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let wanted = blocks.filter(|(label, _)| label.trim() == language);
        samples.extend(wanted.map(|(_, sample)| (page.clone(), sample.to_owned())));
    }
    samples
}

#[test]
fn every_config_is_valid() {
    let configs = samples("toml");
    assert!(!configs.is_empty());
    for (page, sample) in configs {
        let source = Source::new(&page, sample, Syntax::Toml);
        let environment = |name: &str| match name {
            "FORGE_URL" => Some("https://forge.example.com".to_owned()),
            // Long enough for a server's secret.
            _ => Some(format!("{name:_<32}")),
        };
        let parsed = Config::parse(&source, &environment, &BuiltInApps::default());
        assert_eq!(parsed.err().and_then(|failure| failure.text()), None);
    }
}

#[test]
fn every_command_line_is_understood() {
    let scripts = samples("sh");
    let lines = scripts.iter().flat_map(|(_, script)| script.lines()).map(str::trim_start);
    let lines: Vec<_> = lines.filter(|line| line.starts_with("mullion ")).collect();
    assert!(!lines.is_empty());
    for line in lines {
        let words = shlex::split(&line.replace("$DIGEST", &"0".repeat(64))).unwrap().into_iter();
        let parsed = Arguments::try_parse_from(words.take_while(|word| !["<", ">", "|"].contains(&&**word)));
        assert_eq!(parsed.err().map(|error| error.to_string()), None, "{line}");
    }
}
