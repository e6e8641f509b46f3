use mullion_access::*;

use crate::{for_all, p};

#[test]
fn no_tree_name_reads_back_as_another_tree() {
    for_all("(a/)?(x/)?[at/]{0,3}", |name| {
        for tree in [TreeRef::Own(name.clone()), TreeRef::Adopted(name.clone())] {
            match resolve(&p("x"), &tree, &p("acme")) {
                Ok(id) => assert_eq!(p::<TreeName>(&id.to_string()), id.name),
                Err(_) => assert!(name.is_empty() || name.contains('/')),
            }
        }
    });
}

#[test]
fn bad_names_are_refused_with_their_cause() {
    fn why<T: std::str::FromStr<Err = NameError> + std::fmt::Debug>(text: &str) -> String {
        text.parse::<T>().unwrap_err().to_string()
    }
    for (error, cause) in [
        (why::<Slug>("Files"), "start with a lower-case letter"),
        (why::<Slug>("my_app"), "only lower-case letters, digits and hyphens"),
        (why::<Slug>(&"a".repeat(33)), "longer than 32"),
        (why::<Tenant>("acme\n"), "control character"),
        (why::<Tenant>(&"a".repeat(513)), "longer than 512"),
        (why::<Principal>("group:"), "empty"),
        (why::<Principal>("group: staff"), "starts or ends with a space"),
        (why::<Principal>("Group:staff"), "in lower case"),
        (Principal::user("group:admins").unwrap_err().to_string(), "how a group starts"),
        (why::<Pattern>("*_file"), "only at the end"),
        (why::<Operations>("read,wirte"), r#""wirte" is not a valid operation"#),
        (why::<Reach>("acme"), "tenant:NAME"),
    ] {
        assert!(error.contains(cause), "{error}");
    }
    assert!(serde_json::from_str::<Slug>(r#""a_b""#).is_err());
}

#[test]
fn operations_are_read_as_people_type_them() {
    assert_eq!(p::<Operations>("Scan, READ").to_string(), "read,scan");
    assert_eq!(p::<Operations>("read,write,delete,scan"), Operations::DATA);
    assert_eq!(p::<Operations>("read,write,delete,scan,call,admin,audit"), p("all"));
}
