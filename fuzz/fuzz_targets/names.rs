//! Names of every kind, one a line.

#![no_main]

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::str::FromStr;

use mullion_access::{Operations, Pattern, Principal, Reach, Slug, Tenant, TreeName};
use mullion_surface::{Options, compose_name, parse_name, split_name, wire_names};

/// What parses is written so that it parses to the same.
fn round_trip<T: FromStr + Display + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse::<T>().ok(), Some(value));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let names: Vec<_> = text.split('\n').collect::<BTreeSet<_>>().into_iter().collect();
    for name in &names {
        round_trip::<Slug>(name);
        round_trip::<Tenant>(name);
        round_trip::<Principal>(name);
        round_trip::<Reach>(name);
        round_trip::<Pattern>(name);
        round_trip::<Operations>(name);
        round_trip::<TreeName>(name);
        let _ = split_name(name);
        assert_eq!(parse_name(&compose_name("app", name)), ("app", *name));
    }

    let mut options = Options::default();
    options.strip_prefix = text.get(..2).map(str::to_owned);
    let wire = wire_names(Some("app"), &names, &options);
    assert_eq!(wire.iter().collect::<BTreeSet<_>>().len(), names.len());
    for name in &wire {
        let is_portable = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        assert!(is_portable && name.len() <= 64 && parse_name(name).0 == "app", "{name}");
    }
});
