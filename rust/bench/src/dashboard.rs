//! A running `memglass dashboard`, which is killed when dropped.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::client::REPLY_TIMEOUT;
use crate::process::Process;
use crate::server::Server;
use crate::template::Memglass;

pub struct Dashboard {
    child: Process,
    address: String,
}

impl Dashboard {
    /// Returns once it listens, on a free loopback port.
    pub fn start(memglass: &Memglass, server: &Server) -> Result<Self> {
        let mut command = memglass.client("dashboard --port 0", &server.address())?;
        let child = Process::spawn(command.stdin(Stdio::null()).stderr(Stdio::piped()))?;
        let (mut dashboard, mut line) = (Self { child, address: String::new() }, String::new());
        BufReader::new(dashboard.child.stderr.as_mut().context("no log")?).read_line(&mut line)?;
        let (_, url) = line.split_once("http://").with_context(|| line.clone())?;
        dashboard.address = url.trim_end().trim_end_matches('/').into();
        Ok(dashboard)
    }

    /// Reads a whole page.
    pub fn get(&self, path: &str) -> Result<()> {
        let (mut stream, mut page) = (TcpStream::connect(&self.address)?, String::new());
        stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address)?;
        stream.read_to_string(&mut page)?;
        let status = page.lines().next().unwrap_or_default();
        ensure!(status.ends_with("200 OK"), "{path} answered `{status}`");
        Ok(())
    }
}
