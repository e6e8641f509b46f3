//! Tasks of either era, for clients that want one and clients that do not.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::gateway::*;
use crate::mock::*;
use crate::questions::{ELICIT, accepted, form};

/// A server whose `work` is always a task.
struct Worker {
    mock: Arc<Mock>,
    /// What `tasks/get` adds to the task.
    state: Arc<Mutex<Value>>,
}

impl Worker {
    async fn new(kind: Kind) -> (Gateway, Self) {
        let (mock, state) = (Mock::new(kind).await, Arc::new(Mutex::new(json!({ "status": "working" }))));
        *mock.capabilities.lock() = json!({ "tools": {}, "tasks": { "requests": { "tools": { "call": {} } } }, "extensions": { TASKS: {} } });
        mock.tools.lock()[2]["execution"] = json!({ "taskSupport": "required" });
        let shared = state.clone();
        mock.script(move |it| {
            let time = "2026-01-01T00:00:00Z";
            let mut task = json!({ "taskId": "own", "createdAt": time, "lastUpdatedAt": time });
            let [ttl, poll] =
                if kind.0 == Era::Handshake { ["ttl", "pollInterval"] } else { ["ttlMs", "pollIntervalMs"] };
            (task[ttl], task[poll]) = (600_000.into(), 20.into());
            task.as_object_mut().unwrap().extend(shared.lock().as_object().unwrap().clone());
            match (it.method(), kind.0) {
                ("tools/call", Era::Handshake) if it.params()["task"].is_object() => {
                    task = json!({ "task": task })
                }
                ("tools/call", Era::Stateless) if it.raw.contains(TASKS) => {
                    task["resultType"] = "task".into()
                }
                ("tools/call", _) => {
                    let data = json!({ "requiredCapabilities": { "extensions": { TASKS: {} } } });
                    return Some(
                        it.error(json!({ "code": -32021, "message": "Only as a task", "data": data })),
                    );
                }
                ("tasks/get" | "tasks/cancel" | "tasks/update", _) => {
                    assert_eq!(it.params()["taskId"], "own")
                }
                _ => return None,
            }
            Some(it.result(task))
        });
        (Gateway::of(mock.upstream()).await, Self { mock, state })
    }

    async fn begun(&self) -> Option<Received> {
        match self.mock.kind.0 {
            Era::Handshake => return Some(self.mock.next("tasks/result").await),
            Era::Stateless => {
                until("the call", || self.mock.all("tools/call").iter().any(|it| it.raw.contains(TASKS)))
                    .await
            }
        }
        None
    }

    fn ask(&self, waiting: Option<&Received>) {
        let mut question = json!({ "method": ELICIT, "params": form() });
        let Some(waiting) = waiting else {
            *self.state.lock() = json!({ "status": "input_required", "inputRequests": { "q": question } });
            return;
        };
        *self.state.lock() = json!({ "status": "input_required" });
        (question["jsonrpc"], question["id"]) = ("2.0".into(), "q".into());
        question["params"]["_meta"] = json!({ "io.modelcontextprotocol/related-task": { "taskId": "own" } });
        waiting.send(question);
    }

    async fn answer(&self) -> Value {
        match self.mock.kind.0 {
            Era::Handshake => self.mock.next("response").await.json["result"].clone(),
            Era::Stateless => eventually("an update", async || self.mock.all("tasks/update").pop())
                .await
                .params()["inputResponses"]["q"]
                .clone(),
        }
    }

    fn finish(&self, waiting: Option<&Received>) {
        *self.state.lock() = json!({ "status": "completed" });
        match waiting {
            Some(waiting) => waiting.reply(said("done")),
            None => self.state.lock()["result"] = said("done"),
        }
    }
}

/// A user that asks for a task, and the task's parameters.
async fn start_task(gateway: &Gateway, era: Era) -> (User, Value) {
    let mut user =
        gateway.user_with("a", era, json!({ "elicitation": {}, "extensions": { TASKS: {} } })).await;
    let created = match era {
        Era::Handshake => {
            user.rpc("tools/call", json!({ "name": "app_work", "task": {} })).await["result"]["task"].take()
        }
        Era::Stateless => user.call("app_work", json!({})).await["result"].take(),
    };
    assert_eq!(created["status"], "working");
    (user, json!({ "taskId": created["taskId"] }))
}

async fn in_status(user: &mut User, task: &Value, status: &str) -> Value {
    eventually(status, async || {
        Some(user.rpc("tasks/get", task.clone()).await["result"].take()).filter(|it| it["status"] == status)
    })
    .await
}

