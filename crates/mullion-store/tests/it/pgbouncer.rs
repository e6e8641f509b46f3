//! A PgBouncer in transaction mode, in front of one test's database.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::database::{LONG, TestDatabase};

pub struct PgBouncer(Child);

impl PgBouncer {
    /// From now on the database's URL leads through the pooler. `settings` are more lines of its config.
    pub async fn start(database: &mut TestDatabase, settings: &str) -> Self {
        let server: url::Url = database.url.parse().unwrap();
        let password = server.password().map(|it| format!("password={it}")).unwrap_or_default();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // With round robin, consecutive transactions of one client meet different connections.
        let config = format!(
            "[databases]
store = host={} port={} dbname={} user={} {password} connect_query='SET search_path = {}'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
min_pool_size = 3
server_round_robin = 1
{settings}",
            server.host_str().unwrap(),
            server.port().unwrap_or(5432),
            server.path().trim_start_matches('/'),
            server.username(),
            database.schema.as_ref().unwrap(),
        );
        let folder = database.folder.path();
        std::fs::write(folder.join("pgbouncer.ini"), config).unwrap();

        let mut command = Command::new("pgbouncer");
        // It refuses to run as root.
        if folder.metadata().unwrap().uid() == 0 {
            std::fs::set_permissions(folder, PermissionsExt::from_mode(0o755)).unwrap();
            command.args(["--user", "nobody"]);
        }
        let child = command.arg("pgbouncer.ini").current_dir(folder).stderr(Stdio::null()).spawn();
        let pooler = Self(child.expect("pgbouncer must be on PATH"));
        let start = Instant::now();
        while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(start.elapsed() < LONG, "pgbouncer did not start");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        database.url = format!("postgres://mullion@127.0.0.1:{port}/store");
        pooler
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
