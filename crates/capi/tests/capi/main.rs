//! The C functions, called as a program calls them, on four devices.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every call is to a C function, with the test's own variables")]

#[macro_use]
mod support;

mod abuse;
mod capability;
mod children;
mod copies;
mod coverage;
mod devices;
mod external;
mod fresh_memory;
mod graph_memory;
mod graphs;
mod modules;
mod multicast;
mod ordering;
mod pools;
mod random_graphs;
mod settings;
mod sharing;
mod stream_races;
mod streams;
mod tasks;
mod textures;
