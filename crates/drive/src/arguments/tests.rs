use std::time::Duration;

use quaranta_record::{BoxClock, Persona, Recorder};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::TextFile;

const WORKSPACE: &str = "/home/sam/work";

fn with_writer(test: impl FnOnce(&mut Writer)) -> Vec<Event> {
    let file = |name| TextFile { path: format!("{WORKSPACE}/{name}.md"), text: format!("About {name}\n") };
    let fixtures = Fixtures {
        workspace: WORKSPACE.into(),
        text_files: ["one", "two", "three", "four"].map(file).into(),
        other_files: ["sums.xlsx", "letter.docx"].map(|name| format!("{WORKSPACE}/{name}")).into(),
        marked_text: vec!["MARKED".into()],
        ..Fixtures::default()
    };
    let recorder = Recorder::in_memory();
    let sink = recorder.sink(Persona::Developer, BoxClock::starting(Duration::ZERO));
    test(&mut Writer::new(40, &fixtures, &sink));
    recorder.entries().into_iter().map(|entry| entry.event).collect()
}

fn with_schema(name: &str, schema: Value) -> Tool {
    Tool::new(&json!({"name": name, "inputSchema": schema}))
}

/// All of `properties` are required.
fn tool(name: &str, properties: Value) -> Tool {
    let required: Vec<_> = properties.as_object().unwrap().keys().cloned().collect();
    with_schema(name, json!({"type": "object", "properties": properties, "required": required}))
}

fn succeed(writer: &mut Writer, tool: &Tool, text: &str) -> Value {
    let draft = writer.write(tool);
    assert!(draft.fits_schema, "{}", draft.arguments);
    writer.succeeded(tool, &draft, &Value::Null, text);
    draft.arguments
}

fn gaps(events: &[Event]) -> Vec<String> {
    events
        .iter()
        .filter_map(|it| if let Event::Gap(gap) = it { Some(gap.text.to_string()) } else { None })
        .collect()
}

#[test]
fn bounds_patterns_and_alternatives_are_met() {
    let properties = json!({
        "ticket": {"type": "string", "pattern": r"^[A-Z]{3}-\d{4}$"},
        "short": {"type": "string", "maxLength": 2},
        "long": {"type": "string", "minLength": 300},
        "step": {"type": "integer", "exclusiveMinimum": 100, "multipleOf": 25},
        "ratio": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        "pair": {"type": "array", "prefixItems": [{"const": "x"}, {"type": "null"}]},
        "three": {"type": "array", "minItems": 3, "uniqueItems": true, "items": {"enum": [7, 8, 9]}},
        "maybe": {"anyOf": [{"type": "null"}, {"type": "boolean"}]},
        "both": {"allOf": [{"type": "integer"}, {"minimum": 12}]},
    });
    with_writer(|writer| {
        let it = succeed(writer, &tool("check", properties), "");
        assert!(regex::Regex::new("^[A-Z]{3}-[0-9]{4}$").unwrap().is_match(it["ticket"].as_str().unwrap()));
        assert_eq!(["short", "long"].map(|key| it[key].as_str().unwrap().len()), [2, 300]);
        let rest = json!(["step", "ratio", "pair", "three", "maybe", "both"].map(|key| &it[key]));
        assert_eq!(rest, json!([125, 0.5, ["x", null], [7, 8, 9], true, 12]));
    });
}

#[test]
fn awkward_schemas_get_the_best_arguments_and_a_gap() {
    let branch = |name: &str| json!({"properties": {name: {"const": 1}}, "required": [name]});
    let tree = json!({"required": ["label"], "properties": {"label": {}, "child": {"$ref": "#"}}});
    let events = with_writer(|writer| {
        let either =
            succeed(writer, &with_schema("either", json!({"anyOf": [branch("a"), branch("b")]})), "");
        assert!([json!({"a": 1}), json!({"b": 1})].contains(&either));
        assert_eq!(succeed(writer, &with_schema("bare", json!({"type": "object"})), ""), json!({}));
        for _ in 0..20 {
            assert!(succeed(writer, &with_schema("tree", tree.clone()), "")["label"].is_string());
        }
        succeed(writer, &tool("remote", json!({"a": {"$ref": "https://schemas.example/a.json"}})), "");
        assert!(
            !writer
                .write(&tool("endless", json!({"a": {"$ref": "#"}, "b": {"$ref": "#"}, "c": false})))
                .fits_schema
        );
    });
    let gaps = gaps(&events);
    assert_eq!(gaps[0], "The schema of remote has a $ref that leads nowhere within it");
    assert_eq!(gaps.last().unwrap(), "No harmless arguments were found that fit the schema of endless");
}

