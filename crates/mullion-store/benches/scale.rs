//! What opening, following and auditing cost on SQLite as the state grows.

use std::error::Error;
use std::time::{Duration, Instant};

use mullion_access::{Binding, Membership, Principal};
use mullion_store::{Actor, AuditKind, AuditRecord, Change, Store, Verdict};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

async fn time<T>(work: impl Future<Output = mullion_store::Result<T>>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work.await?, start.elapsed()))
}

async fn measure(entries: usize) -> Result<[(&'static str, Duration); 5]> {
    let folder = tempfile::tempdir()?;
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let (actor, staff) = (Actor::new("operator", "cli"), Principal::group("staff")?);
    let add = |n| Ok(Change::AddMember(Membership::new(staff.clone(), format!("user-{n}").parse()?)));
    let store = Store::open(&url).await?;
    store.commit(&actor, (0..entries).map(add).collect::<Result<Vec<_>>>()?).await?;
    store.close().await;

    let (store, open) = time(Store::open(&url)).await?;
    let (mut state, load) = time(store.load()).await?;
    assert_eq!(state.memberships.len(), entries);
    let records =
        vec![AuditRecord::new(AuditKind::Call, actor.clone(), "notes_find", Verdict::Allowed); 1024];
    let [mut commit, mut refresh, mut audit] = [Duration::MAX; 3];
    for n in 0..10 {
        let bind =
            Change::Bind { app: format!("app-{n}").parse()?, binding: Binding::new("*", staff.clone()) };
        commit = commit.min(time(store.commit(&actor, [bind])).await?.1);
        refresh = refresh.min(time(store.refresh(&mut state)).await?.1);
        audit = audit.min(time(store.append_audit(&records)).await?.1);
    }
    assert_eq!(state.apps.len(), 10);
    Ok([
        ("open", open),
        ("load", load),
        ("commit one", commit),
        ("refresh one", refresh),
        ("audit 1,024", audit),
    ])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    println!("{:14}{:>16}{:>16}", "", "10,000 entries", "100,000 entries");
    for ((name, tenth), (_, whole)) in measure(10_000).await?.into_iter().zip(measure(100_000).await?) {
        println!("{name:14}{tenth:>16.1?}{:>15.2}x", whole.div_duration_f64(tenth));
    }
    Ok(())
}
