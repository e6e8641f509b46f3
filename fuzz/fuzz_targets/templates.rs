//! `${…}` in the config, files of variables, and URI templates.
//!
//! Their modules are private and stand alone, so they are compiled in here, without the rest of their crates.

#![no_main]
#![allow(dead_code)]

#[path = "../../crates/mullion-cli/src/config/env_file.rs"]
mod env_file;
#[path = "../../crates/mullion-cli/src/config/template.rs"]
mod template;
#[path = "../../crates/mullion/src/uri_template.rs"]
mod uri_template;

/// What `env_file` reads a file with. Here a file's path is its text.
mod source {
    pub fn read_text(path: &std::path::Path) -> std::io::Result<String> {
        Ok(path.to_string_lossy().into_owned())
    }
}

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use self::template::Template;
use self::uri_template::UriTemplate;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(template) = Template::parse(text) {
        assert_eq!(Template::parse(&template.to_string()), Ok(template));
    }
    // Neither literal text nor a variable's value is ever expanded.
    let literal = Template::parse(&Template::text(text).to_string()).unwrap();
    assert_eq!(literal.as_text(), Some(text));
    assert_eq!(Template::parse("${A}").unwrap().expand(&|_| Some(text.to_owned())).unwrap(), text);

    let _ = env_file::read(std::path::Path::new(text));
    let variables = vec![("A".to_owned(), text.to_owned()), ("B".to_owned(), "b".to_owned())];
    let file = env_file::format(variables.iter().map(|(name, value)| (name, value)));
    assert_eq!(env_file::read(std::path::Path::new(&file)), Ok(variables));

    if let Some((template, uri)) = text.split_once('\n') {
        let _ = UriTemplate::new(template).matches(uri);
    }
    if !text.is_empty() {
        let value = utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let uri = format!("n://{value}/x/{value}?c={value}");
        let found = UriTemplate::new("n://{a}/x{/b}{?c}").matches(&uri).unwrap();
        assert!(found.len() == 3 && found.values().all(|found| found == text), "{found:?}");
    }
});
