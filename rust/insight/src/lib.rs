//! Reports for people, made from what the store and the journal have noted.
//!
//! Each report is a plain struct that serde turns into JSON. docs/events.md defines the fields.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod clients;
mod comparing;
mod doctor;
mod event;
mod explain;
mod failures;
mod keys;
mod redact;
mod rules;
mod similar;
mod size;
mod text;
mod top;

pub use clients::{ClientReport, Usage, clients};
pub use comparing::{Access, PeekReport, RequestReport, SampledRequest, peek, sample};
pub use doctor::{Diagnosis, Severity, doctor, severity};
pub use event::EventEncoder;
pub use explain::{KeyReport, explain};
pub use failures::{FailingClient, Run};
pub use keys::{FamilyReport, keys};
pub use redact::Redaction;
pub use rules::{RuleReport, rules};
pub use size::{SizeReport, size};
pub use text::Text;
pub use top::{Busiest, Top, top};
