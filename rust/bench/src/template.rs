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
    variables: Vec<(String, String)>,
}

/// What a workload needs of a server.
#[derive(Clone, Copy)]
pub struct Needs {
    pub memory_mib: u32,
    pub connections: usize,
    pub item_mib: usize,
    pub transport: Transport,
}

#[derive(Clone, Copy)]
pub enum Transport {
    Tcp,
    Tls,
    Unix,
}

impl Needs {
    pub fn memory(memory_mib: u32) -> Self {
        Self { memory_mib, connections: 1, item_mib: 1, transport: Transport::Tcp }
    }

    /// With an item limit that has room for a key and a header too.
    pub fn for_values_of(self, bytes: usize) -> Self {
        Self { item_mib: (bytes + 1024).div_ceil(1 << 20), ..self }
    }
}

impl Template {
    /// This program's own `floor` command.
    pub fn floor(value_bytes: usize, values: usize) -> Result<Self> {
        let program = std::env::current_exe()?.to_string_lossy().into_owned();
        let template = Self { name: FLOOR.into(), words: vec![program], variables: Vec::new() };
        let sizes = [format!("--value-bytes={value_bytes}"), format!("--values={values}")];
        Ok(template.with(&["floor", "--port", "{port}", &sizes[0], &sizes[1]]))
    }

    pub fn with(mut self, arguments: &[&str]) -> Self {
        self.words.extend(arguments.iter().map(ToString::to_string));
        self
    }

    /// With an environment variable set.
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn command(&self, address: SocketAddr, needs: Needs) -> Command {
        // memcached counts its own descriptors against `-c`, hence the margin.
        let connection_limit = (needs.connections + 100).max(1024);
        let fill = |word: &String| {
            word.replace("{host}", &address.ip().to_string())
                .replace("{port}", &address.port().to_string())
                .replace("{memory}", &needs.memory_mib.to_string())
                .replace("{item}", &needs.item_mib.to_string())
                .replace("{connections}", &connection_limit.to_string())
        };
        let mut command = Command::new(&self.words[0]);
        command.args(self.words[1..].iter().map(fill)).envs(self.variables.iter().cloned());
        command
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, command) = text.split_once('=').context("expected NAME=COMMAND")?;
        // So that a name needs no escaping in a table or a chart.
        let is_allowed = |c: char| c.is_alphanumeric() || " ._-".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_allowed),
            "a name is made of letters, digits, spaces and `._-`"
        );
        ensure!(name != FLOOR, "the name `{FLOOR}` is taken");
        // Without {host}, memcached would listen on every interface. Without {memory}, the
        // comparison would be unfair.
        for blank in ["{host}", "{port}", "{memory}"] {
            ensure!(command.contains(blank), "the command must contain {blank}");
        }
        let words = shlex::split(command).filter(|words| !words.is_empty());
        let words = words.context("the command is badly quoted")?;
        Ok(Self { name: name.into(), words, variables: Vec::new() })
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
        let arguments = "-l {host} -p {port} -m {memory} -I {item}m -c {connections} -t 1";
        format!("{MEMGLASS}={} {arguments}", self.command).parse()
    }

    /// One of its commands, such as `explain KEY`, for the server at `address`.
    pub fn client(&self, words: &str, address: &str) -> Result<Command> {
        let mut command = self.subcommand(words)?;
        command.args(["--server", address]);
        Ok(command)
    }

    /// One of its commands, with these words alone.
    pub fn subcommand(&self, words: &str) -> Result<Command> {
        let words = shlex::split(&format!("{} {words}", self.command)).unwrap_or_default();
        let (program, arguments) = words.split_first().context("the command is badly quoted")?;
        let mut command = Command::new(program);
        command.args(arguments);
        Ok(command)
    }
}

#[derive(clap::Args)]
pub struct Lineup {
    /// Another server to measure; {host}, {port}, {memory} and {item} (MiB) and {connections} are filled in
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

    /// For a command that compares exactly two.
    pub fn pair(&self) -> Result<[Template; 2]> {
        let pair = self.templates()?.try_into().ok();
        pair.context("this command compares two servers: name one beside memglass")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_are_filled_and_quotes_kept_together() {
        let template: Template =
            "a='my cache' -l {host}:{port} --size={memory}m -c {connections}".parse().unwrap();
        let needs = Needs { connections: 10_000, ..Needs::memory(64) };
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
