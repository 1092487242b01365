use std::fs::File;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::batch::BATCH_BYTES;
use super::{Overflow, Spill, SpillError, Subscriber};
use crate::event::Record;
use crate::filter::Filter;
use crate::names::{Op, Outcome};
use crate::origin::Origin;

const SLOT: u64 = BATCH_BYTES as u64;
const VALUE: &[u8] = &[7; 4000];
const PER_BATCH: u64 = (BATCH_BYTES / (Record::BYTES + 1 + VALUE.len())) as u64;

/// Numbers its events, and checks that each comes back in its place or within a gap.
struct Consumer {
    subscriber: Arc<Subscriber>,
    offered: u64,
    accounted: u64,
    missed: u64,
}

impl Consumer {
    fn of(spill: &Spill) -> Self {
        let subscriber =
            Arc::new(Subscriber::new(String::new(), Filter::default(), 0, Overflow::Wait));
        spill.add(subscriber.clone());
        Self { subscriber, offered: 0, accounted: 0, missed: 0 }
    }

    fn offer(&mut self, count: u64) {
        (self.offered..self.offered + count).for_each(|seq| offer(&self.subscriber, seq));
        self.offered += count;
    }

    fn pull(&mut self) -> bool {
        let Some(batch) = self.subscriber.pull(Duration::ZERO) else { return false };
        self.missed += batch.missed;
        self.accounted += batch.missed;
        let expected = self.accounted..self.accounted + batch.count;
        assert!(batch.events().map(|event| event.record.seq).eq(expected));
        assert!(batch.events().all(|event| event.value == Some(VALUE)));
        self.accounted += batch.count;
        true
    }

    /// Pulls the rest, and returns how many were missed in all.
    fn finish(&mut self) -> u64 {
        while self.pull() {}
        let stats = self.subscriber.stats();
        assert_eq!(self.accounted, self.offered);
        assert_eq!((stats.lag, stats.spilled_bytes), (0, 0));
        assert_eq!((stats.missed, stats.delivered), (self.missed, self.offered - self.missed));
        self.missed
    }
}

fn offer(subscriber: &Subscriber, seq: u64) {
    let mut record = Record::new(Op::Set, Outcome::Stored, Origin::NOBODY, 0);
    record.seq = seq;
    record.set_lengths(b"k", VALUE, true);
    subscriber.push(&record, b"k", VALUE);
}

/// A spill of so many slots, and a second handle on its file.
fn spill(slots: u64) -> (Spill, File) {
    let file = tempfile::tempfile().unwrap();
    (Spill::new(file.try_clone().unwrap(), slots * SLOT, 64 << 20), file)
}

fn settle(spill: &Spill) -> Result<(), SpillError> {
    while spill.step()? {}
    Ok(())
}

#[test]
fn a_burst_waits_on_disk_which_is_given_back() {
    let (spill, file) = spill(100);
    let mut consumer = Consumer::of(&spill);
    consumer.offer(50 * PER_BATCH);
    settle(&spill).unwrap();
    let stats = consumer.subscriber.stats();
    assert_eq!((stats.spilled_bytes, stats.waits), (46 * SLOT, 1));
    assert_eq!(consumer.finish(), 0);
    settle(&spill).unwrap();
    assert_eq!(file.metadata().unwrap().len(), 0);
}

#[test]
fn a_backlog_that_never_empties_reuses_its_slots() {
    let (spill, file) = spill(100);
    let mut consumer = Consumer::of(&spill);
    consumer.offer(10 * PER_BATCH);
    for _ in 0..300 {
        consumer.offer(PER_BATCH);
        settle(&spill).unwrap();
        consumer.pull();
        assert!(file.metadata().unwrap().len() <= 7 * SLOT);
    }
    assert_eq!(consumer.finish(), 0);
}

#[test]
fn a_stuck_consumer_makes_way_for_another() {
    let (spill, _) = spill(40);
    let (mut stuck, mut working) = (Consumer::of(&spill), Consumer::of(&spill));
    stuck.offer(100 * PER_BATCH);
    assert!(matches!(settle(&spill), Err(SpillError::Full)));
    assert_eq!(stuck.subscriber.stats().spilled_bytes, 40 * SLOT);
    working.offer(24 * PER_BATCH);
    assert!(matches!(settle(&spill), Err(SpillError::Full)));
    assert_eq!(working.finish(), 0);
    assert_eq!(stuck.finish(), (100 - 20 - 5) * PER_BATCH);
}

#[test]
fn a_file_that_cannot_be_written_loses_only_what_comes_after() {
    let path = tempfile::NamedTempFile::new().unwrap();
    let spill = Spill::new(File::open(&path).unwrap(), 100 * SLOT, 64 << 20);
    let mut consumer = Consumer::of(&spill);
    consumer.offer(10 * PER_BATCH);
    assert!(matches!(settle(&spill), Err(SpillError::Write(_))));
    consumer.offer(123);
    assert_eq!(consumer.finish(), 123);
}

#[test]
fn a_batch_that_cannot_be_read_back_is_a_gap() {
    let (spill, file) = spill(100);
    let mut consumer = Consumer::of(&spill);
    consumer.offer(10 * PER_BATCH);
    settle(&spill).unwrap();
    file.set_len(4 * SLOT).unwrap();
    assert_eq!(consumer.finish(), 2 * PER_BATCH);
    assert!(matches!(settle(&spill), Err(SpillError::Read(_))));
}

#[test]
fn order_and_counts_hold_in_any_interleaving() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let slots = random.u64(0..24);
        let (spill, file) = spill(slots);
        let mut consumers = [(); 3].map(|()| Consumer::of(&spill));
        for _ in 0..300 {
            let consumer = &mut consumers[random.usize(..3)];
            match random.u8(..4) {
                0 => consumer.offer(random.u64(..5 * PER_BATCH)),
                1 => _ = consumer.pull(),
                _ => _ = spill.step(),
            }
            assert!(file.metadata().unwrap().len() <= slots * SLOT);
        }
        let [abandoned, ..] = &consumers;
        assert_eq!(abandoned.subscriber.abandon(), abandoned.offered - abandoned.accounted);
        consumers.iter_mut().for_each(|consumer| _ = consumer.finish());
    }
}

#[test]
fn order_holds_while_three_threads_race() {
    let (spill, _) = spill(1000);
    let mut consumer = Consumer::of(&spill);
    let subscriber = consumer.subscriber.clone();
    consumer.offered = 500 * PER_BATCH;
    let offered = consumer.offered;
    thread::scope(|scope| {
        scope.spawn(|| spill.run(|_| {}));
        let publisher = scope.spawn(|| (0..offered).for_each(|seq| offer(&subscriber, seq)));
        let pulled = scope.spawn(|| while consumer.pull() || consumer.accounted < offered {});
        let outcomes = [publisher.join(), pulled.join()];
        spill.stop();
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_eq!(consumer.finish(), 0);
}
