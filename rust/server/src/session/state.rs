//! What a session keeps between its turns.

use memglass_insight::Text;
use memglass_journal::{Origin, Pattern, RuleId, WriterId};
use memglass_protocol::{Dump, Error, Parser, Style};
use memglass_store::{Client, Cursor, Overdraft, Pages};
use serde::Serialize;

use super::follower::Follower;
use crate::shared::Shared;
use crate::tasks::TaskReply;

/// One client's conversation.
pub struct Session<'a> {
    pub(super) parser: Parser,
    pub(super) client: Client,
    pub(super) state: State<'a>,
    pub(super) requests: u64,
}

/// A request that takes more than one turn keeps its place here.
pub enum State<'a> {
    /// No byte has come yet.
    New,
    /// The input begins with a request.
    Ready,
    /// The input begins with a long line that has no ending in its first `searched` bytes.
    InLine { searched: usize, limit: usize },
    /// The input begins with the body of a refused request.
    Skipping(Skip),
    /// The input must begin with this command and key, or else it may be a refused line's value.
    AwaitingRetry(Box<[u8]>),
    /// The input begins with a whole write, except that these pages of its value are left out.
    Uploaded(Pages),
    /// That write is done, and room is being made for it.
    Settling(Box<Settling>),
    /// The input begins with the remaining keys of a get.
    Fetching(MultiGet),
    /// Items are being listed.
    Dumping(Dumping),
    /// The keys of a pattern are being deleted or counted.
    Purging(Box<Purge>),
    /// The connection follows the journal until it closes.
    Following(Box<Follower<'a>>),
    /// The housekeeper has been asked for something, and has not answered yet.
    AwaitingTask(TaskReply, Style<'static>),
}

/// The rest of a body that is being thrown away.
#[derive(Clone, Copy)]
pub struct Skip {
    pub bytes_left: usize,
    /// What must follow those bytes. If it does not, the length was wrong.
    pub ending: &'static [u8],
    /// The reply that is due afterwards.
    pub error: Option<&'static Error>,
    /// The rule whose refusal is due in place of that.
    pub refused_by: Option<RuleId>,
    pub style: Style<'static>,
}

/// What is left to do after a large write.
pub struct Settling {
    pub overdraft: Overdraft,
    pub reply: Vec<u8>,
    pub request_len: usize,
}

/// A get of many keys. Those that remain are at the start of the input.
#[derive(Clone, Copy)]
pub struct MultiGet {
    pub line_left: usize,
    pub touch: Option<i64>,
    pub with_cas: bool,
}

/// How far a listing of items has got.
pub struct Dumping {
    pub dump: Dump,
    /// `None` once only the last line remains.
    pub cursor: Option<Cursor>,
    pub items_left: u64,
}

/// How far a `delete_matching` has got.
pub struct Purge {
    pub pattern: Pattern,
    pub dry_run: bool,
    /// `None` once only the last lines remain.
    pub cursor: Option<Cursor>,
    pub progress_due_ms: u64,
    pub counts: PurgeCounts,
}

/// What its client is told. docs/rules.md defines the fields.
#[derive(Default, Serialize)]
pub struct PurgeCounts {
    pub items: u64,
    pub scanned: u64,
    pub matched: u64,
    pub deleted: u64,
    pub refused: u64,
    pub examples: Vec<Text>,
}

impl Session<'_> {
    /// A session for a client that has just connected.
    pub fn new(origin: Origin, shared: &Shared) -> Self {
        let parser = Parser {
            max_item_bytes: shared.settings.store.max_item_bytes,
            paged_bytes: 0,
            binary: false,
            awaiting_login: shared.users.must_log_in,
        };
        Self { parser, client: Client::new(origin), state: State::New, requests: 0 }
    }

    /// Answers `Need::Value` with the value's whole pages. The next input has the rest of the request.
    pub fn supply(&mut self, pages: Pages) {
        self.state = State::Uploaded(pages);
    }

    /// Whether the client has yet to log in.
    pub fn awaits_login(&self) -> bool {
        self.parser.awaiting_login
    }

    /// How many requests it has run.
    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// The writer of its requests, which a login changes.
    pub fn writer(&self) -> WriterId {
        self.client.origin.writer
    }

    /// Names the writer of the requests that follow.
    pub fn set_writer(&mut self, writer: WriterId) {
        self.client.origin.writer = writer;
    }

    /// Whether the client has sent `watch` or `tail`.
    pub fn is_following(&self) -> bool {
        matches!(self.state, State::Following(_))
    }
}
