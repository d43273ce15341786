//! Tells an answer that is an error from one that is not, and finds its message.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::complaints::pattern;

/// A longer text is a result, whatever it quotes.
const LONGEST_ERROR: usize = 64 << 10;
const LONGEST_BRIEF: usize = 1 << 10;

pub(crate) fn is_success(reply: &Value) -> bool {
    let result = &reply["result"];
    reply["error"].is_null()
        && !result.is_null()
        && result["isError"] != true
        && result["resultType"] != "input_required"
        && !result["content"][0]["text"].as_str().is_some_and(reads_as_error)
}

/// Many tools catch an exception and return its words as their result.
fn reads_as_error(text: &str) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:❌ ?|⚠️? ?|\*\*)?(?-u:(?:[A-Z]\w* )?\w*(?:Error|ERROR)(?:\*\*)?(?: \d{3}| \(\w+\))?:",
            r"|(?:Error [a-z]|Failed to )[ -~]{1,200}: |An (?:unexpected )?error (?:has )?occurred)",
        ))
    });
    let text = text.trim_start();
    let has_any = |words: &[&str]| text.len() <= LONGEST_ERROR && words.iter().any(|it| text.contains(it));
    match text.starts_with('{') {
        true => {
            let may_say = has_any(&[r#""error""#, r#""success""#]);
            let result: Value =
                may_say.then(|| serde_json::from_str(text).ok()).flatten().unwrap_or_default();
            is_error(&result) || (result["success"] != true && is_brief_error(text))
        }
        // To find such a fault in its input is a checker's work.
        false if ["Syntax", "Parse", "Validation"].iter().any(|kind| text.starts_with(kind)) => false,
        false => has_any(&["rror", "ERROR", "Failed"]) && OPENING.is_match(text) || is_brief_error(text),
    }
}

/// Wordings that tell of an error only where there is little else.
fn is_brief_error(text: &str) -> bool {
    const PHRASES: [&str; 6] = [" exist", " not found", "Failed to ", "Unexpected error", "失败", "错误"];
    // As Python, Node and Go word a missing file and a refused connection.
    const OF_THE_SYSTEM: [&str; 5] = [
        "[Errno 2] ",
        "[Errno 111] ",
        "ENOENT: no such",
        "connect ECONNREFUSED",
        "connect: connection refused",
    ];
    static ONE_LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:[^,:\n]+ (?:(?:does not|doesn't) exist(?: in .+)?|not found)(?:[.!]?|(?::| at) .+)",
            // What was sought is named, unlike in a search's plain result.
            r#"|[^,:\n]*[0-9'"/.][^,:\n]* not found in .+"#,
            r#"|(?:Failed to |Unexpected error).+|[^ ，"{\n]*(?:失败|错误)[:：].+)$"#,
        ))
    });
    static DATED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^.{0,12}[0-9]{2}[:/-][0-9]{2}(?-u:\b)"));
    let has_any = |text: &str, phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    // A log quotes such errors too, among other lines that begin with their time.
    let is_log = || {
        let dated: Vec<_> = text.lines().filter(|line| DATED.is_match(line)).collect();
        dated.len() > 1 && dated.iter().any(|line| !has_any(line, &OF_THE_SYSTEM))
    };
    text.len() <= LONGEST_BRIEF
        && (has_any(text, &OF_THE_SYSTEM) && !is_log()
            || has_any(text, &PHRASES) && ONE_LINE.is_match(text.trim_end()))
}

fn is_error(result: &Value) -> bool {
    let gives_a_reason =
        |it: &Value| it["result"] == "error" && (it["message"].is_string() || it["reason"].is_string());
    let error = &result["error"];
    error.as_str().is_some_and(|text| !text.is_empty())
        || error.as_object().is_some_and(|fields| !fields.is_empty())
        || result["status"] == "error"
        || gives_a_reason(result)
        || result.as_object().is_some_and(|each| !each.is_empty() && each.values().all(gives_a_reason))
        || (result["success"] == false && result["message"].is_string())
}

