//! Writes whose values were received straight into pages, and the room that is made for them.

use memglass_protocol::{Command, Parser};
use memglass_store::Pages;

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
        let (written, mut overdraft) =
            store.write_after(&pages, key, &write, &mut self.call(frame.style));
        self.answer_write(&frame, key, &write, pages.len(), &written);
        self.sample_change(key);
        if store.pay_some(&mut overdraft, self.now) {
            self.take_request(frame.len);
            return Ok(());
        }
        let settling =
            Settling { overdraft, reply: self.out.split_off(start), request_len: frame.len };
        self.session.state = State::Settling(Box::new(settling));
        Err(Pause::Yield)
    }

    /// Evicts for a stored value, a little in each turn. Until that is done the request stays in
    /// the input, so that its pages count in the budget. Its reply waits too, so that nothing is
    /// sent, and the connection cannot fail and leave the debt behind.
    pub(super) fn settle(&mut self, mut settling: Box<Settling>) -> Step {
        if !self.shared.store.pay_some(&mut settling.overdraft, self.now) {
            self.session.state = State::Settling(settling);
            return Err(Pause::Yield);
        }
        self.out.extend_from_slice(&settling.reply);
        self.take_request(settling.request_len);
        Ok(())
    }
}
