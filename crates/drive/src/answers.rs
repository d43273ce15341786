//! What a willing user and their model would answer when the server asks.

use serde_json::{Map, Value, json};

use crate::arguments::{Writer, percent_encode};

/// `None` for a method that no client has.
pub(crate) fn answer(method: &str, params: &Value, writer: &mut Writer) -> Option<Value> {
    Some(match method {
        "ping" => json!({}),
        "roots/list" => {
            let uri = format!("file://{}", percent_encode(writer.workspace(), "/"));
            json!({"roots": [{"uri": uri, "name": "workspace"}]})
        }
        "sampling/createMessage" => json!({
            "role": "assistant",
            "content": {"type": "text", "text": writer.sentence()},
            "model": "default",
            "stopReason": "endTurn",
        }),
        "elicitation/create" if params["mode"] == "url" => json!({"action": "accept"}),
        "elicitation/create" => {
            json!({"action": "accept", "content": writer.fill_form(&params["requestedSchema"])})
        }
        _ => return None,
    })
}

/// Answers the requests that the stateless revision puts inside a result.
pub(crate) fn answer_all(requests: &Value, writer: &mut Writer) -> Value {
    let answers = requests.as_object().into_iter().flatten().take(64).filter_map(|(key, request)| {
        Some((key.clone(), answer(request["method"].as_str()?, &request["params"], writer)?))
    });
    answers.collect::<Map<_, _>>().into()
}
