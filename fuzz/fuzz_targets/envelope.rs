//! JSON-RPC messages, batches and encoded headers.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mullion_wire::fuzzing::envelope(bytes));
