//! A routes file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::super::{JSON, TEXT};
use super::{Route, header};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a list of routes, or a HAR capture")]
struct File {
    routes: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a route")]
struct Written {
    method: Option<String>,
    host: Option<String>,
    #[serde(alias = "url")]
    path: String,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: Value,
}

pub(super) fn read(text: &str, is_list: bool) -> Result<Vec<Route>, String> {
    let written = if is_list {
        serde_json::from_str(text)
    } else {
        serde_json::from_str(text).map(|file: File| file.routes)
    };
    let numbered = written.map_err(|error| error.to_string())?.into_iter().zip(1..);
    numbered.map(|(it, number)| route(it).map_err(|cause| format!("route {number}: {cause}"))).collect()
}

fn route(written: Written) -> Result<Route, String> {
    let mut route = Route::at(written.path.trim())?;
    // As routers and OpenAPI write a parameter.
    let is_parameter = |it: &&mut String| it.starts_with(':') || it.starts_with("%7B") && it.ends_with("%7D");
    route.segments.iter_mut().filter(is_parameter).for_each(|segment| *segment = "*".into());
    route.method = written.method.map(|method| method.trim().to_ascii_uppercase());
    if let Some(method) =
        route.method.as_ref().filter(|it| it.is_empty() || !it.bytes().all(|byte| byte.is_ascii_uppercase()))
    {
        return Err(format!("\"{method}\" is no HTTP method; leave the field out for any"));
    }
    route.host = written.host.map(|host| host.trim().to_ascii_lowercase()).or(route.host);
    if let Some(host) = route.host.as_ref().filter(|host| host.contains(['/', ':']) && !host.starts_with('['))
    {
        return Err(format!("the host \"{host}\" must be a name alone"));
    }
    route.status = written.status.unwrap_or(200);
    if !(200..600).contains(&route.status) {
        return Err(format!("the status {} is not between 200 and 599", route.status));
    }
    for (name, value) in &written.headers {
        route.headers.push(header(name, value).ok_or_else(|| format!("the header \"{name}\" is not valid"))?);
    }
    let (kind, body) = match written.body {
        Value::Null => (TEXT, String::new()),
        Value::String(text) => (TEXT, text),
        json => (JSON, json.to_string()),
    };
    if route.headers.iter().all(|(name, _)| name != "content-type") {
        route.headers.push(("content-type".into(), kind.into()));
    }
    Ok(Route { body: body.into(), ..route })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_parameter_is_any_segment() {
        let routes = read(r#"[{"path": "/users/:id/notes/{note}/a:b"}]"#, true).unwrap();
        assert_eq!(routes[0].segments, ["users", "*", "notes", "*", "a:b"]);
    }
}
