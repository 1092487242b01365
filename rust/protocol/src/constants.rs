//! The protocol's fixed numbers and limits.

/// The release of memcached whose protocol this is. Clients parse it, so it has no suffix.
pub const VERSION: &str = "1.6.45";
/// The first byte of every binary request.
pub const BINARY_MAGIC: u8 = 0x80;
/// The longest `get`, `gets`, `gat` or `gats` line: room for 100,000 keys of 80 bytes.
pub const MAX_GET_LINE_BYTES: usize = 8 << 20;
/// The longest line of any other command.
pub const MAX_LINE_BYTES: usize = 2048;
/// The longest user name and password, together.
pub const MAX_LOGIN_BYTES: usize = 16 << 10;
