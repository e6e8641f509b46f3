//! Each connection is an open file, and a process is usually given only 1,024 until it asks for more.

use mullion::wire::Limits;

/// Enough for the default limits. Children inherit it, and some programs visit every possible descriptor.
const WANTED: u64 = 1 << 18;

/// Raises the process's limit as far as it may, and lowers `limits` to what that allows.
pub(super) fn fit(limits: &mut Limits) {
    let wanted = WANTED.max(limits.connections as u64 / 2 * 3);
    let open_files = match rlimit::increase_nofile_limit(wanted) {
        Ok(open_files) => open_files,
        Err(error) => return tracing::warn!(%error, "cannot raise the limit on open files"),
    };
    let configured = limits.clone();
    limits.fit_to_open_files(open_files.try_into().unwrap_or(usize::MAX));
    if *limits != configured {
        let Limits { connections, calls_per_caller, streams, streams_per_caller, .. } = *limits;
        tracing::info!(
            connections,
            calls_per_caller,
            streams,
            streams_per_caller,
            "Limits are lowered to fit the hard limit of {open_files} open files"
        );
    }
}
