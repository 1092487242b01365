//! Writes whose values were received straight into pages, and the room that is made for them.

use memglass_insight::Access;
use memglass_protocol::Frame;
use memglass_store::{Overdraft, Pages, Write};

use super::flash;
use super::items::{answer_write, sample_change};
use super::turn::{Pause, Step, Turn};

/// Evicts for a stored value, a little in each turn. Until that is done the request stays in the
/// input, so that its pages count in the budget. Its reply waits too, so that nothing is sent, and
/// the connection cannot fail and leave the debt behind.
pub struct Settling {
    overdraft: Overdraft,
    reply: Vec<u8>,
    request_len: usize,
}

/// Stores a value that begins with `pages`. Returns what is left to do, if anything.
pub fn write(
    turn: &mut Turn,
    frame: &Frame,
    write: &Write,
    pages: &Pages,
) -> Result<Option<Box<Settling>>, Pause> {
    let (store, start) = (&turn.shared().store, turn.out().len());
    let mut decoded = [0; _];
    let key = store.key(frame.decoded_key(&mut decoded));
    flash::room_for(turn, pages.len() + write.value.len())?;
    let (written, mut overdraft) = loop {
        match store.write_after(pages, key, write, &mut turn.call(frame.style)) {
            (written, _) if written.needs_value => flash::bring_back(turn, key)?,
            done => break done,
        }
    };
    answer_write(turn, frame, key, write, pages.len(), &written);
    sample_change(turn, key, Access::Write);
    if store.pay_some(&mut overdraft, turn.now()) {
        turn.take_request(frame.len);
        return Ok(None);
    }
    Ok(Some(Box::new(Settling {
        overdraft,
        reply: turn.out().split_off(start),
        request_len: frame.len,
    })))
}

impl Settling {
    /// The request's length and its reply. The housekeeper is left to pay the debt.
    pub fn cut_short(self) -> (usize, Vec<u8>) {
        (self.request_len, self.reply)
    }

    pub fn run(&mut self, turn: &mut Turn) -> Step {
        if !turn.shared().store.pay_some(&mut self.overdraft, turn.now()) {
            return Err(Pause::Yield);
        }
        turn.out().extend_from_slice(&self.reply);
        turn.take_request(self.request_len);
        Ok(())
    }
}
