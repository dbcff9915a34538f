//! The gate, its stores and its jobs, driven through the library with a scripted reviewer.

mod jobs;
mod lab;
mod stores;
mod turns;
#[cfg(unix)]
mod walk;
