//! `--warm-from`: a running memcached or memglass as the source.

mod changes;
mod copying;
mod fetching;
mod link;
mod listing;
mod reader;
mod review;
mod rights;

use std::io::{self, ErrorKind};
use std::ops::ControlFlow::{self, Break, Continue};

use memglass_store::Intake;
use rustls::pki_types::ServerName;

use self::copying::Copying;
use self::link::{Address, Dialer, PATIENCE};
use super::source::Source;
use crate::arrivals::Stage;
use crate::certificates;
use crate::settings::{SettingsError, WarmSettings};
use crate::shared::Shared;

/// It connects at its first step, so that the server serves at once.
pub struct Node {
    dialer: Dialer,
    bytes_per_second: usize,
    copying: Option<Copying>,
}

impl Node {
    /// Reads the TLS files.
    pub fn new(settings: WarmSettings) -> Result<Self, SettingsError> {
        let WarmSettings { location, port, bytes_per_second, login, tls, .. } = settings;
        let tls = tls.map(|tls| {
            let name = ServerName::try_from(tls.name.clone());
            let name = name.map_err(|_| SettingsError::TlsName(tls.name.clone()))?;
            certificates::for_client(&tls).map(|config| (config, name))
        });
        let address = match port {
            Some(port) => Address::Tcp(location.to_string_lossy().into(), port),
            None => Address::Unix(location),
        };
        let login = login.map(|(user, password)| (user.into_vec(), password.into_vec()));
        let dialer = Dialer { address, tls: tls.transpose()?, login };
        Ok(Self { dialer, bytes_per_second, copying: None })
    }

    fn advance(&mut self, intake: &Intake, shared: &Shared) -> io::Result<ControlFlow<()>> {
        let Some(copying) = &mut self.copying else {
            self.copying = Some(Copying::begin(&self.dialer, self.bytes_per_second, shared)?);
            return Ok(Continue(()));
        };
        if shared.arrivals.has_lost_claims() {
            return Err(io::Error::other("clients have changed more keys here than can be listed"));
        }
        let stepped = copying.step(intake, shared);
        let is_copied = shared.arrivals.stage() == Some(Stage::Following);
        match stepped {
            // Stopping the old node is how a move ends.
            Err(error) if is_copied && has_gone(&error) => Ok(Break(())),
            Err(error) => Err(error),
            Ok(()) if shared.lifetime.is_winding_down() || (is_copied && !copying.follows()) => {
                Ok(Break(()))
            }
            Ok(()) => Ok(Continue(())),
        }
    }
}

impl Source for Node {
    fn step(&mut self, intake: &mut Intake, shared: &Shared) -> io::Result<ControlFlow<()>> {
        let flow = self.advance(intake, shared);
        if let Some(copying) = self.copying.take_if(|_| !matches!(flow, Ok(Continue(())))) {
            copying.end(intake, shared);
        }
        flow.map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::other(format!("it was silent for {PATIENCE:?}")),
            _ if has_gone(&error) => io::Error::other("it has closed the connection"),
            _ => error,
        })
    }
}

fn has_gone(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
}
