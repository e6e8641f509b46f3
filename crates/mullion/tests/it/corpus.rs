//! Budgets and the search form on real servers' tool lists, from `$MULLION_SHARED/corpus`.

use std::path::PathBuf;

use mullion::surface::{count_tokens, prompt_tokens};
use mullion::*;

use crate::support::*;

fn corpus() -> Settings {
    let folder = PathBuf::from(std::env::var_os("MULLION_SHARED").unwrap()).join("corpus");
    folder.read_dir().unwrap().map(|file| file.unwrap().path()).fold(Settings::new(), |settings, path| {
        let list: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let mock = Mock::new(list["tools"].as_array().unwrap().clone());
        settings.app(mock.app(path.file_stem().unwrap().to_str().unwrap()).bind("*", parse("user")))
    })
}

#[tokio::test]
#[ignore = "needs MULLION_SHARED"]
async fn a_budget_is_never_exceeded_and_is_used() {
    let settings = corpus();
    let endpoint = start(settings.clone()).await;
    let client = endpoint.client(caller("user"));
    for budget in [1_000, 1_500, 2_000, 3_000, 5_000, 8_000, 13_000, 20_000, 35_000, 50_000, 75_000, 100_000]
    {
        endpoint.reconfigure(settings.clone().budget(budget)).await;
        let used = count_tokens(&serde_json::to_string(&client.tools().await.unwrap()).unwrap());
        println!("budget {budget}: {used}");
        assert!(used <= budget && used >= budget * 2 / 3, "{used} of {budget}");
        assert!(
            call(&client, "time_get_current_time", json!({ "timezone": "UTC" }))
                .await
                .starts_with("get_current_time")
        );
    }
}

#[tokio::test]
#[ignore = "needs MULLION_SHARED"]
async fn the_forms_on_demand_cost_what_is_promised_with_their_built_ins() {
    let mut whole = Options::default();
    whole.parts = None;
    for (form, options, most) in [
        (Form::Search, Options::default(), 600),
        (Form::Brief, Options::default(), 100_380 * 14 / 100),
        (Form::Brief, whole, 100_380 * 12 / 100),
    ] {
        let endpoint = start(corpus().options(options)).await;
        let tools = endpoint.client(caller("user")).form(form).tools().await.unwrap();
        let used = prompt_tokens(tools.iter().map(|tool| &*tool.definition));
        println!("{form}: {used}");
        assert!(used <= most, "{form}: {used}");
    }
}
