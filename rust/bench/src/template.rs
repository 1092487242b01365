//! The servers that a command measures, each as a name and a command line with blanks.

use std::net::SocketAddr;
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

pub const MEMGLASS: &str = "memglass";
pub const FLOOR: &str = "floor";

#[derive(Clone, Debug)]
pub struct Template {
    pub name: String,
    words: Vec<String>,
}

/// What a workload needs of a server.
#[derive(Clone, Copy)]
pub struct Needs {
    pub memory_mib: u32,
    pub connections: usize,
}

impl Needs {
    pub fn memory(memory_mib: u32) -> Self {
        Self { memory_mib, connections: 1 }
    }
}

impl Template {
    /// This program's own `floor` command.
    pub fn floor(value_bytes: usize) -> Result<Self> {
        let program = std::env::current_exe()?.to_string_lossy().into_owned();
        let template = Self { name: FLOOR.into(), words: vec![program] };
        Ok(template.with(&["floor", "--port", "{port}", "--value-bytes", &value_bytes.to_string()]))
    }

    pub fn with(mut self, arguments: &[&str]) -> Self {
        self.words.extend(arguments.iter().map(ToString::to_string));
        self
    }

    pub fn command(&self, address: SocketAddr, needs: Needs) -> Command {
        // memcached counts its own descriptors against `-c`, hence the margin.
        let connection_limit = (needs.connections + 100).max(1024);
        let fill = |word: &String| {
            word.replace("{host}", &address.ip().to_string())
                .replace("{port}", &address.port().to_string())
                .replace("{memory}", &needs.memory_mib.to_string())
                .replace("{connections}", &connection_limit.to_string())
        };
        let mut command = Command::new(&self.words[0]);
        command.args(self.words[1..].iter().map(fill));
        command
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, command) = text.split_once('=').context("expected NAME=COMMAND")?;
        // So that a name needs no escaping in a table or a chart.
        let is_plain = |c: char| c.is_alphanumeric() || " ._-".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "a name is made of letters, digits, spaces and `._-`"
        );
        ensure!(name != FLOOR, "the name `{FLOOR}` is taken");
        // Without {host}, memcached would listen on every interface. Without {memory}, the
        // comparison would be unfair.
        for blank in ["{host}", "{port}", "{memory}"] {
            ensure!(command.contains(blank), "the command must contain {blank}");
        }
        let words = shlex::split(command).filter(|words| !words.is_empty());
        Ok(Self { name: name.into(), words: words.context("the command is badly quoted")? })
    }
}

#[derive(clap::Args)]
pub struct Memglass {
    /// How to run memglass; the address, the limits and `-t 1` are appended
    #[arg(long = "memglass", value_name = "COMMAND", default_value = MEMGLASS)]
    command: String,
}

impl Memglass {
    pub fn template(&self) -> Result<Template> {
        let arguments = "-l {host} -p {port} -m {memory} -c {connections} -t 1";
        format!("{MEMGLASS}={} {arguments}", self.command).parse()
    }
}

#[derive(clap::Args)]
pub struct Lineup {
    /// Another server to measure; {host}, {port}, {memory} (MiB) and {connections} are filled in
    #[arg(value_name = "NAME=COMMAND")]
    others: Vec<Template>,
    #[command(flatten)]
    memglass: Memglass,
    /// Measure only the other servers
    #[arg(long, requires = "others")]
    without_memglass: bool,
}

impl Lineup {
    /// The first is the one that the others are compared with.
    pub fn templates(&self) -> Result<Vec<Template>> {
        let mut templates = Vec::new();
        if !self.without_memglass {
            templates.push(self.memglass.template()?);
        }
        for other in &self.others {
            let is_new = templates.iter().all(|known| known.name != other.name);
            ensure!(is_new, "two servers are named `{}`", other.name);
            templates.push(other.clone());
        }
        Ok(templates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_are_filled_and_quotes_kept_together() {
        let template: Template =
            "a='my cache' -l {host}:{port} --size={memory}m -c {connections}".parse().unwrap();
        let needs = Needs { memory_mib: 64, connections: 10_000 };
        let command = template.command(([127, 0, 0, 1], 7).into(), needs);
        assert_eq!(command.get_program(), "my cache");
        assert!(command.get_args().eq(["-l", "127.0.0.1:7", "--size=64m", "-c", "10100"]));
    }

    #[test]
    fn a_bad_template_names_its_fault() {
        for (text, cause) in [
            ("cache", "NAME=COMMAND"),
            ("<a>=cache {host} {port} {memory}", "letters"),
            ("a=cache {port} {memory}", "{host}"),
            ("a='cache {host} {port} {memory}", "quoted"),
        ] {
            let error = text.parse::<Template>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
