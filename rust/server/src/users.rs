//! Who may log in, who must, and who may only read.

use memglass_sync::RwLock;
use ring::digest::{Context, Digest, SHA256};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use subtle::{Choice, ConstantTimeEq};

use crate::settings::{LoginMode, Settings, SettingsError};

/// A name and a password.
pub type Credentials = (Vec<u8>, Vec<u8>);

/// The users of the password file.
pub struct Users {
    accounts: RwLock<Vec<Account>>,
    /// Without any, there are no logins.
    pub exist: bool,
    is_enforced: AtomicBool,
}

struct Account {
    name: Vec<u8>,
    /// Digests are all of one length, so comparing them shows nothing of a password's.
    login: Digest,
    is_read_only: bool,
}

impl Users {
    /// Without users, nobody has to log in.
    pub fn new(users: &[Credentials], settings: &Settings) -> Self {
        let (accounts, is_enforced) = Default::default();
        let new = Self { accounts, exist: !users.is_empty(), is_enforced };
        new.replace_with(users, settings);
        new
    }

    /// Whether a client is refused until it has logged in.
    pub fn must_log_in(&self) -> bool {
        self.exist && self.is_enforced.load(Relaxed)
    }

    /// Whether logins are on, in report mode.
    pub fn may_log_in(&self) -> bool {
        self.exist && !self.must_log_in()
    }

    /// Fails if the change would turn logins on or off.
    pub fn can_replace_with(&self, users: &[Credentials]) -> Result<(), SettingsError> {
        if users.is_empty() == self.exist { Err(SettingsError::LoginSwitched) } else { Ok(()) }
    }

    /// Clients that are logged in stay so.
    pub fn replace_with(&self, users: &[Credentials], settings: &Settings) {
        let account = |(name, password): &Credentials| Account {
            name: name.clone(),
            login: digest(name, password),
            is_read_only: settings.read_only_users.iter().any(|listed| listed == name),
        };
        *self.accounts.write() = users.iter().map(account).collect();
        self.is_enforced.store(settings.login_mode == LoginMode::Enforce, Relaxed);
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

    /// Whether the password file has this name.
    pub fn knows(&self, user: &[u8]) -> bool {
        self.is_read_only(user).is_some()
    }

    /// `None` if the password file does not have this name.
    pub fn is_read_only(&self, user: &[u8]) -> Option<bool> {
        self.accounts.read().iter().find(|known| known.name == user).map(|it| it.is_read_only)
    }
}

fn digest(user: &[u8], password: &[u8]) -> Digest {
    let mut context = Context::new(&SHA256);
    context.update(&user.len().to_le_bytes());
    context.update(user);
    context.update(password);
    context.finish()
}
