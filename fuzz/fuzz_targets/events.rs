//! An upstream's stream of server-sent events.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mullion_wire::client::fuzzing::events(bytes));
