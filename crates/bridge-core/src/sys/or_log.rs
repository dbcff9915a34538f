//! Going on without a result, and leaving its error in the log.

use std::fmt::Display;

pub(crate) trait OrLog<T> {
    /// Like `Result::ok`, but the log gets `what` went wrong, with the error.
    fn or_log(self, what: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, what: &str) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("{what}: {error}"))
            .ok()
    }
}