#[tokio::test]
async fn a_task_and_its_question_are_relayed_between_any_two_eras() {
    for (kind, era) in pairs() {
        let (gateway, worker) = Worker::new(kind).await;
        let (mut user, task) = start_task(&gateway, era).await;
        let waiting = worker.begun().await;
        worker.ask(waiting.as_ref());
        let state = in_status(&mut user, &task, "input_required").await;
        if era == Era::Handshake {
            user.send("tasks/result", task.clone()).await;
            assert_eq!(user.answer(ELICIT, accepted()).await["message"], "Which?");
        } else {
            let key = state["inputRequests"].as_object().unwrap().keys().next().unwrap();
            user.rpc(
                "tasks/update",
                json!({ "taskId": task["taskId"], "inputResponses": { key: accepted() } }),
            )
            .await;
        }
        assert_eq!(worker.answer().await, accepted());
        worker.finish(waiting.as_ref());
        let finished = if era == Era::Handshake {
            user.response().await
        } else {
            in_status(&mut user, &task, "completed").await
        };
        assert_eq!(text(&finished), "done");
    }
}

#[tokio::test]
async fn a_task_is_run_to_its_end_for_a_client_that_wants_none() {
    for (kind, era) in pairs() {
        let (gateway, worker) = Worker::new(kind).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let waiting = worker.begun().await;
        worker.ask(waiting.as_ref());
        assert_eq!(user.answer(ELICIT, accepted()).await, form());
        assert_eq!(worker.answer().await, accepted());
        worker.finish(waiting.as_ref());
        assert_eq!(text(&user.response().await), "done");
        assert!(worker.mock.all("tasks/cancel").is_empty());
    }
}

#[tokio::test]
async fn only_its_own_caller_can_see_or_cancel_a_task() {
    for (kind, era) in pairs() {
        let (gateway, worker) = Worker::new(kind).await;
        let (mut user, task) = start_task(&gateway, era).await;
        let mut other = gateway.user_with("b", era, json!({ "extensions": { TASKS: {} } })).await;
        for (method, task) in
            [("tasks/get", &task), ("tasks/cancel", &task), ("tasks/get", &json!({ "taskId": "own" }))]
        {
            assert_eq!(other.rpc(method, task.clone()).await["error"]["code"], -32602);
        }
        assert!(worker.mock.all("tasks/cancel").is_empty());
        assert!(user.rpc("tasks/cancel", task).await["result"].is_object());
        assert_eq!(worker.mock.all("tasks/cancel").len(), 1);
    }
}

#[tokio::test]
async fn cancelling_a_call_cancels_the_task_behind_it() {
    for kind in [OLD_STDIO, NEW_HTTP] {
        let (gateway, worker) = Worker::new(kind).await;
        let mut user = gateway.user("a", Era::Handshake).await;
        user.work().await;
        until("the wait for the task", || {
            worker.mock.all("tasks/get").len() + worker.mock.all("tasks/result").len() > 0
        })
        .await;
        user.cancel().await;
        until("the cancellation", || worker.mock.all("tasks/cancel").len() == 1).await;
    }
}

#[tokio::test]
async fn a_replaced_upstream_keeps_its_tasks() {
    for kind in [OLD_STDIO, NEW_STDIO] {
        let ((gateway, worker), new) = (Worker::new(kind).await, Mock::new(kind).await);
        let (mut user, task) = start_task(&gateway, Era::Stateless).await;
        let waiting = worker.begun().await;
        gateway.replace(new.upstream()).await;
        worker.finish(waiting.as_ref());
        assert_eq!(in_status(&mut user, &task, "completed").await["result"]["content"][0]["text"], "done");
    }
}

#[tokio::test]
async fn a_replaced_upstream_keeps_a_result_until_it_is_delivered() {
    for kind in [OLD_STDIO, NEW_STDIO] {
        let ((gateway, worker), new) = (Worker::new(kind).await, Mock::new(kind).await);
        let (mut user, task) = start_task(&gateway, Era::Handshake).await;
        worker.finish(worker.begun().await.as_ref());
        in_status(&mut user, &task, "completed").await;
        gateway.replace(new.upstream()).await;
        assert_eq!(text(&user.rpc("tasks/result", task.clone()).await), "done");
        // The new upstream is asked once the old one has stopped, and a stateless one answers for itself.
        if kind.0 == Era::Handshake {
            let gone = async || {
                user.rpc("tasks/get", task.clone()).await["error"]["message"].as_str().map(str::to_owned)
            };
            assert_has(&eventually("the old upstream's end", gone).await, "The call may have run");
        }
    }
}

#[tokio::test]
async fn a_running_task_may_have_a_placeholder_for_its_result() {
    for kind in [OLD_STDIO, NEW_STDIO] {
        let (gateway, worker) = Worker::new(kind).await;
        worker.state.lock()["result"] = json!([]);
        let (mut user, task) = start_task(&gateway, Era::Stateless).await;
        assert_eq!(in_status(&mut user, &task, "working").await.get("result"), None);
    }
}
