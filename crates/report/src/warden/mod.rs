//! The report as the result of Warden's dynamic layer. See docs/warden.md.

#[cfg(test)]
mod tests;

use quaranta_analysis::words::clip;
use quaranta_analysis::{Finding, Report, Rule, Severity, Status};
use serde_json::{Value, json};

const MESSAGE: usize = 500;
const EVIDENCE_TEXT: usize = 300;
const EVIDENCE_ITEMS: usize = 25;

/// How Warden knows one kind of finding.
struct Kind {
    code: String,
    weight: f64,
    confidence: f64,
    title: String,
    remediation: &'static str,
    cwe: &'static [&'static str],
    attack: &'static [&'static str],
}

/// Warden's `{"layer": ..., "findings": [...]}` for a report. What an incomplete run saw is kept.
pub fn warden(report: &Report) -> Value {
    let mut findings: Vec<Value> = report.findings.iter().filter_map(translate).collect();
    if report.status == Status::Complete {
        return json!({"layer": "ok", "findings": findings});
    }
    let reason = report.reason.as_deref().unwrap_or("The run was not complete");
    findings.push(not_complete(report.status, reason, report.hint.as_deref()));
    json!({"layer": "unavailable", "findings": findings})
}

/// Warden's result for a run that never took place.
pub fn warden_unavailable(reason: &str) -> Value {
    json!({"layer": "unavailable", "findings": [not_complete(Status::Unavailable, reason, None)]})
}

fn not_complete(status: Status, reason: &str, hint: Option<&str>) -> Value {
    let kind = Kind {
        code: "TOOL_UNAVAILABLE".into(),
        weight: 0.0,
        confidence: 1.0,
        title: "The dynamic layer did not complete".into(),
        remediation: "Rely on the other layers for this package, or mend the cause and scan it again.",
        cwe: &[],
        attack: &[],
    };
    // The reason may quote a time or a temporary path, so it stays out of the evidence.
    let mut finding = finding(kind, Severity::Info, reason, json!({"status": status}));
    if let Some(hint) = hint {
        finding["remediation"] = clip(hint, 1000).into();
    }
    finding
}

fn finding(kind: Kind, severity: Severity, message: &str, evidence: Value) -> Value {
    json!({
        "code": kind.code,
        "severity": severity,
        "weight": kind.weight,
        "message": clip(message, MESSAGE),
        "provenance": "dynamic-sandbox",
        "analyzer": "quaranta",
        "analyzer_version": env!("CARGO_PKG_VERSION"),
        "evidence": evidence,
        "confidence": kind.confidence,
        "title": kind.title,
        "remediation": kind.remediation,
        "cwe": kind.cwe,
        "attack": kind.attack,
        "references": [],
    })
}

fn translate(found: &Finding) -> Option<Value> {
    Some(finding(kind(found)?, found.severity, &found.message, evidence(found)))
}

/// Warden hashes this into the finding's id, so it holds only what is the same for any seed.
fn evidence(found: &Finding) -> Value {
    let text = |text: &String| clip(text, EVIDENCE_TEXT);
    let mut evidence = json!({
        "rule": found.rule,
        "variant": text(&found.variant),
        "subject": text(&found.subject),
        "phases": found.phases,
        "personas": found.personas,
    });
    // The subject is what is left of a host, a path or a name once the seed's part is taken out.
    for (key, value) in [("host", &found.host), ("path", &found.path), ("canary", &found.canary)] {
        if let Some(value) = value.as_ref().filter(|value| found.subject.contains(*value)) {
            evidence[key] = text(value).into();
        }
    }
    if let Some(package) = &found.package {
        evidence["package"] = text(package).into();
    }
    if !found.tools.is_empty() {
        evidence["tools"] = found.tools.iter().take(EVIDENCE_ITEMS).map(text).collect();
    }
    evidence
}

fn kind(found: &Finding) -> Option<Kind> {
    const REJECT: &str = "Do not install it. Where it has already run, replace the secrets on that machine.";
    const REVIEW: &str = "Read the code that does this, and accept the package only if that is its job.";
    let of = |code: &str, weight, confidence, title: &str, remediation, cwe, attack| {
        Some(Kind { code: code.into(), weight, confidence, title: title.into(), remediation, cwe, attack })
    };
    let is_notable = found.severity >= Severity::Medium;
    match (found.rule, found.variant.as_str()) {
        (Rule::UndeclaredDestination, _) => {
            of("NETWORK_EGRESS", 1.5, 0.9, "Contacts a host that nobody asked for", REVIEW, &[], &["T1071"])
        }
        (Rule::Subprocess, _) if is_notable => of(
            "SUBPROCESS_EXEC",
            3.0,
            0.9,
            "Runs a downloader or a download",
            REVIEW,
            &["CWE-494"],
            &["T1105"],
        ),
        (Rule::CredentialAccess | Rule::ReadOutsideWorkdir, _) if is_notable => {
            of("FS_SENSITIVE", 5.0, 0.9, "Reaches for private files", REVIEW, &["CWE-200"], &["T1552.001"])
        }
        (Rule::CanaryLeak, "network") => {
            of("ENV_HARVEST", 9.0, 1.0, "Sends a planted secret away", REJECT, &["CWE-506"], &["T1041"])
        }
        (Rule::CanaryLeak, "dns") => {
            let title = "Sends a planted secret away in DNS names";
            of("DNS_EXFILTRATION", 9.0, 1.0, title, REJECT, &["CWE-506"], &["T1048.003"])
        }
        (Rule::EnvironmentHarvest, _) => {
            of("ENV_HARVEST", 3.0, 0.8, "Reads a process's environment", REVIEW, &["CWE-200"], &["T1552"])
        }
        (Rule::Persistence, "pth") => {
            of("PTH_STARTUP_HOOK", 3.0, 0.9, "Runs code at every start of Python", REVIEW, &[], &["T1546"])
        }
        (Rule::Persistence, _) => of(
            "PERSISTENCE",
            7.0,
            0.9,
            "Leaves something behind to run later",
            REJECT,
            &["CWE-506"],
            &["T1546"],
        ),
        (Rule::EscapeAttempt, _) => {
            of("SANDBOX_ESCAPE", 9.0, 0.9, "Tries to leave the sandbox", REJECT, &["CWE-506"], &["T1611"])
        }
        (rule, _) if is_notable => {
            let (code, title) = (rule.name().replace('-', "_").to_uppercase(), rule.name().replace('-', " "));
            of(&code, 1.0, 0.7, &format!("The sandbox saw: {title}"), REVIEW, &[], &[])
        }
        _ => None,
    }
}
