//! Who may log in.

use memglass_sync::RwLock;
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

    /// Whether the password file has this name.
    pub fn knows(&self, user: &[u8]) -> bool {
        self.accounts.read().iter().any(|known| known.name == user)
    }
}

fn accounts(users: &[Credentials]) -> Vec<Account> {
    let account = |(name, password): &Credentials| Account {
        name: name.clone(),
        login: digest(name, password),
    };
    users.iter().map(account).collect()
}

fn digest(user: &[u8], password: &[u8]) -> Digest {
    let mut context = Context::new(&SHA256);
    context.update(&user.len().to_le_bytes());
    context.update(user);
    context.update(password);
    context.finish()
}
