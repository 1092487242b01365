//! Where a session stands between its turns.

use memglass_store::Pages;

use super::dump::Dumping;
use super::follow::Follower;
use super::purge::Purge;
use super::reads::MultiGet;
use super::refusals::Recovering;
use super::uploads::Settling;

/// A request that takes more than one turn keeps its place here.
pub enum State<'a> {
    /// No byte has come yet.
    New,
    /// Logins are in report mode, and no request has named a key, so a `set` may be one.
    MayLogIn,
    /// The input begins with a request.
    Ready,
    /// The input begins with a long line that has no ending in its first `searched` bytes.
    InLine { searched: usize, limit: usize },
    /// The input begins with what follows a refused request.
    Recovering(Recovering),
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
}
