//! Stops a build for another system than Linux. Every crate that makes a system call depends on
//! this one, so this line is the only error.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system = std::env::var("CARGO_CFG_TARGET_OS").expect("cargo names the target");
    if system != "linux" {
        println!("cargo::error=memglass runs only on Linux, not on {system}; use a container");
    }
}
