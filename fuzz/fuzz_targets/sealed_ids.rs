//! Session ids, request state and task ids.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| mullion_wire::fuzzing::sealed_id(text));