/// The message of an error that is written as a JSON object.
pub(crate) fn inner_message(text: &str) -> Option<String> {
    let result: Value = (text.len() <= LONGEST_ERROR).then(|| serde_json::from_str(text).ok())??;
    let places = ["/error/message", "/message", "/error"].into_iter();
    let texts: Vec<_> = places.filter_map(|place| result.pointer(place)?.as_str()).collect();
    (!texts.is_empty()).then(|| texts.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_out_of_its_json() {
        assert_eq!(inner_message(r#"{"exists": false, "error": "'query'"}"#).unwrap(), "'query'");
        assert_eq!(inner_message(r#"{"error": {"message": "a\nb"}}"#).unwrap(), "a\nb");
        assert_eq!((inner_message("Error: no"), inner_message(r#"[{"message": "no"}]"#)), (None, None));
    }

    #[test]
    fn an_error_is_known_by_its_words() {
        for text in [
            "Error: no key",
            "\nTypeError: fetch failed",
            "API Error (401): no",
            "❌ Error: no",
            "**Error:** no",
            "Error listing notes: page.map is not a function",
            "Failed to list notes: Invalid URL",
            "An error occurred while searching",
            "Error (NOT_FOUND): no such package",
            "Document notes.docx does not exist",
            "Note 'plan' not found.\n",
            "File not found: /tmp/a.txt",
            "Note 7 not found in the database",
            r#"{"message": "connect ECONNREFUSED 127.0.0.1:5432"}"#,
            "Could not query the database.\nconnect ECONNREFUSED 127.0.0.1:5432\nIs it running?",
            "09:00 connect ECONNREFUSED 127.0.0.1:5432, retrying\n09:01 connect ECONNREFUSED 127.0.0.1:5432",
            "- 192.0.2.11:5432 connect ECONNREFUSED\n- 192.0.2.12:5432 timed out",
            "Failed to merge the cells. Check their numbers.",
            "读取笔记失败：没有权限",
            "# plan.md\n\nError reading file: [Errno 111] Connection refused",
            r#"{"error": "no key"}"#,
            r#"{"error": {"code": 4}}"#,
            r#"{"status": "error"}"#,
            r#"{"result": "error", "message": "no"}"#,
            r#"{"a.txt": {"result": "error", "reason": "no"}}"#,
            r#"{"success": false, "message": "no"}"#,
        ] {
            assert!(reads_as_error(text), "{text}");
        }
        for text in [
            "No notes found",
            r#"{"titles":["常见错误：十例"]}"#,
            r#"["常见错误：十例"]"#,
            r#"{"success": true, "logs": ["started", "connect ECONNREFUSED 127.0.0.1:5432"]}"#,
            "Sensitive data not found in the text.",
            "检查完成，发现错误：0",
            "09:00 started\n09:01 connect ECONNREFUSED 127.0.0.1:5432",
            "Checked 9 words: 1 misspelt, 0 not found",
            "ENOENT means: No such file or directory",
            "Failed to Launch, a history\nBy the editors",
            "Checked 3 links:\n- /a is fine\n- /b not found",
            "The folder does not exist yet, so it was made",
            "# Error handling: a guide",
            "Error handling in Rust\nSee: the book",
            "Errors: 0",
            "The log says:\nError: disk full",
            "Validation failed: line 3",
            "SyntaxError: invalid syntax",
            r#"{"error": null, "notes": []}"#,
            r#"{"word": "Fehler", "result": "error"}"#,
            r#"{"a.txt": {"result": "error", "reason": "no"}, "b.txt": {"result": "ok"}}"#,
            r#"{"error": "", "success": true, "message": "done"}"#,
            r#"{"runs": [{"status": "error", "error": "no"}]}"#,
        ] {
            assert!(!reads_as_error(text), "{text}");
        }
    }
}
