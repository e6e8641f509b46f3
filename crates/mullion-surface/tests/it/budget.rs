use mullion_surface::{Choice, Form, Overhead, count_tokens, plan_budget};
use proptest::{collection::vec, prelude::*};

use crate::laws::seeded;

const OVERHEAD: Overhead = Overhead { fixed: 20, brief: 50, search: 300 };

fn ladder((flat, grouped, brief): (usize, usize, usize)) -> Vec<Choice> {
    let costs = [(Form::Flat, flat), (Form::Grouped, grouped), (Form::Brief, brief), (Form::Search, 0)];
    costs.map(|(form, tokens)| Choice { form, toon: false, tokens }).into()
}

fn cost(choices: &[Choice]) -> usize {
    let any = |form| choices.iter().any(|choice| choice.form == form);
    let built_ins =
        if any(Form::Search) { OVERHEAD.search } else { OVERHEAD.brief * usize::from(any(Form::Brief)) };
    OVERHEAD.fixed + built_ins + choices.iter().map(|choice| choice.tokens).sum::<usize>()
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_plan_fits_and_no_app_could_be_fuller(costs in vec((1..900usize, 1..700usize, 1..200usize), 1..5), budget in 0..2000usize) {
        let apps: Vec<_> = costs.into_iter().map(ladder).collect();
        let pick = |code: usize| apps.iter().enumerate().map(|(app, choices)| choices[code >> (2 * app) & 3]).collect::<Vec<_>>();
        let cheapest = (0..1 << (2 * apps.len())).map(|code| cost(&pick(code))).min().unwrap();
        match plan_budget(budget, &apps, OVERHEAD) {
            Err(error) => prop_assert!(error.needed == cheapest && cheapest > budget),
            Ok(plan) => {
                prop_assert!(plan.tokens == cost(&plan.choices) && plan.tokens <= budget);
                for (app, choices) in apps.iter().enumerate() {
                    for fuller in choices.iter().take_while(|choice| **choice != plan.choices[app]) {
                        let mut other = plan.choices.clone();
                        other[app] = *fuller;
                        prop_assert!(cost(&other) > budget);
                    }
                }
            }
        }
    }
}

#[test]
fn too_small_a_budget_says_what_would_do() {
    let error = plan_budget(100, &[ladder((900, 700, 400))], OVERHEAD).unwrap_err();
    assert_eq!(
        error.to_string(),
        "a budget of 100 tokens is too small for any form: the shortest tool list takes 320"
    );
}

#[test]
fn special_tokens_and_endless_runs_are_counted_as_text() {
    assert!(count_tokens("<|endoftext|>") > 1);
    assert!(count_tokens(&" ".repeat(100_000)) > 100);
}
