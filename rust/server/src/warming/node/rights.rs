//! What the other node's `readers` mean for the copy. Rules are not copied with the items.

use std::io;

use memglass_store::RuleSet;
use serde::Deserialize;

use super::link::Link;

#[derive(Deserialize)]
struct Rule {
    name: String,
    mode: String,
    readers: Option<Vec<String>>,
    #[serde(default)]
    is_hiding: bool,
}

/// The names of the node's rules that hide their keys from us. It fails if we would get keys that
/// the node shows only to some, and have no rule of that name to keep them so.
pub fn check(link: &mut Link, own: &RuleSet) -> io::Result<Vec<String>> {
    let lines = link.listing(b"rules\r\n")?;
    let parse = |line: &Vec<u8>| serde_json::from_slice::<Rule>(line.strip_prefix(b"RULE ")?).ok();
    let guarding = lines.iter().filter_map(parse).filter(|it| it.readers.is_some());
    let (hiding, shown): (Vec<_>, Vec<_>) =
        guarding.filter(|it| it.mode == "enforce").partition(|it| it.is_hiding);
    let is_kept = |name: &str| {
        let mut same = own.all().iter().filter(|it| it.rule.name == name);
        same.any(|it| it.is_enforced() && it.rule.readers.is_some())
    };
    match shown.iter().find(|rule| !is_kept(&rule.name)) {
        Some(Rule { name, .. }) => Err(io::Error::other(format!(
            "its rule {name:?} has readers, and anyone could read those keys here; add the rule"
        ))),
        None => Ok(hiding.into_iter().map(|rule| rule.name).collect()),
    }
}
