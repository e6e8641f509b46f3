//! Mullion's state and data trees, on SQLite or PostgreSQL.
