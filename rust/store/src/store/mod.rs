//! The store as its callers see it. Each method hands its work to the module that does it.

mod assembly;
mod handover;
mod intake;
mod maintenance;
mod reports;
mod requests;
mod tiering;

pub use assembly::Store;
pub use handover::Handover;
pub use intake::{Copied, Intake, Opening, Placing};
