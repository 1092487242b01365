//! A thread that reads one link.

use std::io;
use std::thread::{self, JoinHandle};

use super::link::{Cutoff, Link};

/// Dropping it cuts the link, and waits for the thread.
pub struct Reader(Option<(Cutoff, JoinHandle<()>)>);

impl Reader {
    pub fn spawn(
        name: &str,
        mut link: Link,
        read: impl FnOnce(&mut Link) + Send + 'static,
    ) -> io::Result<Self> {
        let cutoff = link.hand_off()?;
        let thread = thread::Builder::new().name(name.into()).spawn(move || read(&mut link))?;
        Ok(Self(Some((cutoff, thread))))
    }

    pub fn has_ended(&self) -> bool {
        self.0.as_ref().is_none_or(|(_, thread)| thread.is_finished())
    }

    /// Returns once the thread has read what had arrived.
    pub fn end(&mut self) {
        if let Some((cutoff, thread)) = self.0.take() {
            drop(cutoff);
            let _ = thread.join();
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.end();
    }
}
