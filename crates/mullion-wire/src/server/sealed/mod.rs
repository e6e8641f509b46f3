//! Values that a client carries for the server: session ids, request state, and the ids of tasks and questions.

pub(crate) mod digest;
pub(crate) mod request_state;
pub(crate) mod sealer;
