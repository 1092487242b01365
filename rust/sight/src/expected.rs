//! The findings that the operator knows of, and does not want to hear about.

use memglass_journal::{Finding, Pattern, PoolFinding};

/// The `doctor.expected` setting.
#[derive(Clone, Default)]
pub struct Expected(Vec<(Option<&'static str>, Pattern)>);

impl Expected {
    /// Each entry is `finding:pattern`, or a finding alone for all keys. `*` is any finding.
    /// `None` if an entry names no finding.
    pub fn parse(entries: impl IntoIterator<Item: AsRef<[u8]>>) -> Option<Self> {
        let parse = |entry: &[u8]| {
            let mut parts = entry.splitn(2, |&byte| byte == b':');
            let finding = match parts.next()? {
                b"*" => None,
                name => Some(names().find(|known| known.as_bytes() == name)?),
            };
            Some((finding, Pattern::new(parts.next().unwrap_or(b"*"))))
        };
        entries.into_iter().map(|entry| parse(entry.as_ref())).collect::<Option<_>>().map(Self)
    }

    /// Whether this finding is expected on this key.
    pub fn covers(&self, finding: Finding, key: &[u8]) -> bool {
        self.covers_named(finding.name(), key)
    }

    /// The same by its name, which may be that of a [`PoolFinding`].
    pub fn covers_named(&self, finding: &str, key: &[u8]) -> bool {
        (self.0.iter())
            .any(|(kind, keys)| kind.is_none_or(|kind| kind == finding) && keys.matches(key))
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    Finding::ALL.iter().map(|it| it.name()).chain(PoolFinding::ALL.iter().map(|it| it.name()))
}
