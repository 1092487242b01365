//! A session between two threads or two processes. It is put in terms of the protocol alone, so
//! that another release can go on with it.

use memglass_protocol::Parser;
use serde::{Deserialize, Serialize};

use super::refusals::Recovering;
use super::state::State;
use super::turn::Caller;
use crate::shared::Shared;

/// What a session must know besides its input.
#[derive(Default, Serialize, Deserialize)]
pub struct ParkedSession {
    /// `None` until the first byte has come.
    binary: Option<bool>,
    /// The user that it has logged in as.
    login: Option<Vec<u8>>,
    recovering: Option<Recovering>,
}

/// What to do to a session's input and output, so that they alone tell of the request that it is
/// in the middle of.
#[derive(Default)]
pub struct Amendment {
    /// So much of the input has been run.
    pub taken: usize,
    /// This goes before the rest of the input.
    pub request: Vec<u8>,
    /// This goes after the output.
    pub reply: Vec<u8>,
}

impl ParkedSession {
    /// `None` for a follower or a scan, which cannot go on elsewhere.
    pub fn of(caller: &Caller, state: State, shared: &Shared) -> Option<(Self, Amendment)> {
        let Parser { binary, awaiting_login, .. } = caller.parser;
        let names = shared.store.writers().names();
        let login = (names.get(caller.client.origin().writer))
            .filter(|_| shared.users.must_log_in && !awaiting_login);
        let mut parked =
            Self { binary: Some(binary), login: login.map(Vec::from), recovering: None };
        let mut amendment = Amendment::default();
        match state {
            State::New => parked.binary = None,
            State::Ready | State::InLine { .. } | State::Uploaded(_) => {}
            State::Recovering(recovering) => parked.recovering = Some(recovering),
            State::Settling(settling) => (amendment.taken, amendment.reply) = settling.cut_short(),
            State::Fetching(get) => amendment.request = get.command().into(),
            State::Dumping(_) | State::Purging(_) | State::Following(_) => return None,
        }
        Some((parked, amendment))
    }

    /// Makes a new session into this one.
    pub fn restore(self, caller: &mut Caller, state: &mut State, shared: &Shared) {
        if let Some(user) = self.login.filter(|_| shared.users.must_log_in) {
            caller.parser.awaiting_login = false;
            caller.client.set_writer(shared.store.writers().id(&user));
        }
        if let Some(binary) = self.binary {
            caller.parser.binary = binary;
            *state = self.recovering.map_or(State::Ready, State::Recovering);
        }
    }
}
