//! The store as its callers see it. Each method hands its work to the module that does it.

mod assembly;
mod maintenance;
mod reports;
mod requests;

pub use assembly::Store;
