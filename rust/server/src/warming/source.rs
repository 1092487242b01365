//! Where items come from.

use std::io;
use std::ops::ControlFlow;

use memglass_store::Intake;

use crate::shared::Shared;

pub trait Source: Send {
    /// Brings in a few items, and answers some of the keys that have been asked for. `Break` says
    /// that nothing more will come.
    fn step(&mut self, intake: &mut Intake, shared: &Shared) -> io::Result<ControlFlow<()>>;
}
