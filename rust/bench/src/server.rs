//! A server under test: a child process on a free loopback port, killed when dropped.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::{NamedTempFile, TempDir};

use crate::certificate::Certificate;
use crate::client::{Connection, Endpoint, Protocol};
use crate::machine::Cores;
use crate::process::Process;
use crate::template::{FLOOR, Needs, Template, Transport};

/// Long enough to load or save a large snapshot.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct Server {
    name: String,
    endpoint: Endpoint,
    child: Process,
    log: NamedTempFile,
    /// Removed once the server has gone.
    _files: (TempDir, Option<Certificate>),
}

impl Server {
    /// Returns once the server has answered a request.
    pub fn start(template: &Template, needs: Needs) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = NamedTempFile::new()?;
        let mut command = template.command(address, needs);
        let (directory, mut certificate) = (tempfile::tempdir()?, None);
        // These are memcached's options, which memglass shares.
        let endpoint = match needs.transport {
            Transport::Tcp => Endpoint::Tcp(address),
            Transport::Tls => {
                let Certificate { chain, key, client } =
                    certificate.insert(Certificate::generate()?);
                let (chain, key) = (chain.path().display(), key.path().display());
                command.args(["-Z", "-o", &format!("ssl_chain_cert={chain},ssl_key={key}")]);
                Endpoint::Tls(address, client.clone())
            }
            Transport::Unix => {
                let path = directory.path().join("socket");
                command.arg("-s").arg(&path);
                Endpoint::Unix(path)
            }
        };
        let (stdout, stderr) = (log.as_file().try_clone()?, log.as_file().try_clone()?);
        let child = Process::spawn(command.stdin(Stdio::null()).stdout(stdout).stderr(stderr))?;
        let name = template.name.clone();
        let mut server = Self { name, endpoint, child, log, _files: (directory, certificate) };
        server.await_first_reply().with_context(|| server.describe("did not start"))?;
        Ok(server)
    }

    /// Starts both on the servers' core.
    pub fn start_pair(pair: &[Template; 2], needs: Needs, cores: Cores) -> Result<[Self; 2]> {
        cores.on_server_core(|| Ok([Self::start(&pair[0], needs)?, Self::start(&pair[1], needs)?]))
    }

    fn await_first_reply(&mut self) -> Result<()> {
        let started = Instant::now();
        let connection = loop {
            if let Some(status) = self.child.try_wait()? {
                bail!("{status}");
            }
            match self.connect() {
                Ok(connection) => break connection,
                Err(_) if started.elapsed() < PATIENCE => sleep(POLL_INTERVAL),
                Err(error) => return Err(error),
            }
        };
        connection.await_any_reply(PATIENCE)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// As `--server` takes it.
    pub fn address(&self) -> String {
        match &self.endpoint {
            Endpoint::Tcp(address) | Endpoint::Tls(address, _) => address.to_string(),
            Endpoint::Unix(path) => path.display().to_string(),
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn connect(&self) -> Result<Connection> {
        self.connect_in(Protocol::Text)
    }

    pub fn connect_in(&self, protocol: Protocol) -> Result<Connection> {
        Connection::open(
            &self.endpoint,
            if self.name == FLOOR { Protocol::Canned } else { protocol },
        )
    }

    /// Runs a measurement, and adds the server's name and output to any error.
    pub fn measure<T>(&self, measurement: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        measurement(self).with_context(|| self.describe("failed"))
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub fn stop(mut self) -> Result<()> {
        kill(self.pid(), Signal::SIGTERM)?;
        let started = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait()? {
                ensure!(status.success(), self.describe(&format!("ended with {status}")));
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, self.describe("did not stop"));
            sleep(POLL_INTERVAL);
        }
    }

    fn describe(&self, trouble: &str) -> String {
        let log = std::fs::read(self.log.path()).unwrap_or_default();
        let description = format!("{} {trouble}\n{}", self.name, String::from_utf8_lossy(&log));
        description.trim_end().into()
    }
}
