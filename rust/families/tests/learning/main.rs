//! Feeds a learner as the store does, and looks at the families that come out.

mod bounds;
mod keys;
mod scopes;
mod shapes;

use std::collections::BTreeSet;

use memglass_families::{FamilyId, Learner};

/// Shows `learner` the keys, with a chance to publish after every `batch`. Returns the changes.
fn feed(learner: &mut Learner, keys: &[impl AsRef<[u8]>], batch: usize) -> usize {
    let changes = keys.chunks(batch).filter_map(|keys| {
        keys.iter().for_each(|key| learner.observe(key.as_ref()));
        learner.publish(|_| 0)
    });
    changes.count()
}

/// The patterns of the families that `keys` fall into.
fn patterns(learner: &Learner, keys: &[impl AsRef<[u8]>]) -> BTreeSet<String> {
    let matcher = learner.matcher();
    let pattern = |id: FamilyId| matcher.family(id).map_or("other".into(), |it| it.pattern.clone());
    keys.iter().map(|key| pattern(matcher.classify(key.as_ref()))).collect()
}
