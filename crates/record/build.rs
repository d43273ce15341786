//! Refuses an unsupported target in one line. Every crate that would fail there depends on this one.

fn main() {
    let [system, processor, bits] = ["OS", "ARCH", "POINTER_WIDTH"]
        .map(|name| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
    if [&system, &processor, &bits] != ["linux", "x86_64", "64"] {
        println!(
            "cargo::error=quaranta runs only on x86-64 Linux, not on {bits}-bit {processor} {system}; \
             use an x86-64 Linux machine, virtual machine or WSL 2"
        );
    }
}
