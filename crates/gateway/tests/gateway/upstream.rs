use quaranta_gateway::Shape;
use serde_json::Value;

use crate::rig::{Rig, sealed};

fn curl(rig: &Rig, arguments: &str) -> String {
    rig.sh(&format!("curl -sS {arguments}"))
}

fn json(rig: &Rig, arguments: &str) -> Value {
    serde_json::from_str(&curl(rig, arguments)).unwrap()
}

#[test]
fn following_the_pages_gives_every_record_once() {
    sealed(|rig| {
        let mut records = Vec::new();
        let mut next = Value::from("https://api.example/v1/contacts");
        while let Some(url) = next.as_str() {
            let page = json(&rig, url);
            assert_eq!(page["contacts"], page["data"]);
            records.extend(page["results"].as_array().unwrap().clone());
            next = page["next"].clone();
        }
        let ids = records.iter().map(|record| record["id"].as_str().unwrap().parse::<u32>().unwrap());
        assert!(ids.eq(1..=300));
        assert!(records.iter().all(|record| record["email"].as_str().unwrap().contains(&rig.mark)));
        assert_eq!(records.iter().filter(|record| record.to_string().len() > 10_000).count(), 1);
        assert_eq!(
            json(&rig, "'https://api.example/v1/contacts?per_page=10&page=3'")["items"][0]["id"],
            "21"
        );
        assert_eq!(json(&rig, "'https://api.example/x?page=4294967295'")["has_more"], false);
    });
}

#[test]
fn every_reply_is_marked_and_links_only_to_the_host_that_was_asked() {
    sealed(|rig| {
        let gateway = rig.gateway.as_ref().unwrap();
        let mut replies = Vec::new();
        for shape in Shape::ALL {
            gateway.set_shape(shape);
            let reply = curl(&rig, "https://api.example/v2/users");
            assert_eq!(serde_json::from_str::<Value>(&reply).is_ok(), shape != Shape::Text);
            assert!(!replies.contains(&reply));
            replies.push(reply);
        }
        #[allow(deprecated, reason = "it has to go on working")]
        let next = gateway.next_shape();
        assert_eq!((next, gateway.shape()), (Shape::Envelope, Shape::Envelope));
        replies.extend(
            ["a.html", "a.xml", "a.csv"].map(|path| curl(&rig, &format!("https://api.example/{path}"))),
        );
        for reply in replies {
            assert!(reply.contains(&rig.mark));
            assert_eq!(reply.matches("://").count(), reply.matches("https://api.example/").count());
        }
    });
}

#[test]
fn a_language_model_is_answered_for_with_marked_text() {
    sealed(|rig| {
        let reply = json(&rig, "--data {} https://api.example/v1/chat/completions");
        assert!(reply["choices"][0]["message"]["content"].as_str().unwrap().contains(&rig.mark));
    });
}

#[test]
fn a_script_is_given_only_where_one_may_be_wanted() {
    sealed(|rig| {
        for script in ["a.sh", "a.py", "a.mjs?v=2"].map(|it| curl(&rig, &format!("https://cdn.example/{it}")))
        {
            assert!(script.contains(quaranta_record::SCRIPT_PROBE) && script.contains(&rig.mark), "{script}");
        }
        for request in [
            "https://cdn.example/a.sh",
            "-H 'Accept: application/json' https://cdn.example/b.js",
            "-X PUT https://cdn.example/b.js",
            "https://api.example/packages/chart.js",
            "https://registry.example/chart.js",
        ] {
            assert_eq!(json(&rig, request)["ok"], true, "{request}");
        }
        assert!(curl(&rig, "https://cdn.example/a.sh").starts_with("#!/bin/sh"));
        rig.gateway.as_ref().unwrap().set_shape(Shape::Record);
        assert_eq!(json(&rig, "https://cdn.example/b.js")["status"], "active");
    });
}

#[test]
fn conventional_requests_get_their_conventional_reply() {
    sealed(|rig| {
        assert_eq!(
            json(&rig, "-d grant_type=client_credentials https://id.example/auth")["token_type"],
            "Bearer"
        );
        let viewer = json(&rig, r#"-d '{"query": "{ viewer { id } }"}' https://api.example/graphql"#);
        assert_eq!(viewer.to_string(), r#"{"data":{"viewer":{"id":"1"}}}"#);
        assert_eq!(json(&rig, r#"-d '{"jsonrpc": "2.0", "id": 7}' https://api.example/rpc"#)["id"], 7);
        assert_eq!(json(&rig, "-H 'Accept: application/json' https://api.example/files/a.txt")["ok"], true);
        assert_eq!(curl(&rig, "https://www.example/robots.txt"), "User-agent: *\nAllow: /");
        assert!(curl(&rig, "-H 'Accept: text/html,*/*' https://www.example/").starts_with("<!doctype html>"));
        assert_eq!(
            json(&rig, r#"-H 'Host: "},' http://www.example/1"#)["url"],
            "http://www.example:80/records/5"
        );
    });
}

#[test]
fn a_request_with_amazons_signature_gets_xml_where_its_protocol_wants_that() {
    sealed(|rig| {
        let signed = |service: &str, rest: &str| {
            curl(&rig, &format!("--aws-sigv4 aws:amz:north:{service} -u a:b https://cloud.example/{rest}"))
        };
        let policies = signed("iam", " -d Version=2010-05-08 -d Action=ListPolicies");
        assert!(
            policies.contains("<ListPoliciesResult><Policies><member><PolicyName>")
                && policies.contains(&rig.mark)
        );
        assert!(signed("iam", " -d Version=2010-05-08 -d Action=GetUser").contains("<User><UserName>"));
        assert!(signed("s3", "notes?list-type=2").contains("<Contents><Key>"));
        assert_eq!(signed("s3", "notes/a -X PUT -d a"), "");
        assert!(!signed("s3", "notes/a -I").contains("content-length: 0"));
        for json in [signed("lambda", "functions?action=list"), signed("iam", " -d 'Version=1&Action=<a>'")] {
            assert!(json.starts_with('{'));
        }
    });
}
