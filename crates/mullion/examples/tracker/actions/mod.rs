pub mod assign;
pub mod close;
pub mod comment;
pub mod create;
pub mod delete;
pub mod get;
pub mod list;
pub mod reopen;
pub mod retitle;
pub mod search;

pub fn router(team: &[String]) -> mullion::Router {
    mullion::router("issues")
        .describe("The team's issue tracker.")
        .add(create::action())
        .add(get::action())
        .add(list::action())
        .add(search::action())
        .add(retitle::action())
        .add(assign::action(team))
        .add(comment::action())
        .add(close::action())
        .add(reopen::action())
        .add(delete::action())
}
