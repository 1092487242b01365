//! The queue of work that is too slow for a worker, which a session hands to the optimizer.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use memglass_journal::WriterId;
use memglass_protocol::Style;
use memglass_store::Store;
use memglass_sync::Mutex;

/// What a client has asked for.
#[derive(Clone, Copy)]
pub enum Task {
    Doctor { seconds: Option<u32> },
    Top,
    Sample,
    Keys,
    Size,
    ResetStats,
    SetMemoryLimit(usize),
    RefreshCertificates,
}

/// A task, with whom it is for and how to answer.
pub struct Request {
    pub task: Task,
    pub style: Style<'static>,
    pub asker: WriterId,
}

/// Gets the reply for the client, once the task is done.
pub type Answer = Arc<OnceLock<Vec<u8>>>;

/// A connection waits for its task, and one that closes cancels it, so the queue is bounded.
#[derive(Default)]
pub struct TaskQueue(Mutex<VecDeque<(Request, Answer, Waker)>>);

impl TaskQueue {
    /// Adds a task, which is cancelled if its answer is dropped, and wakes the optimizer.
    pub fn post(&self, request: Request, waker: &Waker, store: &Store) -> Answer {
        let (answer, mut queue) = (Answer::default(), self.0.lock());
        queue.retain(|(_, answer, _)| Arc::strong_count(answer) > 1);
        queue.push_back((request, answer.clone(), waker.clone()));
        store.wake();
        answer
    }

    /// Has `run` make the reply to the oldest task, and wakes its client. False if there is none.
    pub fn answer_oldest(&self, run: impl FnOnce(Request) -> Vec<u8>) -> bool {
        let Some((request, answer, waker)) = self.0.lock().pop_front() else { return false };
        answer.get_or_init(|| run(request));
        waker.wake();
        true
    }
}
