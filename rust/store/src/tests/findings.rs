//! Blind overwrites on a busy server, where reads of other keys crowd the memory of readers.

use super::*;

impl Cache {
    fn acting_as(&mut self, writer: &str) -> &mut Self {
        self.client = Client::new(Origin::new(self.store.writers().id(writer.as_bytes()), None, 0));
        self
    }

    fn miss_and_fill_others(&mut self, round: usize, count: usize) {
        for key in (0..count).map(|n| format!("other:{round}:{n}")) {
            if self.acting_as("web1").get(&key).is_none() {
                self.set(&key, b"x", 0);
            }
        }
    }

    fn blind_overwrites(&self) -> u64 {
        self.store.stats(self.now, false).findings[Finding::BlindOverwrite as usize]
    }
}

#[test]
fn fills_that_race_are_not_blind() {
    let (mut cache, hosts) = (Cache::of_mib(8), ["web1", "web2", "web1", "web3"]);
    for (round, others) in [0, 500, 5000].repeat(20).into_iter().enumerate() {
        let key = format!("page:{round}");
        hosts.iter().for_each(|host| assert_eq!(cache.acting_as(host).get(&key), None));
        cache.miss_and_fill_others(round, others);
        for (n, host) in hosts.iter().enumerate() {
            cache.acting_as(host).set(&key, &[n as u8], 0);
        }
    }
    assert_eq!(cache.blind_overwrites(), 0);
}

#[test]
fn a_job_that_only_writes_is_caught_however_busy_the_server_is() {
    let mut cache = Cache::of_mib(8);
    for round in 0..20 {
        let key = format!("product:{round}");
        assert_eq!(cache.acting_as("web1").get(&key), None);
        cache.set(&key, b"filled", 0);
        cache.pass(5000);
        cache.miss_and_fill_others(round, 5000);
        cache.acting_as("web2").get("a miss of its own");
        cache.set(&key, b"on sale", 0);
        cache.acting_as("cron").set(&key, b"sold out", 0);
    }
    assert_eq!(cache.blind_overwrites(), 20);
}
