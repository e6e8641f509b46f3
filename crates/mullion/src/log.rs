//! Warnings and errors. They go to `tracing` and, in a program that has set up no subscriber, to standard error.
//!
//! No subscriber is installed for that, since the program's own would then fail to install.

use std::io::Write;

use tracing::subscriber::NoSubscriber;

/// As `tracing::error!`, with each field written `name`, `%name`, `name = value` or `name = %value`.
macro_rules! error {
    ($($event:tt)*) => { $crate::log::event!(error, $($event)*) };
}

macro_rules! warning {
    ($($event:tt)*) => { $crate::log::event!(warn, $($event)*) };
}

macro_rules! event {
    ($level:ident, $($event:tt)*) => {{
        tracing::$level!($($event)*);
        if $crate::log::has_no_subscriber() {
            $crate::log::print(stringify!($level), &$crate::log::text!([] $($event)*));
        }
    }};
}

/// The message, and then the fields. Values are quoted, so that an event stays on one line.
macro_rules! text {
    ([$($name:ident $value:expr;)*] $message:literal) => {
        [format!($message), $(format!("{}={:?}", stringify!($name), $value)),*].join(" ")
    };
    ([$($done:tt)*] $name:ident = %$value:expr, $($rest:tt)*) => {
        $crate::log::text!([$($done)* $name $value.to_string();] $($rest)*)
    };
    ([$($done:tt)*] $name:ident = $value:expr, $($rest:tt)*) => {
        $crate::log::text!([$($done)* $name $value;] $($rest)*)
    };
    ([$($done:tt)*] %$name:ident, $($rest:tt)*) => {
        $crate::log::text!([$($done)*] $name = %$name, $($rest)*)
    };
    ([$($done:tt)*] $(?)?$name:ident, $($rest:tt)*) => {
        $crate::log::text!([$($done)*] $name = $name, $($rest)*)
    };
}

pub(crate) use {error, event, text, warning};

pub(crate) fn has_no_subscriber() -> bool {
    tracing::dispatcher::get_default(tracing::Dispatch::is::<NoSubscriber>)
}

pub(crate) fn print(level: &str, text: &str) {
    let line = format!("{level}: {text}\n");
    // A test harness captures only `eprint!`, which panics if nobody reads the log any more.
    if cfg!(panic = "unwind") {
        let _ = std::panic::catch_unwind(|| eprint!("{line}"));
    } else {
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
