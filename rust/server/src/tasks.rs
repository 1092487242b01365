//! The queue of work that is too slow for a worker, which a client's session hands to the
//! housekeeper.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use memglass_sync::{Condvar, Mutex};

/// What a client has asked for.
#[derive(Clone, Copy)]
pub enum Task {
    SetMemoryLimit(usize),
    RefreshCertificates,
}

/// Gets the line for the client, once the task is done.
pub type TaskReply = Arc<OnceLock<String>>;

/// A connection waits for its task, and one that closes cancels it, so the queue is bounded.
#[derive(Default)]
pub struct TaskQueue {
    queue: Mutex<VecDeque<(Task, TaskReply)>>,
    posted: Condvar,
}

impl TaskQueue {
    /// Adds a task, which is cancelled if its reply is dropped.
    pub fn post(&self, task: Task) -> TaskReply {
        let reply = TaskReply::default();
        let mut queue = self.queue.lock();
        queue.retain(|(_, reply)| Arc::strong_count(reply) > 1);
        queue.push_back((task, reply.clone()));
        self.posted.notify_one();
        reply
    }

    /// Takes the oldest task.
    pub fn pop(&self) -> Option<(Task, TaskReply)> {
        self.queue.lock().pop_front()
    }

    /// Sleeps until there is a task, the deadline has come, or `stopped` holds after `interrupt`.
    pub fn wait(&self, deadline: Instant, stopped: impl Fn() -> bool) {
        let idle = |queue: &mut VecDeque<_>| queue.is_empty() && !stopped();
        let timeout = deadline.saturating_duration_since(Instant::now());
        drop(self.posted.wait_while(self.queue.lock(), timeout, idle));
    }

    /// Has a thread in `wait` look at its condition again.
    pub fn interrupt(&self) {
        let _queue = self.queue.lock();
        self.posted.notify_one();
    }
}
