//! Recognises what version 1 of the Python SDK logs when it is sent `server/discover`.
//!
//! That is some hundred lines of validation errors, which would push all else out of the log and the app's status.

use mullion_wire::client::Era;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProbeNoise {
    Expected,
    Begun,
    /// A later validation error is a real one.
    Over,
}

impl ProbeNoise {
    /// For a child whose server is known to be of `era`.
    pub fn new(era: Option<Era>) -> Self {
        if era.is_none() { Self::Expected } else { Self::Over }
    }

    /// Whether the next line of standard error is part of it.
    pub fn includes(&mut self, line: &str) -> bool {
        // Each error is a field's path, such as `PingRequest.method`, and then indented lines.
        let is_path = || line.contains("Request") && !line.trim_end().contains(' ');
        *self = match *self {
            Self::Expected if line.contains("Failed to validate request") => Self::Begun,
            Self::Begun if !line.starts_with(' ') && !is_path() => Self::Over,
            unchanged => unchanged,
        };
        *self == Self::Begun
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_validation_errors_of_a_probed_server_are_noise() {
        let first = "WARNING:root:Failed to validate request: 31 validation errors for ClientRequest\n";
        let lines = [
            "Starting\n",
            first,
            "PingRequest.method\n",
            "  Input should be 'ping'\n",
            "Traceback:\n",
            "  File\n",
            first,
        ];
        let noise_in = |mut noise: ProbeNoise| lines.map(|line| noise.includes(line));
        assert_eq!(noise_in(ProbeNoise::new(None)), [false, true, true, true, false, false, false]);
        assert_eq!(noise_in(ProbeNoise::new(Some(Era::Handshake))), [false; 7]);
    }
}
