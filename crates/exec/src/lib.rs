//! Runs a lowered kernel against an address map.
