//! The names that editors, databases and people give to a copy of a file.

const BACKUP_EXTENSIONS: [&str; 6] = ["backup", "bak", "new", "old", "orig", "tmp"];

/// Whether a file called `name` is `original`, or by its name holds some of it.
pub(super) fn is_named_after(name: &str, original: &str) -> bool {
    let marks = name.len() - name.trim_start_matches(['.', '#', '~', '_']).len();
    (0..=marks).filter_map(|skipped| name.get(skipped..)).any(|name| {
        if suffix(name, original).is_some() {
            return true;
        }
        let Some((stem, extension)) = original.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()) else {
            return false;
        };
        let own_extension = suffix(name, stem).and_then(|rest| rest.rsplit_once('.')).map(|(_, it)| it);
        own_extension.is_some_and(|own| own == extension || BACKUP_EXTENSIONS.contains(&own))
    })
}

/// What follows `start`, unless that goes on with the same word.
fn suffix<'a>(name: &'a str, start: &str) -> Option<&'a str> {
    name.strip_prefix(start).filter(|rest| !rest.starts_with(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::is_named_after;

    #[test]
    fn copies_are_told_from_other_files() {
        for copy in [
            "mullion.toml",
            "mullion.toml~",
            ".mullion.toml.swp",
            "#mullion.toml#",
            ".#mullion.toml",
            "mullion.toml.~2~",
            "mullion.toml.orig",
            "mullion.toml___jb_tmp___",
            "mullion copy.toml",
            "mullion.old.toml",
            "mullion2.toml",
            "mullion.bak",
        ] {
            assert!(is_named_after(copy, "mullion.toml"), "{copy}");
        }
        for other in ["mullion", "mullion.log", "mullions.toml", "Cargo.toml", "not-mullion.toml"] {
            assert!(!is_named_after(other, "mullion.toml"), "{other}");
        }
        assert!(is_named_after("mullion.db-wal", "mullion.db") && is_named_after(".env.swp", ".env"));
        assert!(!is_named_after("env", ".env") && !is_named_after(".envrc", ".env"));
    }
}
