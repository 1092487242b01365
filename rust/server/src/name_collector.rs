//! The thread that takes back the numbers of addresses that nothing mentions any more.
//!
//! It searches in the order in which a mention can move: from a connection to items and events,
//! and on to the queues of subscribers. So none is overlooked while requests go on.

use std::time::Duration;

use memglass_journal::WriterId;

use crate::naming;
use crate::shared::Shared;

const POLL: Duration = Duration::from_millis(500);
/// A search reads every item, so the next waits this long.
const REST_MS: u64 = 60_000;
/// The locks are not fair, so a search stands back after so many steps.
const STEPS_PER_PAUSE: u64 = 32;
const PAUSE: Duration = Duration::from_micros(50);

/// Collects whenever the table of names is crowded, until the server stops.
pub fn run(shared: &Shared) {
    let mut due_ms = 0;
    while !shared.lifetime.doze(POLL) {
        if shared.clock.now().ms >= due_ms && shared.store.writers().is_crowded() {
            collect(shared);
            due_ms = shared.clock.now().ms + REST_MS;
        }
    }
}

fn collect(shared: &Shared) {
    let Shared { store, peers, lifetime, .. } = shared;
    let mut mentions = store.writers().begin_search();
    peers.clients().iter().flat_map(|peer| peer.writers()).for_each(|it| mentions.add(it));
    shared.meters.each_sampled_writer(|writer| mentions.add(writer));
    shared.failures.writers().into_iter().for_each(|writer| mentions.add(writer));
    let mut steps = 0;
    let subscribers = store.find_mentions(&mut mentions, shared.clock.now(), || {
        steps += 1;
        if steps % STEPS_PER_PAUSE == 0 {
            std::thread::sleep(PAUSE);
        }
        !lifetime.is_winding_down()
    });
    let ends: Vec<_> =
        subscribers.iter().map(|subscriber| (subscriber, subscriber.end())).collect();
    // One wait at least, for any report that has read a number and not yet its name.
    while !lifetime.doze(POLL) {
        if ends.iter().all(|(subscriber, end)| subscriber.has_finished(*end)) {
            peers.count_as_other(|| store.writers().end_search(&mentions));
            return name_the_nameless(shared);
        }
    }
}

fn name_the_nameless(shared: &Shared) {
    for peer in shared.peers.clients().iter().filter(|peer| peer.writer() == WriterId::OTHER) {
        naming::name(peer, shared);
    }
}
