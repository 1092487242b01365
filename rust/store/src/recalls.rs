//! The values that one connection has asked flash for.

use std::sync::Arc;

use memglass_engine::Stub;
use memglass_flash::{Loaded, Progress, Ticket};

/// A request that finds a stub leaves its read here, and those of the requests behind it. They find
/// their values when they run again. Dropping it frees their memory.
#[derive(Default)]
pub struct Recalls {
    /// The reads, and how many of them have been passed.
    asked: Option<(Ticket, usize)>,
    /// The value for the request that is running.
    in_hand: Option<Recalled>,
    /// Whether those that are read often return to memory.
    may_return: bool,
}

/// A value from flash on its way into a reply.
pub(crate) struct Recalled {
    pub stub: Stub,
    pub value: Arc<Loaded>,
}

impl Recalls {
    /// A turn is over. Unless the requests `go_on`, what they have not taken is given up.
    #[inline]
    pub fn end_turn(&mut self, go_on: bool) {
        self.in_hand = None;
        self.asked.take_if(|_| !go_on);
    }

    pub(crate) fn of_ticket(ticket: Ticket, may_return: bool) -> Self {
        Self { asked: Some((ticket, 0)), in_hand: None, may_return }
    }

    pub(crate) fn of_value(stub: Stub, value: Loaded, may_return: bool) -> Self {
        Self { asked: None, in_hand: Some(Recalled { stub, value: value.into() }), may_return }
    }

    /// For one who would otherwise wait. `None` if the value has not been asked for.
    pub(crate) fn insist(&mut self, stub: Stub) -> Option<Progress> {
        self.pass_to(stub).map(|(ticket, place)| ticket.insist(place))
    }

    /// Sets a value aside for `take`, and says whether it is there.
    pub(crate) fn claim(&mut self, stub: Stub) -> bool {
        if let Some(Progress::Done(value)) =
            self.pass_to(stub).map(|(it, place)| it.progress(place))
        {
            self.in_hand = Some(Recalled { stub, value });
        }
        self.in_hand.as_ref().is_some_and(|recalled| recalled.stub == stub)
    }

    /// The value that was claimed, and whether it may return to memory.
    pub(crate) fn take(&mut self) -> Option<(Recalled, bool)> {
        self.pass();
        self.in_hand.take().map(|recalled| (recalled, self.may_return))
    }

    /// Is done with the value that was last looked at.
    pub(crate) fn pass(&mut self) {
        self.asked.take_if(|(ticket, passed)| {
            *passed += 1;
            *passed == ticket.stubs().len()
        });
    }

    fn pass_to(&mut self, stub: Stub) -> Option<(&Ticket, usize)> {
        let (ticket, passed) = self.asked.as_mut()?;
        *passed += ticket.stubs().skip(*passed).position(|it| it == stub)?;
        Some((ticket, *passed))
    }
}
