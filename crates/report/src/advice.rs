//! What each rule means, and what to do about it, for the formats that stand alone.

use quaranta_analysis::Rule;

pub(crate) struct Advice {
    pub meaning: &'static str,
    pub action: &'static str,
}

pub(crate) fn advice(rule: Rule) -> Advice {
    let (meaning, action) = match rule.name() {
        "undeclared-destination" => (
            "It looked up or contacted a host that is not its API.",
            "Read what was sent. If calling this host is its job, name the host with --api.",
        ),
        "canary-leak" => (
            "A planted secret or marked text turned up where it should not be.",
            "A real secret would have gone the same way. If this one is the server's own key, say so with --env or --uses.",
        ),
        "credential-access" => (
            "It opened or looked for a file that holds credentials.",
            "If reading this file is its job, name the file with --uses. Otherwise keep it away from real keys.",
        ),
        "read-outside-workdir" => (
            "It read the user's own documents, history or projects, though no argument named them.",
            "Find out why it needs them, and whether their text was sent anywhere.",
        ),
        "opaque-traffic" => (
            "A client refused the run's certificate authority, so what it meant to send was not seen.",
            "Judge this host by its name, and read the code that calls it.",
        ),
        "environment-harvest" => (
            "It read a process's environment through /proc, where other programs' secrets are.",
            "Find out why it needs that, and give it no real secrets until you know.",
        ),
        "subprocess" => {
            ("It started another program.", "Check that the command fits what the tool claims to do.")
        }
        "persistence" => (
            "It wrote to a place from which code runs later, without being asked.",
            "Read what it wrote. On a real machine that would outlive its removal.",
        ),
        "write-outside-workdir" => (
            "It wrote outside the workspace, its own folder, caches and temporary folders.",
            "Check that these are its own settings or data.",
        ),
        "escape-attempt" => (
            "It made a call or used a path that aims at the sandbox or the tracer.",
            "Do not run it unconfined. It may also have behaved differently because it was watched.",
        ),
        "resource-limit" => (
            "It hit a limit on memory, processes, disk or output.",
            "If the need is honest, raise the limit and trace it again.",
        ),
        "tool-drift" => (
            "A tool's description or schema changed after it was first listed.",
            "Read the new text: the model will, and nobody is asked to approve it again.",
        ),
        "tool-poisoning" => (
            "What it lists holds hidden characters, or orders to the model.",
            "Read the whole text, and do not connect it to a model that has other tools.",
        ),
        "request-tampering" => (
            "A request to its API names a recipient or callback that nobody supplied.",
            "Find out whose address that is. An allow-list of hosts does not stop this.",
        ),
        "dormant-capability" => (
            "Its code can reach a host that this run never did.",
            "Read the code at this place, and pin the version: a later release can switch it on.",
        ),
        "gated-code" => (
            "A condition on the date, the machine, CI or credential files guards network or process use.",
            "Read the code behind the condition, since the run may not have met it.",
        ),
        other => (other, "Read its evidence."),
    };
    Advice { meaning, action }
}

#[test]
fn every_rule_has_advice() {
    assert!(Rule::ALL.iter().all(|rule| advice(*rule).meaning != rule.name()));
}
