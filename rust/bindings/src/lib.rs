//! `memglass._core`: the server as Python sees it. python/memglass/_core.pyi documents it.

#![warn(missing_docs)]

#[allow(unsafe_code)]
mod allocator;
mod core;
mod errors;
mod families;
mod keys;
mod redaction;
mod settings;
mod snapshot;
mod spill;
mod subscription;

use std::collections::HashMap;

use memglass_insight::severity;
use memglass_journal::{Finding, Op, Outcome, PoolFinding, Reason};
use memglass_store::{Config, SNAPSHOT_MAGIC};
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: allocator::MappingLarge = allocator::MappingLarge;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    fn names<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> Vec<&'static str> {
        all.iter().copied().map(name).collect()
    }
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("PROTOCOL_VERSION", memglass_protocol::VERSION)?;
    // Plugins get no reads, so a filter must not name them.
    let ops: Vec<_> = Op::ALL.iter().copied().filter(|op| !op.is_read()).collect();
    let outcomes: Vec<_> = Outcome::ALL.iter().copied().filter(|it| !it.is_read()).collect();
    module.add("OPS", names(&ops, Op::name))?;
    module.add("OUTCOMES", names(&outcomes, Outcome::name))?;
    module.add("REASONS", names(Reason::ALL, Reason::name))?;
    module.add("FINDINGS", names(Finding::ALL, Finding::name))?;
    module.add("POOL_FINDINGS", names(PoolFinding::ALL, PoolFinding::name))?;
    let severities = Finding::ALL.iter().map(|&it| (it.name(), severity(it).name()));
    module.add("SEVERITIES", severities.collect::<HashMap<_, _>>())?;
    module.add("SNAPSHOT_MAGIC", &SNAPSHOT_MAGIC[..])?;
    module.add("FLASH_SIGNATURE", &memglass_flash::SIGNATURE[..])?;
    module.add("FLASH_BYTES", memglass_flash::FILE_BYTES.into_inner())?;
    module.add("MAX_FLASH_FILES", memglass_flash::MAX_FILES)?;
    module.add("HANDOVER_VERSION", memglass_server::restart::HANDOVER_VERSION)?;
    module.add("MEMORY_BYTES", Config::MEMORY_BYTES.into_inner())?;
    module.add("ITEM_BYTES", Config::ITEM_BYTES.into_inner())?;
    module.add("MAX_HISTORY_PERCENT", Config::MAX_HISTORY_PERCENT)?;
    module.add("MAX_FAMILIES", Config::MAX_FAMILIES)?;
    module.add("MAX_VALUE_BYTES", Config::MAX_VALUE_BYTES)?;
    module.add_function(wrap_pyfunction!(keys::as_text, module)?)?;
    module.add_function(wrap_pyfunction!(spill::is_in_memory, module)?)?;
    module.add_class::<core::Core>()?;
    module.add_class::<families::Families>()?;
    module.add_class::<keys::Pattern>()?;
    module.add_class::<redaction::Redaction>()?;
    module.add_class::<subscription::Subscription>()?;
    errors::add_to(module)
}
