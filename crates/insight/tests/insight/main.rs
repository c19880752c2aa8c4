//! Tests of the crate through its public interface, on seeded traffic.

mod actions;
mod advice;
mod bursts;
mod rate;
mod sheets;
mod traffic;
mod tree;
