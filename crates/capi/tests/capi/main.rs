//! The C functions, called as a program calls them, on four devices.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every call is to a C function, with the test's own variables")]

#[macro_use]
mod support;

mod copies;
mod coverage;
mod devices;
mod modules;
mod settings;
mod streams;
