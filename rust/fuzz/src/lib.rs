//! Properties that hold for any bytes. The targets check them under libFuzzer, and the tests here
//! on generated input.

mod connection;
#[cfg(test)]
mod generate;
mod parser;
mod values;

pub use connection::connection;
pub use parser::{binary, meta, text};
pub use values::values;
