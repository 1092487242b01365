//! Which failure of its client each error is. Those that a finding about a key tells of are none.

use memglass_journal::{Failure, RuleId};
use memglass_protocol::error::{self, Error, Status};
use memglass_protocol::{Frame, Refusal, Style, Words};

use super::turn::{Caller, Turn};

/// The first byte of a handshake.
const TLS_HANDSHAKE: u8 = 0x16;
/// ElastiCache's, whose first word alone would tell an operator little.
const CLUSTER_DISCOVERY: &[u8] = b"config get cluster";
/// A longer word is more likely a piece of some key or value.
const MAX_COMMAND_BYTES: usize = 16;

/// For a request that the parser has refused, which still begins the input.
#[cold]
pub fn note_refusal(turn: &mut Turn, frame: &Frame, refusal: &Refusal) {
    let (line, &mut Caller { requests, failed, .. }) = (&turn.input()[..frame.len], turn.caller());
    let (command, is_hidden) = (command_of(line, frame.style), frame.style.is_silent());
    match refusal.error {
        // The rest of a handshake, which only looks like more lines.
        _ if matches!(failed, Some((Failure::WrongProtocol, _))) => {
            turn.caller().failed = Some((Failure::WrongProtocol, requests));
        }
        _ if requests == 0 && line[0] == TLS_HANDSHAKE => turn.fail(Failure::WrongProtocol, b"TLS"),
        _ if is_http(line) => {
            turn.fail(Failure::WrongProtocol, b"HTTP");
        }
        // So do clients find out whether to log in, and monitors which statistics there are.
        Some(error::UNAUTHENTICATED) if command == b"version" => {
            turn.caller().keyless_requests += 1
        }
        Some(error::UNKNOWN_STATS | error::BAD_SLAB) => turn.caller().keyless_requests += 1,
        Some(error::UNAUTHENTICATED) => turn.fail(Failure::NoLogin, b""),
        // A client that takes its first `set` for a write has it read as a login.
        Some(error::BAD_LOGIN_FORMAT | error::LONG_LOGIN) => turn.fail(Failure::NoLogin, b""),
        Some(Error { status: Status::Denied, .. }) => turn.fail(Failure::FailedLogin, b""),
        Some(error::UNKNOWN_COMMAND) => turn.fail(Failure::UnknownCommand, &command),
        Some(error::TOO_LARGE) => {}
        _ if refusal.is_about_its_key() || (is_hidden && refusal.rejection.is_some()) => {
            turn.caller().failed = Some((Failure::Malformed, requests));
        }
        _ => turn.fail(Failure::Malformed, &command),
    }
}

/// For an admin command that is understood and not run, which still begins the input.
#[cold]
pub fn note_error(turn: &mut Turn, frame: &Frame, error: &Error) {
    let command = command_of(&turn.input()[..frame.len], frame.style);
    let failure =
        if error.status == Status::Denied { Failure::TurnedOff } else { Failure::Malformed };
    // That is the answer to a login that is not needed, and its client goes on without one.
    if error != error::UNKNOWN_COMMAND {
        turn.fail(failure, &command);
    }
}

/// The client gets a plain miss, and so will not close for this.
#[cold]
pub fn note_hidden_read(turn: &Turn, rule: RuleId) {
    let shared = turn.shared();
    let names = shared.store.writers().names();
    let rule = names.of_rule(rule).as_bytes();
    shared.failures.note(turn.origin(), Failure::HiddenKey, rule, turn.now());
}

fn is_http(line: &[u8]) -> bool {
    Words::of(line).nth(2).is_some_and(|word| word.starts_with(b"HTTP/"))
}

/// Empty unless it looks like the name of one.
fn command_of(request: &[u8], style: Style) -> Vec<u8> {
    if let Style::Binary(_) = style {
        return format!("opcode {:#04x}", request[1]).into();
    }
    let is_name = |word: &&[u8]| {
        word.len() <= MAX_COMMAND_BYTES
            && word.iter().all(|&b| b.is_ascii_alphabetic() || b == b'_')
    };
    if request.starts_with(CLUSTER_DISCOVERY) {
        return CLUSTER_DISCOVERY.into();
    }
    Words::of(request).next().filter(is_name).unwrap_or_default().into()
}
