//! Choosing a form for each app so that a whole list stays within a number of tokens.

use crate::{catalog::Catalog, options::Form, set::ActionSet, tokens::listed_tokens, view::View};

/// One way to show an app, and its cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Choice {
    /// The form.
    pub form: Form,
    /// Whether action tables are in TOON.
    pub toon: bool,
    /// The tokens of the app's own tools.
    pub tokens: usize,
}

/// The tokens that a list holds beside the apps' tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Overhead {
    /// What is there in every form.
    pub fixed: usize,
    /// The built-ins that are added if an app is brief and none is left to search.
    pub brief: usize,
    /// The built-ins that are added if an app is left to search, with those for brief ones.
    pub search: usize,
}

/// The outcome of [`plan_budget`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// A choice for each app, in the order given.
    pub choices: Vec<Choice>,
    /// The cost of the whole list, overhead included.
    pub tokens: usize,
}

/// No choice of forms fits the budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a budget of {budget} tokens is too small for any form: the shortest tool list takes {needed}")]
#[non_exhaustive]
pub struct BudgetError {
    /// The budget that was given.
    pub budget: usize,
    /// The smallest budget that would do.
    pub needed: usize,
}

impl Catalog {
    /// The ways to show `set`, fullest first: `view` itself, then each leaner form that is cheaper.
    pub fn choices(&self, set: &ActionSet, view: &View) -> Vec<Choice> {
        const LEANER_FORMS: [(Form, bool); 4] =
            [(Form::Grouped, false), (Form::Grouped, true), (Form::Brief, false), (Form::Search, false)];
        let leaner = match view.form {
            Form::Flat | Form::Authored => 0,
            Form::Grouped => 1 + usize::from(view.toon),
            Form::Brief => 3,
            Form::Search => 4,
        };
        let mut choices = Vec::<Choice>::new();
        for (form, toon) in [(view.form, view.toon)].into_iter().chain(LEANER_FORMS.into_iter().skip(leaner))
        {
            // What is listed for pages alone never reaches the model.
            let tools = self.render(set, &View { form, toon, for_pages: ActionSet::new(), ..view.clone() });
            let tokens = listed_tokens(tools.iter().map(|tool| &*tool.json));
            if choices.last().is_none_or(|fuller| tokens < fuller.tokens) {
                choices.push(Choice { form, toon, tokens });
            }
        }
        choices
    }
}

/// Picks one of each app's choices, which are given fullest first, so that the list fits `budget`.
///
/// No app is left to search if all can be at least brief, and none is brief if all can be shown in
/// full. Then apps move up, the cheapest step first, until no step fits. An app with no choices
/// counts as left to search.
pub fn plan_budget(
    budget: usize,
    apps: &[impl AsRef<[Choice]>],
    overhead: Overhead,
) -> Result<Plan, BudgetError> {
    const UNLISTED: &[Choice] = &[Choice { form: Form::Search, toon: false, tokens: 0 }];
    let apps: Vec<&[Choice]> =
        apps.iter().map(AsRef::as_ref).map(|app| if app.is_empty() { UNLISTED } else { app }).collect();
    let mut needed = usize::MAX;
    for excluded in [&[Form::Brief, Form::Search][..], &[Form::Search], &[]] {
        let open =
            |app: &&[Choice]| app.iter().filter(|choice| !excluded.contains(&choice.form)).copied().collect();
        let Some(mut choices) = apps.iter().map(open).map(AppChoice::at_cheapest).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        let cost = total(&choices, overhead);
        if cost <= budget {
            while upgrade_once(&mut choices, budget, overhead) {}
            return Ok(Plan {
                tokens: total(&choices, overhead),
                choices: choices.iter().map(|app| app.chosen).collect(),
            });
        }
        needed = needed.min(cost);
    }
    Err(BudgetError { budget, needed })
}

/// An app's current choice, and the fuller ones that it could have.
struct AppChoice {
    fuller: Vec<Choice>,
    chosen: Choice,
}

impl AppChoice {
    fn at_cheapest(mut choices: Vec<Choice>) -> Option<Self> {
        let (index, &chosen) = choices.iter().enumerate().min_by_key(|(_, choice)| choice.tokens)?;
        choices.truncate(index);
        Some(Self { fuller: choices, chosen })
    }
}

/// Running sums, so that the cost of changing one app's form takes no pass over the others.
#[derive(Clone, Copy, Default)]
struct Totals {
    tokens: u128,
    brief: usize,
    searched: usize,
}

impl Totals {
    fn of(choices: &[AppChoice]) -> Self {
        choices.iter().fold(Self::default(), |totals, app| totals.with(app.chosen))
    }

    fn with(self, choice: Choice) -> Self {
        Self {
            tokens: self.tokens + choice.tokens as u128,
            brief: self.brief + usize::from(choice.form == Form::Brief),
            searched: self.searched + usize::from(choice.form == Form::Search),
        }
    }

    fn without(self, choice: Choice) -> Self {
        Self {
            tokens: self.tokens - choice.tokens as u128,
            brief: self.brief - usize::from(choice.form == Form::Brief),
            searched: self.searched - usize::from(choice.form == Form::Search),
        }
    }

    fn cost(self, overhead: Overhead) -> usize {
        let built_ins = match (self.searched, self.brief) {
            (0, 0) => 0,
            (0, _) => overhead.brief,
            _ => overhead.search,
        };
        usize::try_from(self.tokens)
            .unwrap_or(usize::MAX)
            .saturating_add(overhead.fixed)
            .saturating_add(built_ins)
    }
}

fn total(choices: &[AppChoice], overhead: Overhead) -> usize {
    Totals::of(choices).cost(overhead)
}

/// Moves each app up to its nearest fuller choice that fits, and tells whether any moved.
fn upgrade_once(choices: &mut [AppChoice], budget: usize, overhead: Overhead) -> bool {
    let mut totals = Totals::of(choices);
    let mut queue: Vec<_> = choices.iter_mut().collect();
    queue.sort_by_key(|app| app.fuller.last().map(|next| next.tokens.saturating_sub(app.chosen.tokens)));
    let mut moved = false;
    for app in queue {
        let others = totals.without(app.chosen);
        let fits = |(_, choice): &(usize, &Choice)| others.with(**choice).cost(overhead) <= budget;
        if let Some((index, &choice)) = app.fuller.iter().enumerate().rfind(fits) {
            app.fuller.truncate(index);
            app.chosen = choice;
            totals = others.with(choice);
            moved = true;
        }
    }
    moved
}
