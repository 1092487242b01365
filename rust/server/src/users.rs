//! Who may log in.

use parking_lot::RwLock;
use ring::digest::{Context, Digest, SHA256};
use subtle::{Choice, ConstantTimeEq};

use crate::settings::SettingsError;

/// A name and a password.
pub type Credentials = (Vec<u8>, Vec<u8>);

/// The users of the password file.
pub struct Users {
    accounts: RwLock<Vec<Account>>,
    pub must_log_in: bool,
}

struct Account {
    name: Vec<u8>,
    /// Digests are all of one length, so comparing them shows nothing of a password's.
    login: Digest,
    /// What the text protocol would take for the name, if the password were sent first.
    first_word_of_password: Digest,
}

impl Users {
    /// Without users, nobody has to log in.
    pub fn new(users: &[Credentials]) -> Self {
        Self { accounts: RwLock::new(accounts(users)), must_log_in: !users.is_empty() }
    }

    /// Fails if the change would turn logins on or off.
    pub fn can_replace_with(&self, users: &[Credentials]) -> Result<(), SettingsError> {
        if users.is_empty() == self.must_log_in {
            Err(SettingsError::LoginSwitched)
        } else {
            Ok(())
        }
    }

    /// Clients that are logged in stay so.
    pub fn replace_with(&self, users: &[Credentials]) {
        *self.accounts.write() = accounts(users);
    }

    /// It takes as long for an unknown user as for a wrong password.
    pub fn admits(&self, user: &[u8], password: &[u8]) -> bool {
        let offered = digest(user, password);
        let matches = |known: &Account| known.login.as_ref().ct_eq(offered.as_ref());
        self.accounts
            .read()
            .iter()
            .fold(Choice::from(0), |found, known| found | matches(known))
            .into()
    }

    /// Whether the name in a failed login may really be a password, and must stay out of the log:
    /// it is like a known one, the two seem to be swapped, or it is a whole `user:password`.
    pub fn name_may_be_password(&self, user: &[u8], password: &[u8]) -> bool {
        let (accounts, word) = (self.accounts.read(), first_word_digest(user));
        let is_user = |name: &[u8]| accounts.iter().any(|known| known.name == name);
        let is_password = |known: &Account| {
            bool::from(known.first_word_of_password.as_ref().ct_eq(word.as_ref()))
        };
        !is_user(user)
            && (accounts.iter().any(is_password) || is_user(password) || user.contains(&b':'))
    }
}

fn accounts(users: &[Credentials]) -> Vec<Account> {
    let account = |(name, password): &Credentials| Account {
        name: name.clone(),
        login: digest(name, password),
        first_word_of_password: first_word_digest(password),
    };
    users.iter().map(account).collect()
}

fn first_word_digest(text: &[u8]) -> Digest {
    let first_word = text.trim_ascii().split(|&byte| byte == b' ').next();
    digest(&[], first_word.unwrap_or_default())
}

fn digest(user: &[u8], password: &[u8]) -> Digest {
    let mut context = Context::new(&SHA256);
    context.update(&user.len().to_le_bytes());
    context.update(user);
    context.update(password);
    context.finish()
}
