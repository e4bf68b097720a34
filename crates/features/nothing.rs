//! A package must have a target. This one is never built.

fn main() {}
