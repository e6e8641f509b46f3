//! Finds the action that a request in everyday words asks for.
