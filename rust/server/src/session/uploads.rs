//! Writes whose values were received straight into pages, and the room that is made for them.

use memglass_protocol::{Command, Parser};
use memglass_store::{Overdraft, Pages};

use super::state::{Settling, State};
use super::turn::{Pause, Step, Turn};

impl Turn<'_, '_> {
    /// The input begins with the rest of the request.
    pub(super) fn run_upload(&mut self, pages: Pages) -> Step {
        let parser = Parser { paged_bytes: pages.len(), ..self.session.parser };
        let frame = parser.parse(self.input).expect("the whole request has arrived");
        // The value may have turned out longer than its line said.
        let Command::Write(write) = frame.command else { return self.run_other(&frame) };
        let (store, start) = (&self.shared.store, self.out.len());
        let mut decoded = [0; _];
        let mut key = store.key(frame.decoded_key(&mut decoded));
        key.will_change = true;
        store.prefetch_alone(&key);
        let (written, overdraft) =
            store.write_after(&pages, key, &write, &mut self.call(frame.style));
        self.answer_write(&frame, key, &write, pages.len(), &written);
        self.sample_change(key);
        self.pay(overdraft, start, frame.len)
    }

    /// Goes on from where `pay` has yielded.
    pub(super) fn settle(&mut self, Settling { overdraft, reply, request_len }: Settling) -> Step {
        let start = self.out.len();
        self.out.extend_from_slice(&reply);
        self.pay(overdraft, start, request_len)
    }

    /// Evicts for a stored value, a little in each turn. Until that is done the request stays in
    /// the input, so that its pages count in the budget. Its reply waits too, so that nothing is
    /// sent, and the connection cannot fail and leave the debt behind.
    fn pay(&mut self, mut overdraft: Overdraft, reply_start: usize, request_len: usize) -> Step {
        if self.shared.store.pay_some(&mut overdraft, self.now) {
            self.take_request(request_len);
            return Ok(());
        }
        let settling = Settling { overdraft, reply: self.out.split_off(reply_start), request_len };
        self.session.state = State::Settling(Box::new(settling));
        Err(Pause::Yield)
    }
}
