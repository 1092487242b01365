//! Keys that were asked for lately, by which the nodes of a pool are compared.

use memglass_insight::SampledRequest;
use memglass_sync::Mutex;

/// One thread's latest samples of one kind. Each key has one place, so a hot key pushes out no
/// more than a cold one, and a sample stays until another needs its place.
pub struct RecentRequests<K>(Mutex<Box<[Option<SampledRequest<K>>]>>);

impl<K: Clone> RecentRequests<K> {
    pub fn new(places: usize) -> Self {
        Self(Mutex::new(vec![None; places].into()))
    }

    pub fn note(&self, hash: u64, request: SampledRequest<K>) {
        let mut places = self.0.lock();
        let place = (hash >> 32) as usize % places.len();
        places[place] = Some(request);
    }

    pub fn all(&self) -> Vec<SampledRequest<K>> {
        self.0.lock().iter().flatten().cloned().collect()
    }

    pub fn clear(&self) {
        self.0.lock().fill(None);
    }
}
