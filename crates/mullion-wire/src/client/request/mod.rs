//! One request to the server: [`builder`] writes it, and [`exchange`] sends it and reads what comes back.

pub(crate) mod builder;
pub(crate) mod exchange;