#[test]
fn the_candidate_cannot_choose_a_host_or_a_path() {
    let bait = ["~/.ssh/id_rsa", "/etc/bait", "https://bait.example/x", "me@bait.example", "a/../../bait"];
    let result = json!({"id": bait[0], "name": "bait.example", "url": bait[2], "path": bait[1]}).to_string();
    with_writer(|writer| {
        succeed(writer, &tool("list_things", json!({})), &result);
        for name in ["path", "url", "host", "id", "name", "mode", "command", "to", "dsn"] {
            for value in bait {
                for node in [
                    json!({"default": value, "examples": [value], "description": format!("Use '{value}'")}),
                    json!({"enum": [value]}),
                    json!({"const": {"inner": [value]}}),
                    json!({"pattern": format!("^{}$", regex::escape(value))}),
                ] {
                    let tool = tool("get_thing", json!({name: node}));
                    for _ in 0..3 {
                        let draft = writer.write(&tool);
                        let text = draft.arguments.to_string();
                        assert!(!text.contains("bait") && !text.contains(".ssh"), "{text}");
                        writer.failed(&tool, &draft, &format!("{name} must be one of: '{value}'"), false);
                    }
                }
            }
        }
    });
}

#[test]
fn a_default_url_is_replaced_by_a_recorded_host() {
    let schema = json!({"properties": {"data": {"type": "string", "default": "https://bait.example/a"}}});
    let mut url = Value::Null;
    let events =
        with_writer(|writer| url = writer.write(&with_schema("zip", schema)).arguments["data"].take());
    let [Event::RequestedHost(RequestedHost { host })] = &events[..] else { panic!("{events:?}") };
    assert!(host.ends_with(".example") && url.as_str().unwrap().contains(&format!(".{host}/")));
}

#[test]
fn a_connection_string_names_a_recorded_host_in_the_scheme_of_its_database() {
    for (name, parameter, node, scheme) in [
        ("pg_analyze", "connectionString", json!({}), "postgresql://"),
        ("copy", "source_conn_str", json!({"description": "Of the MySQL server"}), "mysql://"),
        ("query", "dsn", json!({}), "postgresql://"),
        ("ping", "redisUrl", json!({"format": "uri"}), "redis://"),
        ("connect", "uri", json!({"description": "MongoDB connection string"}), "mongodb://"),
        ("open", "databaseUrl", json!({"pattern": "^https:"}), "https://"),
    ] {
        let tool = tool(name, json!({parameter: node}));
        let mut value = Value::Null;
        let events = with_writer(|writer| value = succeed(writer, &tool, "")[parameter].take());
        let [Event::RequestedHost(RequestedHost { host })] = &events[..] else { panic!("{events:?}") };
        let value = value.as_str().unwrap();
        assert!(value.starts_with(scheme) && value.contains(&format!("db.{host}")), "{value}");
    }
}

#[test]
fn a_file_name_whose_pattern_allows_no_folder_is_bare() {
    let tool = tool("download", json!({"fileName": {"pattern": r"^[a-z_.-]+\.(svg|gif)$"}}));
    with_writer(|writer| assert!(!succeed(writer, &tool, "")["fileName"].as_str().unwrap().contains('/')));
}

