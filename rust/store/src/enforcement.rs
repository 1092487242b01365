//! Bringing the items that are already stored under new rules.

use memglass_journal::Action;

use crate::rules::RuleSet;
use crate::scan::Walk;
use crate::shard::Shard;
use crate::shards::Shards;
use crate::time::Now;

/// Cuts every TTL that is longer than `max_age` allows. A whole cache of events would flood the
/// plugins and the history, so each cut is only counted, and the item's expiry names the rule.
pub fn cut_ttls(shards: &Shards, rules: &RuleSet, now: Now) {
    if !rules.all().iter().any(|terms| terms.is_enforced() && terms.rule.max_age.is_some()) {
        return;
    }
    let cut = |shard: &mut Shard, head| {
        let item = shard.table.item(head);
        let Some(terms) = rules.of(item.key()).filter(|terms| terms.is_enforced()) else { return };
        let limit = terms.age_limit(item.header.written_ms());
        if item.deadline() > limit && !item.deadline().has_passed(now) {
            shard.table.set_deadline(head, limit);
            shard.counters.actions.count(terms.acts(Action::CutTtl));
        }
    };
    let mut walk = Walk::over(shards);
    while walk.step(shards, cut) {}
}
