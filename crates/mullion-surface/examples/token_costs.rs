//! Measures what each form costs on a folder of real tool lists.
//!
//! Usage: `cargo run -p mullion-surface --features tokens --example token_costs -- FOLDER [--whole]`
//!
//! Each `NAME.json` in the folder holds `{"tools": [...]}` and is served as an app with the slug `NAME`.
//! With `--whole`, groups are not divided into parts.

use std::{env, error::Error, fs, path::Path};

use mullion_surface::{
    Action, Catalog, Form, Limits, Options, Overhead, View, count_tokens, listed_tokens, plan_budget,
    prompt_tokens,
};
use serde::Deserialize;
use serde_json::value::RawValue;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct ToolList {
    tools: Vec<Box<RawValue>>,
}

struct App {
    slug: String,
    served: Vec<Box<RawValue>>,
    catalog: Catalog,
}

fn main() -> Outcome<()> {
    let folder = env::args_os().nth(1).ok_or("usage: token_costs FOLDER [--whole]")?;
    let mut options = Options::default();
    if env::args_os().nth(2).is_some_and(|flag| flag == "--whole") {
        options.parts = None;
    }
    let apps = load(Path::new(&folder), &options)?;
    print_forms(&apps);
    print_hits(&apps);
    print_budgets(&apps)
}

fn load(folder: &Path, options: &Options) -> Outcome<Vec<App>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    let mut apps = Vec::new();
    for path in paths {
        let slug = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let served = serde_json::from_str::<ToolList>(&fs::read_to_string(&path)?)?.tools;
        let actions =
            served.iter().map(|tool| Action::parse(tool, &Limits::default())).collect::<Result<_, _>>()?;
        let catalog = Catalog::new(Some(&slug), actions, Vec::new(), options.clone());
        apps.push(App { slug, served, catalog });
    }
    if apps.is_empty() { Err("the folder has no .json file".into()) } else { Ok(apps) }
}

/// The tokens for the model and for the whole JSON: as served, then in each form.
fn costs(app: &App) -> [(usize, usize); 5] {
    let both = |tools: Vec<&RawValue>| (prompt_tokens(tools.iter().copied()), listed_tokens(tools));
    let rendered = |form, toon| {
        let tools = app.catalog.render(&app.catalog.all(), &View::new(form).with_toon(toon));
        both(tools.iter().map(|tool| &*tool.json).collect())
    };
    let (served, _) = both(app.served.iter().map(AsRef::as_ref).collect());
    [
        (served, listed_tokens(app.catalog.actions().map(|(_, action)| action.definition()))),
        rendered(Form::Flat, false),
        rendered(Form::Grouped, false),
        rendered(Form::Grouped, true),
        rendered(Form::Brief, false),
    ]
}

fn print_forms(apps: &[App]) {
    let row = |label: &str, cells: [String; 5]| {
        println!("{label:<24}{}", cells.map(|cell| format!("{cell:>10}")).concat());
    };
    row("app", ["as served", "flat", "grouped", "toon", "brief"].map(String::from));
    let (mut for_model, mut whole) = ([0; 5], [0; 5]);
    for app in apps {
        let costs = costs(app);
        row(&app.slug, costs.map(|(tokens, _)| tokens.to_string()));
        for (column, (model, json)) in costs.into_iter().enumerate() {
            for_model[column] += model;
            whole[column] += json;
        }
    }
    let tools = |form| {
        apps.iter().map(|app| app.catalog.render(&app.catalog.all(), &View::new(form)).len()).sum::<usize>()
    };
    row(
        "tools",
        [Form::Flat, Form::Flat, Form::Grouped, Form::Grouped, Form::Brief].map(|it| tools(it).to_string()),
    );
    for (label, totals) in [("total", for_model), ("total, every field", whole)] {
        row(label, totals.map(|tokens| tokens.to_string()));
        row(
            "  saving",
            totals.map(|tokens| format!("{:.1}%", 100.0 - 100.0 * tokens as f64 / totals[0] as f64)),
        );
    }
}

fn print_hits(apps: &[App]) {
    let hits = apps.iter().flat_map(|app| app.catalog.actions().map(|(id, _)| app.catalog.hit(id) + "\n"));
    let tokens: Vec<usize> = hits.map(|hit| count_tokens(&hit)).collect();
    let mean = tokens.iter().sum::<usize>() as f64 / tokens.len() as f64;
    println!("\nfive search hits: {:.0} tokens on average, over {} actions", 5.0 * mean, tokens.len());
}

fn print_budgets(apps: &[App]) -> Outcome<()> {
    let flat = View::new(Form::Flat);
    let choices: Vec<_> = apps.iter().map(|app| app.catalog.choices(&app.catalog.all(), &flat)).collect();
    println!("\n{:>8}{:>8}  apps flat/grouped/brief/search, built-ins aside", "budget", "used");
    for budget in [1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 100_000] {
        let plan = plan_budget(budget, &choices, Overhead::default())?;
        let counts = [Form::Flat, Form::Grouped, Form::Brief, Form::Search]
            .map(|form| plan.choices.iter().filter(|choice| choice.form == form).count().to_string());
        println!("{budget:>8}{:>8}  {}", plan.tokens, counts.join("/"));
    }
    Ok(())
}
