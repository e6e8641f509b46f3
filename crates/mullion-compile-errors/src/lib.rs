//! What the compiler says of an author's common mistakes. `TRYBUILD=overwrite` writes the messages anew.

#[cfg(test)]
mod tests {
    #[rustversion::attr(not(stable(1.95)), ignore = "needs Rust 1.95, whose wording is pinned")]
    #[test]
    fn each_mistake_says_what_to_do() {
        trybuild::TestCases::new().compile_fail("mistakes/*.rs");
    }
}
