//! What a user can do about a server that died at its start for want of something other than a setting.

/// Phrases of the server's output, which `|` separates, and the hint for them. The first row that fits wins.
const REMEDIES: [(&str, &str); 6] = [
    (
        "JSR package manifest for|: Failed loading https://",
        "Deno has no cache in the box, so it asked a registry; set `\"vendor\": true` in deno.json, and run \
         `deno install --entrypoint FILE`",
    ),
    (
        "requires Node|ERR_UNKNOWN_BUILTIN_MODULE|markAsUncloneable is not|withResolvers is not|ERR_REQUIRE_ESM",
        "set QUARANTA_NODE to the Node.js that it needs, and QUARANTA_CACHE to an empty folder",
    ),
    (
        "cannot open shared object file",
        "it needs a library that this system lacks; install that, or trace an image that has it",
    ),
    (
        ".node'|Could not locate the bindings file|native addon|native binding",
        "its native module could be neither downloaded nor built in the box; trace a folder or an image that has it",
    ),
    (
        "Cannot find module|Cannot find package|does not provide an export|ERR_PACKAGE_PATH_NOT_EXPORTED",
        "a file that it loads is missing or does not fit; build it first, or try another version",
    ),
    (
        "ImportError:|ModuleNotFoundError:|AttributeError: |got an unexpected keyword argument",
        "it may need another version of a library, or one that it does not declare; for a published package, \
         name that as in `-- uvx --with 'LIBRARY<2' PACKAGE`",
    ),
];

pub(crate) fn start_hint(output: &str) -> Option<&'static str> {
    // An attribute that `None` lacks is more often the sign of a missing setting.
    let output = output.replace("AttributeError: 'NoneType'", "");
    let fits = |phrases: &str| phrases.split('|').any(|phrase| output.contains(phrase));
    REMEDIES.iter().find(|(phrases, _)| fits(phrases)).map(|(_, hint)| *hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hint_fits_the_cause() {
        for (output, hint) in [
            ("Acme requires Node.js 22 or newer.\nMore help: see the guide", "QUARANTA_NODE"),
            ("Error: Cannot find module '../build/Release/vault.node'", "native module"),
            ("TypeError: Promise.withResolvers is not a function", "QUARANTA_NODE"),
            ("Error: Failed to load vault native addon", "native module"),
            ("ImportError: libvault.so.1: cannot open shared object file", "this system lacks"),
            ("Error: Cannot find module './dist/index.js'", "build it first"),
            ("error: JSR package manifest for '@acme/notes' failed to load. missing field", "vendor"),
            (
                "\x1b[31merror\x1b[0m: Failed loading https://packages.example/leaf for package \"leaf\"",
                "vendor",
            ),
            ("ImportError: cannot import name 'Server' from 'acme'", "uvx --with"),
            ("AttributeError: 'Server' object has no attribute 'list_tools'", "uvx --with"),
        ] {
            assert!(start_hint(output).is_some_and(|it| it.contains(hint)), "{output}");
        }
        assert_eq!(start_hint("AttributeError: 'NoneType' object has no attribute 'strip'"), None);
    }
}
