//! Parses, checks, links and lowers PTX.
