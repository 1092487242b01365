//! The lines of a `stats` report.

/// Names and values, in the order of the reply.
pub type Fields = Vec<(String, String)>;

/// Appends `name => value` pairs to `Fields`, each name after a prefix.
macro_rules! push_fields {
    ($fields:expr, $prefix:expr; $($name:expr => $value:expr),* $(,)?) => {
        $fields.extend([$((format!("{}{}", $prefix, $name), $value.to_string())),*])
    };
    ($fields:expr; $($pairs:tt)*) => {
        push_fields!($fields, ""; $($pairs)*)
    };
}
pub(super) use push_fields;
