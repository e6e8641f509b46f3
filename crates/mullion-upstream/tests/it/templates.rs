//! Settings that each instance fills in.

use std::fs;
use std::path::Path;

use mullion::access::Reach;
use mullion_upstream::{DataFolder, Field, Isolation, Placeholder, Template, Upstream};
use serde_json::{Value, json};

use crate::gateway::*;
use crate::mock::*;

fn only(placeholder: Placeholder) -> Template {
    Template::default().placeholder(placeholder)
}

/// The `pid`, `env` and `cwd` of the process that serves `name`.
async fn process_of(name: &str, gateway: &Gateway, mock: &Mock) -> Value {
    let number: usize = gateway.user(name, Era::Stateless).await.ok("app_connection").await.parse().unwrap();
    mock.processes.lock()[number - 1].clone()
}

#[tokio::test]
async fn a_name_raises_the_isolation_to_match() {
    let cases =
        [(Placeholder::Tenant, ["default", "acme", "acme"], 2), (Placeholder::User, ["a", "a", "b"], 3)];
    for (placeholder, values, count) in cases {
        let mock = Mock::new(OLD_STDIO).await;
        let upstream = mock.upstream().isolation(Isolation::Shared);
        let gateway = Gateway::of(upstream.template(Field::Variable("WHO".into()), only(placeholder))).await;
        let mut pids = Vec::new();
        for (name, value) in ["a", "a@acme", "b@acme"].into_iter().zip(values) {
            let process = process_of(name, &gateway, &mock).await;
            assert_eq!(process["env"]["WHO"], value);
            pids.push(process["pid"].clone());
        }
        pids.dedup();
        assert_eq!(pids.len(), count);
    }
}

#[tokio::test]
async fn each_instance_has_a_private_folder_that_outlasts_it() {
    let (mock, root) = (Mock::new(OLD_STDIO).await, tempfile::tempdir().unwrap());
    let root = root.path().canonicalize().unwrap().join("data");
    let upstream = || mock.upstream().data_root(&root).template(Field::Folder, only(Placeholder::Data));
    let folder = async |name, gateway: &Gateway| {
        process_of(name, gateway, &mock).await["cwd"].as_str().unwrap().to_owned()
    };

    let gateway = Gateway::of(upstream()).await;
    let acme = folder("a@acme", &gateway).await;
    assert_eq!(Path::new(&acme), root.join("app/tenants/acme"));
    for other in ["a", "a@Acme", "a@../tenants/acme"] {
        let other = folder(other, &gateway).await;
        assert_eq!(Path::new(&other).parent(), Path::new(&acme).parent());
        assert_ne!(other.to_lowercase(), acme.to_lowercase());
    }
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&acme).unwrap()) & 0o777, 0o700);
    fs::write(Path::new(&acme).join("note"), "kept").unwrap();
    gateway.0.shutdown().await;

    let again = folder("b@acme", &Gateway::of(upstream()).await).await;
    assert_eq!(fs::read_to_string(Path::new(&again).join("note")).unwrap(), "kept");
}

#[tokio::test]
async fn a_data_folder_needs_a_root() {
    let gateway =
        Gateway::of(Upstream::command(PUPPET).template(Field::Argument(0), only(Placeholder::Data))).await;
    assert_has(&gateway.last_error().await, "no data root is set");
}

#[tokio::test]
async fn a_name_in_a_header_is_sent_and_is_no_secret() {
    let mock = Mock::new(NEW_HTTP).await;
    let upstream = mock.upstream().template(Field::Header("X-Key".into()), only(Placeholder::User));
    let user = "https://login.example.com#a8F7d6E5c4B3a2F1";
    let gateway = Gateway::of(upstream).await;
    assert_has(
        text(&gateway.user(user, Era::Stateless).await.call("app_echo", json!({ "me": user })).await),
        user,
    );
    assert_eq!(mock.all("tools/call")[0].header("x-key"), user);
}

#[tokio::test]
async fn each_tenant_reaches_its_own_url() {
    let mock = Mock::new(NEW_HTTP).await;
    let url = Template::default().text(&format!("http://{}/", mock.address)).placeholder(Placeholder::Tenant);
    let gateway = Gateway::of(mock.upstream().template(Field::Url, url).list_as([caller("a@mcp")])).await;
    gateway.user("a@mcp", Era::Stateless).await.ok("app_echo").await;
    assert_has(&gateway.user("a@x/../mcp", Era::Stateless).await.fails("app_echo").await, "HTTP 404");
}

#[tokio::test]
async fn the_tools_are_listed_as_the_first_caller_for_whom_the_server_starts() {
    let (mock, root) = (Mock::new(OLD_STDIO).await, tempfile::tempdir().unwrap());
    fs::create_dir(root.path().join("acme")).unwrap();
    let upstream =
        mock.upstream().template(Field::Folder, only(Placeholder::Tenant).relative_to(root.path()));
    let gateway = Gateway::of(upstream.list_as(["a", "a@globex", "a@acme"].map(caller))).await;
    gateway.user("b@acme", Era::Stateless).await.ok("app_echo").await;
    assert_eq!((mock.pids().len(), gateway.status("app").last_error), (1, None));
    assert_has(&gateway.user("a@globex", Era::Stateless).await.fails("app_echo").await, "does not exist");
}

#[tokio::test]
async fn a_server_whose_folder_is_purged_does_not_go_on_with_what_it_remembers() {
    let (mock, root) = (Mock::new(OLD_STDIO).await, tempfile::tempdir().unwrap());
    let upstream = mock.upstream().isolation(Isolation::Caller).data_root(root.path());
    let gateway =
        Gateway::of(upstream.template(Field::Variable("DATA".into()), only(Placeholder::Data))).await;
    let before = [process_of("a@acme", &gateway, &mock).await, process_of("b@acme", &gateway, &mock).await];
    DataFolder::new(root.path(), "app").purge(&Reach::Cluster, Some(caller("a").principal())).unwrap();
    assert_ne!(process_of("a@acme", &gateway, &mock).await["pid"], before[0]["pid"]);
    assert_eq!(process_of("b@acme", &gateway, &mock).await["pid"], before[1]["pid"]);
}
