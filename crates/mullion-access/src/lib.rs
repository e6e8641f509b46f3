//! Mullion's access decision: groups, rules, manifests and roles.
