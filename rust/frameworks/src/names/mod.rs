//! What a key's name suggests that it is for. It is only a hint: an application can name anything
//! anyhow.

mod kinds;
mod login;
mod token;
mod words;

pub use kinds::{is_cached_page, is_lock, suggests_state};
pub use login::{is_login, login_secrets};
pub use token::tokens;
