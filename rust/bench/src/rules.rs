//! `rules`: what rules cost on the `pipelined` workload.

use std::fmt::Write;

use anyhow::Result;

use crate::machine::Cores;
use crate::pair::{self, Rounds};
use crate::speed::workload::PIPELINED;
use crate::template::Memglass;

const RULES: usize = 100;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    #[command(flatten)]
    rounds: Rounds,
}

pub fn run(options: &Options) -> Result<()> {
    let (without_rules, directory) = (options.memglass.template()?, tempfile::tempdir()?);
    let (file, cores) = (directory.path().join("rules.toml"), Cores::claim()?);
    for (name, last_pattern) in [("none matches", "key:*:other"), ("the last matches", "key:*")] {
        std::fs::write(&file, configuration(last_pattern)?)?;
        let mut template = without_rules.clone().with(&["--config", &file.to_string_lossy()]);
        template.name = format!("{RULES} rules, {name}");
        pair::compare(
            &[without_rules.clone(), template],
            &[PIPELINED],
            &[],
            cores,
            &options.rounds,
        )?;
        println!();
    }
    Ok(())
}

/// Rules of the usual shapes, some of which begin as the workload's keys do. The last has every
/// setting that lets an ordinary `set` through.
fn configuration(last_pattern: &str) -> Result<String> {
    let mut toml = String::new();
    for number in 1..RULES {
        let pattern = match number % 4 {
            0 => format!("tenant{number}:*"),
            1 => format!(":1:product{number}:*:html"),
            2 => format!("key:*:field{number}"),
            _ => format!("*:session{number}:*"),
        };
        writeln!(toml, "[[rules]]\nname = 'rule{number}'\nkeys = ['{pattern}']\nmax_age = 60")?;
    }
    writeln!(
        toml,
        "[[rules]]\nname = 'last'\nkeys = ['{last_pattern}']\ndrop_races = true\n\
         writers = ['127.0.0.1']\nmax_age = 3600\nmax_memory = '80%'\nreserve_memory = '20%'"
    )?;
    Ok(toml)
}
