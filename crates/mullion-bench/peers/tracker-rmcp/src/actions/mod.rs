mod assign;
mod close;
mod comment;
mod create;
mod delete;
mod get;
mod list;
mod reopen;
mod retitle;
mod search;

use crate::Tracker;

pub fn router() -> rmcp::handler::server::tool::ToolRouter<Tracker> {
    Tracker::create_router()
        + Tracker::get_router()
        + Tracker::list_router()
        + Tracker::search_router()
        + Tracker::retitle_router()
        + Tracker::assign_router()
        + Tracker::comment_router()
        + Tracker::close_router()
        + Tracker::reopen_router()
        + Tracker::delete_router()
}
