//! The mullion binary: config file, commands and demo.
