//! Every fuzz target in one binary, which links once. `FUZZ_TARGET` picks one; `scripts/fuzz` sets it.

#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

static TARGET: LazyLock<fn(&[u8], &Path)> =
    LazyLock::new(|| match &*env::var("FUZZ_TARGET").unwrap_or_default() {
        "accept" => |bytes, _| quaranta_analysis::fuzzing::accept(bytes),
        "archive" => quaranta_source::fuzzing::archive,
        "code" => quaranta_read::fuzzing::code,
        "config" => quaranta_source::fuzzing::config,
        "connection" => |bytes, _| quaranta_gateway::fuzzing::connection(bytes),
        "dns" => |bytes, _| quaranta_gateway::fuzzing::dns(bytes),
        "guard" => |bytes, _| quaranta_run::fuzzing::guard(bytes),
        "layers" => quaranta_source::fuzzing::layers,
        "messages" => |bytes, _| quaranta_drive::fuzzing::messages(bytes),
        "names" => |bytes, _| quaranta_source::fuzzing::names(bytes),
        "policy" => |bytes, _| quaranta_policy::fuzzing::policy(bytes),
        "recording" => quaranta_report::fuzzing::recording,
        "routes" => |bytes, _| quaranta_gateway::fuzzing::routes(bytes),
        "schema" => |bytes, _| quaranta_drive::fuzzing::schema(bytes),
        "script" => |bytes, _| quaranta_drive::fuzzing::script(bytes),
        "sweep" => |bytes, _| quaranta_analysis::fuzzing::sweep(bytes),
        "websocket" => |bytes, _| quaranta_gateway::fuzzing::websocket(bytes),
        "witness" => |bytes, _| quaranta_sandbox::Sandbox::FUZZ_WITNESS(bytes),
        "workspace" => quaranta_source::fuzzing::workspace,
        _ => panic!("set FUZZ_TARGET to the name of a folder under fuzz/seeds"),
    });

static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::temp_dir().join(format!("fuzz-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes, &SCRATCH));
