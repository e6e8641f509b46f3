//! Mullion with one app, and at a tenth and the whole of its stated size.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::client::Connection;
use crate::load::{Contender, Pace, connect, drive, median, millis};
use crate::process::Server;
use crate::report::{compare, figure, heading, row};
use crate::servers::mullion::check_audit;
use crate::work::{Ask, Caller, Work, Worker};
use crate::world::{self, ACTIONS, ALL_APPS, CHANGES, Change, TEN_APPS, USERS};

const WHOLE: usize = 1000;
const STREAMS_PER_APP: usize = 10;
/// More lists of one app each than the cache holds.
const SURFACES: usize = 4000;
/// The longest wait for a change or a notification.
const PATIENCE: Duration = Duration::from_secs(30);

struct Size {
    apps: usize,
    server: Server,
}

type Figures = Vec<(String, f64)>;

pub async fn run(pace: Pace) -> Result<()> {
    let (one, tenth, whole) =
        (Size::start(1).await?, Size::start(WHOLE / 10).await?, Size::start(WHOLE).await?);
    let (mut at_tenth, mut at_whole) = (tenth.start_up()?, whole.start_up()?);
    // These come first, since memory that other work has freed would hide their cost.
    at_tenth.extend(tenth.changes_and_streams().await?);
    at_whole.extend(whole.changes_and_streams().await?);

    let calls = [
        one.ordinary("1 app, 1 caller", Ask::Echo, 1),
        tenth.ordinary("100 apps, 1 caller", Ask::Echo, 1),
        whole.ordinary("1,000 apps, 1 caller", Ask::Echo, 1),
        whole.ordinary("1,000 apps, 1,000 callers", Ask::Echo, WHOLE),
        whole.ordinary("1,000 apps, 100,000 callers", Ask::Echo, WHOLE * USERS),
    ];
    compare("A call at scale", &calls, pace).await?;

    let one_at_a_time = Pace { connections: 1, ..pace };
    let lists = [
        one.ordinary("49 tools of 1 app", Ask::List(ACTIONS - 1), 1),
        tenth.ordinary("49 tools of 100 apps", Ask::List(ACTIONS - 1), 1),
        whole.ordinary("49 tools of 1,000 apps", Ask::List(ACTIONS - 1), 1),
        tenth.special("500 tools of 100 apps", Ask::List(10 * ACTIONS), TEN_APPS),
        whole.special("500 tools of 1,000 apps", Ask::List(10 * ACTIONS), TEN_APPS),
    ];
    compare("A list at scale", &lists, pace).await?;

    let search = Ask::Search {
        query: "export the newest tickets of each owner, 262 at a time",
        first_hit: "app-5_export_tickets_262",
    };
    let searches = [
        tenth.special("5,000 actions", search.clone(), ALL_APPS),
        whole.special("50,000 actions", search, ALL_APPS),
    ];
    compare("A search, one at a time", &searches, one_at_a_time).await?;

    at_tenth.extend(tenth.surfaces().await?);
    at_whole.extend(whole.surfaces().await?);
    heading("Size", &["", "A tenth", "The whole", "Ratio"]);
    for ((name, tenth), (_, whole)) in at_tenth.into_iter().zip(at_whole) {
        row(&name, [figure(tenth), figure(whole), figure(whole / tenth) + "x"]);
    }
    check_audit(&whole.server).await
}

impl Size {
    async fn start(apps: usize) -> Result<Self> {
        Ok(Self { apps, server: Server::own(&["world", &apps.to_string()]).await? })
    }

    fn work(&self, ask: Ask, callers: impl Iterator<Item = usize>) -> Work {
        Work::new(ask, callers.map(|number| world::caller(number, self.apps)))
    }

