//! The cardless command.

fn main() {}
