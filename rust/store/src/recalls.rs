//! The values that one connection has asked flash for.

use std::sync::Arc;

use memglass_engine::Stub;
use memglass_flash::{Loaded, Progress, Ticket};

/// A request that finds a stub leaves its read here, and those of the requests behind it. They find
/// their values when they run again. Dropping it frees their memory.
#[derive(Default)]
pub struct Recalls(Option<Box<Asked>>);

struct Asked {
    ticket: Ticket,
    /// The values before this one have been passed.
    next: usize,
    /// The value that the reply in hand is to have.
    claimed: Option<Arc<Loaded>>,
    may_return: bool,
}

/// A value from flash on its way into a reply.
pub(crate) struct Recalled {
    pub stub: Stub,
    pub value: Arc<Loaded>,
}

impl Recalls {
    /// Gives up what has not been taken.
    #[inline]
    pub fn clear(&mut self) {
        self.0 = None;
    }

    /// With `may_return`, those of the values that are read often return to memory.
    pub(crate) fn of(ticket: Ticket, may_return: bool) -> Self {
        Self(Some(Box::new(Asked { ticket, next: 0, claimed: None, may_return })))
    }

    /// For one who would otherwise wait. `None` if the value has not been asked for.
    pub(crate) fn insist(&mut self, stub: Stub) -> Option<Progress> {
        self.pass_to(stub).map(|asked| asked.ticket.insist(asked.next))
    }

    /// Sets a value aside for `take`, if it is there and the reply `has_room`. True if it is there.
    pub(crate) fn claim(&mut self, stub: Stub, has_room: bool) -> bool {
        let Some(asked) = self.pass_to(stub) else { return false };
        let Progress::Done(value) = asked.ticket.progress(asked.next) else { return false };
        asked.claimed = has_room.then_some(value);
        true
    }

    /// The value that was claimed, and whether it may return to memory.
    pub(crate) fn take(&mut self) -> Option<(Recalled, bool)> {
        let asked = self.0.as_mut()?;
        let (stub, value) = (asked.ticket.stubs().nth(asked.next)?, asked.claimed.take()?);
        let may_return = asked.may_return;
        self.pass();
        Some((Recalled { stub, value }, may_return))
    }

    /// Is done with the value that was last looked at.
    pub(crate) fn pass(&mut self) {
        self.0.take_if(|asked| {
            asked.next += 1;
            asked.next == asked.ticket.stubs().len()
        });
    }

    fn pass_to(&mut self, stub: Stub) -> Option<&mut Asked> {
        let asked = self.0.as_mut()?;
        let passed = asked.ticket.stubs().skip(asked.next).position(|it| it == stub)?;
        asked.next += passed;
        Some(asked)
    }
}