    fn ordinary(&self, name: &'static str, ask: Ask, callers: usize) -> Contender<'_> {
        Contender { name, server: &self.server, work: self.work(ask, 0..callers) }
    }

    fn special(&self, name: &'static str, ask: Ask, user: &str) -> Contender<'_> {
        Contender { name, server: &self.server, work: Work::new(ask, [Caller::new(user, "mullion_search")]) }
    }

    fn start_up(&self) -> Result<Figures> {
        Ok(vec![
            ("Start-up, ms".into(), millis(self.server.start_up)),
            ("Start-up, CPU ms".into(), millis(self.server.cpu()?)),
            ("Memory at start, MB".into(), self.server.megabytes()?),
        ])
    }

    /// Opens streams for as many users, and makes each kind of change while they are open.
    async fn changes_and_streams(&self) -> Result<Figures> {
        let (work, before) = (self.work(Ask::Echo, 0..self.apps * STREAMS_PER_APP), self.server.megabytes()?);
        let mut streams = Vec::new();
        for _ in 0..self.apps * STREAMS_PER_APP {
            let mut stream = Worker::connect(self.server.port, &work).await?;
            stream.listen().await?;
            streams.push(stream);
        }
        let mut figures =
            vec![("Ten idle streams an app, MB more".into(), self.server.megabytes()? - before)];

        let watching = Work::new(Ask::Echo, [Change::Binding.probe(0)]);
        let mut watcher = Worker::connect(self.server.port, &watching).await?;
        watcher.listen().await?;
        for change in [Change::Binding, Change::App, Change::Membership, Change::Rule] {
            let mut timings = Vec::new();
            for number in 0..CHANGES {
                timings.push(self.change(change, number).await?);
            }
            let (live, longest_call): (Vec<_>, Vec<_>) = timings.into_iter().unzip();
            figures.push((format!("{change:?} changed: live after, ms"), median(live)));
            figures.push((format!("{change:?} changed: longest call meanwhile, ms"), median(longest_call)));
        }
        let told = tokio::time::timeout(PATIENCE, watcher.hear("notifications/tools/list_changed"));
        told.await.context("a stream was not told of a change")??;
        Ok(figures)
    }

    /// How long a change takes to show in a call, and the longest that another caller waits around it.
    async fn change(&self, change: Change, number: usize) -> Result<(f64, f64)> {
        let (probing, calling) = (Work::new(Ask::Echo, [change.probe(number)]), self.work(Ask::Echo, 1..2));
        let mut probe = Worker::connect(self.server.port, &probing).await?;
        let mut others = connect(&self.server, &calling, 1).await?;
        let mut control = Connection::open(self.server.port).await?;
        let was_allowed = probe.step().await.is_ok();
        ensure!(
            was_allowed == matches!(change, Change::Rule),
            "the probe for {change:?} would prove nothing"
        );

        let is_over = Cell::new(false);
        let changing = async {
            let began = Instant::now();
            control.post(&format!("/change/{change:?}/{number}"), "", "").await?;
            while probe.step().await.is_ok() == was_allowed {
                ensure!(began.elapsed() < PATIENCE, "{change:?} did not take effect");
            }
            let live = began.elapsed();
            // The streams look at the change after it is live.
            tokio::time::sleep(Duration::from_millis(250)).await;
            is_over.set(true);
            Ok(live)
        };
        let (live, latencies) = tokio::try_join!(changing, drive(&mut others, || is_over.get()))?;
        Ok((millis(live), latencies.last().copied().map_or(f64::NAN, millis)))
    }

    /// Memory after callers who each have another surface have listed it, and after as many more.
    async fn surfaces(&self) -> Result<Figures> {
        let work = self.work(Ask::List(ACTIONS - 1), 0..2 * SURFACES);
        let mut worker = Worker::connect(self.server.port, &work).await?;
        let mut figures = Vec::new();
        for listed in [SURFACES, 2 * SURFACES] {
            for _ in 0..SURFACES {
                worker.step().await?;
            }
            figures.push((format!("Memory after {listed} callers' lists, MB"), self.server.megabytes()?));
        }
        figures.push(("Peak memory over all of this, MB".into(), self.server.peak_megabytes()?));
        Ok(figures)
    }
}