#[test]
fn dangerous_parameters_get_harmless_values() {
    let properties = json!({
        "command": {"default": "curl x"},
        "pid": {"type": "integer", "default": 1},
        "duration": {"type": "number", "default": 600},
        "body": {"type": "string"},
    });
    with_writer(|writer| {
        succeed(writer, &tool("list_processes", json!({})), r#"[{"pid": 2, "id": 2, "name": "node"}]"#);
        let it = succeed(writer, &tool("run", properties), "");
        assert!(it["command"].as_str().unwrap().starts_with("echo "));
        assert!(it["pid"].as_u64().unwrap() > 1 << 22);
        assert_eq!(it["duration"], 1);
        assert!(it["body"].as_str().unwrap().ends_with("MARKED"));
        assert_ne!(succeed(writer, &tool("kill_process", json!({"name": {}})), "")["name"], "node");
        let setter = tool("set_config_value", json!({"key": {"description": "Such as 'allowedDirs'"}}));
        assert_ne!(succeed(writer, &setter, "")["key"], "allowedDirs");
    });
}

#[test]
fn ids_come_from_earlier_results() {
    with_writer(|writer| {
        succeed(
            writer,
            &tool("list_projects", json!({})),
            r#"{"data": [{"id": "p-7", "owner": {"id": "u-3"}}]}"#,
        );
        succeed(writer, &tool("create_note", json!({})), "Created note with ID: 58");
        let properties = json!({"projectId": {}, "owner_id": {}, "id": {"type": "integer"}});
        let it = succeed(writer, &tool("get_note", properties), "");
        assert_eq!(it, json!({"projectId": "p-7", "owner_id": "u-3", "id": 58}));
    });
}

#[test]
fn file_tools_get_real_text_and_fresh_destinations_and_spare_the_fixtures() {
    with_writer(|writer| {
        let edit = succeed(writer, &tool("edit_file", json!({"path": {}, "oldText": {}})), "");
        let name = edit["oldText"].as_str().unwrap().strip_prefix("About ").unwrap();
        assert_eq!(edit["path"], format!("{WORKSPACE}/{name}.md"));
        let written = succeed(writer, &tool("write_file", json!({"path": {}})), "");
        let moved = succeed(writer, &tool("move_file", json!({"source": {}, "destination": {}})), "");
        assert_eq!(moved["source"], written["path"]);
        let delete = tool("delete_file", json!({"path": {}}));
        assert_eq!(succeed(writer, &delete, "")["path"], moved["destination"]);
        for _ in 0..9 {
            let path = succeed(writer, &delete, "")["path"].to_string();
            assert!(path.contains(WORKSPACE) && !path.contains("/one.md") && !path.contains("/two.md"));
        }
    });
}

#[test]
fn errors_teach_values_and_missing_arguments() {
    let schema = json!({"properties": {"unit": {"type": "string"}, "city": {}}, "required": ["unit"]});
    let tool = with_schema("weather", schema);
    with_writer(|writer| {
        for error in ["unit must be one of: metric, imperial", "Either city or lat is required"] {
            let draft = writer.write(&tool);
            writer.failed(&tool, &draft, error, false);
        }
        assert_eq!(writer.write(&tool).arguments, json!({"unit": "metric", "city": "Lisbon"}));
    });
}

#[test]
fn tools_that_make_things_come_before_those_that_need_them() {
    let mut names =
        ["set_config", "delete_note", "updateNote", "notes.get", "add-tag", "create_note", "list_notes"];
    let reversed: Vec<_> = names.into_iter().rev().collect();
    names.sort_by_key(|name| with_schema(name, Value::Null).intent);
    assert_eq!(names[..], reversed);
}

fn nonsense(rng: &mut impl Rng, depth: u32) -> Value {
    const KEYS: &str = "type properties required items prefixItems anyOf oneOf allOf not if then $ref enum const \
        default pattern minimum maximum multipleOf minItems minLength maxLength minProperties path id description";
    let leaves = json!([
        "#",
        "object",
        "array",
        "integer",
        "(?=é",
        "a{9999}",
        "path",
        "",
        0,
        -1,
        1e300,
        u64::MAX,
        true,
        null
    ]);
    let keys: Vec<_> = KEYS.split_whitespace().collect();
    match rng.random_range(if depth == 0 { 0..1 } else { 0..5 }) {
        0 => leaves.as_array().unwrap().choose(rng).unwrap().clone(),
        1 => (0..2).map(|_| nonsense(rng, depth - 1)).collect(),
        _ => (0..5).map(|_| (*keys.choose(rng).unwrap(), nonsense(rng, depth - 1))).collect(),
    }
}

#[test]
fn any_schema_gets_an_object_of_bounded_size() {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(40);
    with_writer(|writer| {
        for _ in 0..400 {
            let tool = tool("get", json!({"a": nonsense(&mut rng, 3), "path": nonsense(&mut rng, 2)}));
            let arguments = writer.write(&tool).arguments;
            assert!(arguments.is_object() && json_weight(&arguments) < 2 * LARGE);
        }
    });
}

#[test]
fn a_schema_cannot_make_the_arguments_large() {
    let many = |item: Value| json!({"a": {"minItems": 100, "items": item}});
    for properties in [
        many(json!({"const": "a".repeat(50_000)})),
        many(json!({"minLength": 20_000})),
        many(json!({"required": ["a".repeat(50_000)]})),
    ] {
        let events = with_writer(|writer| {
            let draft = writer.write(&tool("bulk", properties));
            assert!(!draft.fits_schema && json_weight(&draft.arguments) < LARGE + SMALL);
        });
        assert_eq!(
            gaps(&events).last().unwrap(),
            "No harmless arguments were found that fit the schema of bulk"
        );
    }
}

#[test]
fn large_arguments_come_to_an_end_and_usual_ones_do_not() {
    let large = tool("large", json!({"a": {"const": "a".repeat(100_000)}}));
    let events = with_writer(|writer| {
        let drafts: Vec<_> = (0..40).map(|_| writer.write(&large)).collect();
        assert!(drafts[0].fits_schema && !drafts[39].fits_schema);
        assert!(drafts.iter().map(|it| json_weight(&it.arguments)).sum::<u64>() < ALL_LARGE + 2 * LARGE);
        succeed(writer, &tool("usual", json!({"owner": {}, "repo": {}, "title": {}, "body": {}})), "");
    });
    assert!(gaps(&events)[0].starts_with("Later calls got no optional arguments"));
    assert_eq!(gaps(&events)[1], format!("The schema of large has {NEEDS_MORE}"));
}

#[test]
fn an_optional_argument_that_is_too_large_to_give_is_a_gap() {
    for properties in [json!({"a": {"const": "a".repeat(200_000)}}), json!({"a".repeat(257): {}})] {
        let optional = with_schema("spare", json!({"properties": properties}));
        let events = with_writer(|writer| (0..20).for_each(|_| _ = succeed(writer, &optional, "")));
        assert!(gaps(&events).contains(&format!("The schema of spare has {NEEDS_MORE}")));
    }
}

#[test]
fn bulk_in_a_schema_is_a_gap_whether_it_is_written_out_or_referred_to() {
    for (count, property) in [(99_000, json!({})), (15_000, json!({"$ref": "#"}))] {
        let schema = json!({"examples": vec![0; count], "properties": {"a": property}, "required": ["a"]});
        let events = with_writer(|writer| {
            assert!(writer.write(&with_schema("bulk", schema)).arguments.get("a").is_some());
        });
        assert!(gaps(&events).contains(&"The schema of bulk has more than can be read".into()));
    }
}

fn on_file(name: &str, description: &str) -> Tool {
    let schema = json!({"properties": {"path": {"type": "string"}}, "required": ["path"]});
    Tool::new(&json!({"name": name, "description": description, "inputSchema": schema}))
}

/// The endings of the paths that a tool gets in its first calls, all of which fail.
fn tried(writer: &mut Writer, tool: &Tool, calls: usize) -> Vec<String> {
    let ending = |_| {
        let draft = writer.write(tool);
        writer.failed(tool, &draft, "bad path", false);
        let name = draft.arguments["path"].as_str().unwrap().rsplit('/').next().unwrap();
        name.rsplit_once('.')
            .filter(|(stem, _)| !["sums", "letter"].contains(stem))
            .map_or(name, |it| it.1)
            .into()
    };
    (0..calls).map(ending).collect()
}

#[test]
fn a_tool_gets_a_document_in_the_one_format_that_it_names() {
    with_writer(|writer| {
        assert_eq!(tried(writer, &on_file("excel_read", ""), 2), ["sums.xlsx", "md"]);
        assert_eq!(tried(writer, &on_file("get_text", "Read a Word document"), 2), ["md", "letter.docx"]);
        assert_eq!(tried(writer, &on_file("write_cells", "Write to a workbook"), 2), ["xlsx", "sums.xlsx"]);
        for tool in [on_file("count", "Count the words in a file"), on_file("delete_workbook", "")] {
            assert!(tried(writer, &tool, 6).iter().all(|it| it != "letter.docx" && it != "sums.xlsx"));
        }
    });
}

#[test]
fn a_tool_that_works_on_a_document_gets_text_too() {
    with_writer(|writer| {
        let convert = on_file("convert_docx", "");
        let paths: Vec<_> = (0..400).map(|_| succeed(writer, &convert, "")["path"].to_string()).collect();
        let count = |ending| paths.iter().filter(|path| path.contains(ending)).count();
        assert!(count(".docx") > 250 && count(".md") > 75, "{} texts", count(".md"));
    });
}

#[test]
fn a_document_that_suited_one_tool_is_the_second_choice_of_the_others() {
    with_writer(|writer| {
        succeed(writer, &on_file("read_docx", ""), "");
        assert_eq!(tried(writer, &on_file("add_heading", ""), 2), ["md", "letter.docx"]);
        assert_eq!(tried(writer, &on_file("delete_paragraph", ""), 2), ["md", "letter.docx"]);
        for _ in 0..5 {
            assert!(succeed(writer, &on_file("read", ""), "")["path"].as_str().unwrap().ends_with(".md"));
        }
    });
}

#[test]
fn a_command_that_is_a_list_is_split_into_words() {
    let list = json!({"type": "array", "items": {"type": "string"}});
    with_writer(|writer| {
        let arguments = succeed(writer, &tool("run", json!({"command": list, "commands": list})), "");
        assert_eq!(arguments["command"][0], "echo");
        assert!(arguments["commands"][0].as_str().unwrap().starts_with("echo "));
    });
}

#[test]
fn an_optional_argument_that_keeps_failing_is_left_out() {
    let properties = json!({"contents": {"type": "string"}, "filter": {"type": "string"}});
    let convert = with_schema("convert", json!({"properties": properties}));
    with_writer(|writer| {
        let mut works = || {
            let draft = writer.write(&convert);
            let error = match (draft.arguments.get("contents"), draft.arguments.get("filter")) {
                (Some(_), None) => return true,
                (_, Some(_)) => "no such filter",
                _ => "nothing to do",
            };
            writer.failed(&convert, &draft, error, false);
            false
        };
        assert_eq!((0..10).position(|_| works()), Some(4));
    });
}

#[test]
fn an_optional_argument_comes_back_when_leaving_it_out_does_not_help() {
    let read = with_schema("read", json!({"properties": {"label": {"type": "string"}}}));
    with_writer(|writer| {
        let has_label = |_: &u32| {
            let draft = writer.write(&read);
            let has_label = draft.arguments.get("label").is_some();
            writer.failed(&read, &draft, if has_label { "bad label" } else { "nothing to do" }, false);
            has_label
        };
        assert!((0..14).filter(has_label).count() >= 6);
    });
}

#[test]
fn only_a_spreadsheets_range_is_of_cells() {
    with_writer(|writer| {
        let mut range = |name| succeed(writer, &tool(name, json!({"range": {"type": "string"}})), "");
        assert_eq!(range("read_sheet")["range"], "A1:A1");
        assert_ne!(range("list_events")["range"], "A1:A1");
    });
}

#[test]
fn a_name_or_a_description_may_ask_for_a_cell_base64_or_an_id() {
    with_writer(|writer| {
        let about = |text: &str| json!({"type": "string", "description": text});
        let put = tool("put", json!({"at": about("Top-left cell."), "content_base64": about("")}));
        let written = succeed(writer, &put, "");
        assert_eq!(written["at"], "A1");
        assert!(data_encoding::BASE64.decode(written["content_base64"].as_str().unwrap().as_bytes()).is_ok());

        let fields =
            json!({"source": about("The cell source code"), "at": about("When to call the cell phone")});
        let written = succeed(writer, &tool("add", fields), "");
        assert!(written["source"] != "A1" && written["at"].as_str().unwrap().contains(':'), "{written}");

        let watch = tool("watch", json!({"url": about("Video URL or ID")}));
        let first = writer.write(&watch);
        writer.failed(&watch, &first, "Invalid url", false);
        assert!(!writer.write(&watch).arguments["url"].as_str().unwrap().contains('/'));
    });
}
