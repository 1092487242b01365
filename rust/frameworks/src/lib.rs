//! All that is known of particular frameworks and libraries: how they name their keys, and how they
//! wrap their values. Each is only a hint, since an application can store anything under any name.

#![forbid(unsafe_code)]

pub mod names;
pub mod prefixes;
pub mod rails;
pub mod values;
