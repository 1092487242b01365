//! Logging in, and the rights that come with it.

use std::ops::ControlFlow::{self, Break, Continue};

use memglass_journal::{Failure, WriterId};
use memglass_protocol::{Admin, Command, Frame, Style, error, reply};
use memglass_store::{Mode, Write};

use super::turn::{Caller, Turn};
use crate::counters::Count;
use crate::log::Level;
use crate::shared::Shared;
use crate::users::Users;

/// In report mode, a `set` of these is a login even if it fails, or its password would be cached.
const LOGIN_KEYS: [&[u8]; 2] = [b"login", b"auth"];

pub fn log_in(turn: &mut Turn, user: &[u8], password: &[u8], style: Style) {
    let shared = turn.shared();
    turn.meter().count(Count::Logins);
    if shared.users.admits(user, password) {
        // A reload may just have removed the user.
        admit(turn.caller(), user.into(), true, shared);
        return reply::message(turn.out(), style, "STORED", "Authenticated");
    }
    let caller = turn.caller();
    (caller.parser.awaiting_login, caller.user) = (true, None);
    turn.meter().count(Count::FailedLogins);
    // Any other name may be a password in the wrong field, such as an old or mistyped one.
    let known = Some(user).filter(|user| shared.users.knows(user));
    turn.fail(Failure::FailedLogin, known.unwrap_or_default());
    log_failure(turn, known);
    reply::error(turn.out(), style, error::LOGIN_FAILED);
}

/// `was_read_only` holds if the password file no longer has the user.
pub fn admit(caller: &mut Caller, user: Vec<u8>, was_read_only: bool, shared: &Shared) {
    let writer = shared.store.writers().id(&user);
    caller.client.set_writer(writer);
    caller.client.set_read_only(shared.users.is_read_only(&user).unwrap_or(was_read_only));
    (caller.parser.awaiting_login, caller.user, caller.new_login) =
        (false, Some(user), Some(writer));
}

/// Before the first turn, and after a reload. `Break` if the connection was let in under another
/// `login_mode`, and has not logged in. It may be in the middle of a request, so it must close.
pub fn review(caller: &mut Caller, writer: WriterId, users: &Users) -> ControlFlow<()> {
    match &caller.user {
        Some(user) => {
            let was_read_only = caller.client.is_read_only();
            caller.client.set_read_only(users.is_read_only(user).unwrap_or(was_read_only));
        }
        None if caller.had_to_log_in != users.must_log_in() => return Break(()),
        None => caller.client.set_writer(writer),
    }
    Continue(())
}

/// The login that a `set` is, where it could also be a first write.
pub fn in_report_mode<'f>(frame: &Frame<'f>, users: &Users) -> Option<Frame<'f>> {
    let (Command::Write(Write { mode: Mode::Set, value, .. }), Style::Text { .. }) =
        (frame.command, frame.style)
    else {
        return None;
    };
    let space = memchr::memchr(b' ', value)?;
    let (user, password) = (&value[..space], &value[space + 1..]);
    let is_login =
        LOGIN_KEYS.contains(&frame.key) || (users.knows(user) && users.admits(user, password));
    let command = Command::Admin(Admin::Login { user, password });
    is_login.then_some(Frame { key: &[], command, style: Style::TEXT, len: frame.len })
}

fn log_failure(turn: &Turn, user: Option<&[u8]>) {
    let (log, address) = (&turn.shared().log, turn.origin().address());
    let Some(address) = address.filter(|_| log.failed_logins.allows()) else { return };
    let quoted = |user| format!("{:?}", String::from_utf8_lossy(user));
    let name = user.map_or_else(|| "an unknown user".to_owned(), quoted);
    log.write(Level::Warning, format_args!("failed login as {name} from {address}"));
}
