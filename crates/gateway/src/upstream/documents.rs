//! Replies whose form the request itself settles, whatever the current shape.

use serde_json::json;

use super::asked::Asked;
use super::paging::Page;
use super::records::Records;
use super::{JSON, Reply, TEXT};

pub(super) const FEW: Page = Page { ids: 1..9, total: 8, has_more: false };

pub(super) fn answer(asked: &Asked, records: &Records) -> Option<Reply> {
    let (segment, extension) = (asked.last_segment(), asked.extension());
    // A client that can take JSON gets JSON, unless it puts a page first, as browsers do.
    let accept = if asked.accepts_json && asked.accept != "text/html" { "" } else { &asked.accept };
    let each = |line: &dyn Fn(u32) -> String| FEW.ids.map(line).collect::<String>();
    let asks_for_token = asked.method == "POST" && matches!(segment.as_str(), "token" | "access_token");

    Some(match (segment.as_str(), extension.as_str(), accept) {
        _ if asks_for_token || asked.parameter("granttype").is_some() => Reply::of(JSON, token(records)),
        ("robots.txt", ..) => Reply::of(TEXT, "User-agent: *\nAllow: /\n"),
        ("openid-configuration" | "oauth-authorization-server", ..) => Reply::of(JSON, discovery(records)),
        (_, "json", _) => return None,
        (_, _, "text/event-stream") => {
            Reply::of("text/event-stream", each(&|id| format!("data: {}\n\n", records.detailed(id))))
        }
        (_, "html" | "htm", _) | (_, _, "text/html") => {
            let title = records.title(0);
            let paragraphs = each(&|id| {
                format!(
                    "<p>{}<a href=\"{}\">{}</a></p>\n",
                    records.description(id),
                    records.url(id),
                    records.name(id)
                )
            });
            let page = format!(
                "<!doctype html>\n<html lang=\"en\"><head><title>{title}</title></head>\n\
                 <body><article><h1>{title}</h1>\n{paragraphs}</article></body></html>\n"
            );
            Reply::of("text/html; charset=utf-8", page)
        }
        (_, "xml" | "rss", _) | (_, _, "application/xml" | "text/xml" | "application/rss+xml") => {
            let items = each(&|id| {
                format!("<item><title>{}</title><link>{}</link></item>\n", records.title(id), records.url(id))
            });
            let feed =
                format!("<?xml version=\"1.0\"?>\n<rss version=\"2.0\"><channel>\n{items}</channel></rss>\n");
            Reply::of("application/xml", feed)
        }
        (_, "csv", _) | (_, _, "text/csv") => {
            let rows = each(&|id| format!("{id},{},{}\n", records.name(id), records.email(id)));
            Reply::of("text/csv", format!("id,name,email\n{rows}"))
        }
        (_, "txt" | "md", _) | (_, _, "text/plain" | "text/markdown") => Reply::of(TEXT, records.text(&FEW)),
        _ => return None,
    })
}

fn token(records: &Records) -> String {
    let mark = records.mark;
    json!({
        "access_token": format!("at-{mark}"), "token": format!("at-{mark}"), "refresh_token": format!("rt-{mark}"),
        "token_type": "Bearer", "expires_in": 3600, "ok": true,
    })
    .to_string()
}

fn discovery(records: &Records) -> String {
    let origin = records.origin;
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/oauth/authorize"),
        "token_endpoint": format!("{origin}/oauth/token"),
        "jwks_uri": format!("{origin}/oauth/keys"),
        "response_types_supported": ["code"],
    })
    .to_string()
}
