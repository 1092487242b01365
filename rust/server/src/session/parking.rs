//! A session between two threads or two processes. It is put in terms of the protocol alone, so
//! that another release can go on with it.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::login;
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
    /// For a user that has since been taken out of the password file.
    #[serde(default, skip_serializing_if = "Not::not")]
    is_read_only: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    may_log_in: bool,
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
    pub fn of(caller: Caller, state: State) -> Option<(Self, Amendment)> {
        let mut parked = Self {
            binary: Some(caller.parser.binary),
            login: caller.user,
            is_read_only: caller.client.is_read_only(),
            ..Self::default()
        };
        let mut amendment = Amendment::default();
        match state {
            State::New => parked.binary = None,
            State::MayLogIn => parked.may_log_in = true,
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
        if let Some(user) = self.login.filter(|_| shared.users.exist) {
            login::admit(caller, user, self.is_read_only, shared);
        }
        if let Some(binary) = self.binary {
            caller.parser.binary = binary;
            let may_log_in = self.may_log_in && shared.users.may_log_in();
            let ready = if may_log_in { State::MayLogIn } else { State::Ready };
            *state = self.recovering.map_or(ready, State::Recovering);
        }
    }
}
