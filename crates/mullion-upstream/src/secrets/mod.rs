//! Keeping the credentials that an app was given out of what it sends back.
//!
//! [`Secrets`] finds them in the app's settings, and a [`Masker`] replaces them in text and JSON.
//!
//! ```
//! use mullion_upstream::secrets::Secrets;
//!
//! let mut secrets = Secrets::default();
//! secrets.add_header("Authorization", "Bearer 4f9a8b7c6d5e");
//! secrets.add_variable("REGION", "eu-west-1");
//! assert_eq!(secrets.masker().text("4f9a8b7c6d5e in eu-west-1"), "[secret] in eu-west-1");
//! ```

mod classify;
mod collect;
mod escapes;
pub mod guess;
mod json;
mod learning;
mod masker;
mod messages;
#[cfg(test)]
mod tests;

pub use self::classify::is_secret;
pub use self::collect::Secrets;
pub use self::learning::LearningMasker;
pub use self::masker::Masker;
