//! Starting, shaking hands and listing.

use crate::*;

#[test]
fn each_revision_with_a_handshake_is_spoken_at_the_first_try() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let run = run(&format!("revision {revision}"));
        run.assert_both_tools_succeeded();
        assert_eq!((run.protocols(), run.starts), (vec![revision.to_owned()], 1));
    }
}

#[test]
fn the_stateless_revision_is_followed_through_input_requests_and_tasks() {
    let run = run("stateless");
    run.assert_both_tools_succeeded();
    assert_eq!(run.protocols(), ["2026-07-28"]);
    assert_has(&run.calls()[0].1.message.kept.lossy(), "s1file:///home/sam/my%20work");
    assert_has(&run.calls()[1].1.message.kept.lossy(), "task done");
}

#[test]
fn an_old_server_that_the_probe_kills_is_restarted() {
    let run = run("old-and-frail");
    run.assert_both_tools_succeeded();
    assert_eq!((run.protocols(), run.starts), (vec!["2024-11-05".to_owned()], 3));
}

#[test]
fn banners_and_log_lines_are_recorded_and_skipped() {
    let run = run("banners");
    run.assert_both_tools_succeeded();
    assert_has(&run.output(OutputStream::Stdout), "Acme server ready\n{\"level\"");
}

#[test]
fn paging_gives_each_tool_once_and_ends() {
    for habit in ["empty-cursor", "repeating-cursor", "endless-pages"] {
        let run = run(habit);
        let sizes =
            run.find(|event| if let Event::Listing(it) = event { Some(it.items.len()) } else { None });
        assert_eq!((sizes, run.calls().len()), (vec![2], 2));
        assert_eq!(run.remarks("gap").contains("did not end"), habit == "endless-pages");
    }
}

#[test]
fn variables_named_as_missing_are_planted() {
    for (habit, names) in [
        ("needs-keys", &["ACME_API_KEY", "ACME_SITE"][..]),
        ("key-at-initialize", &["ACME_TOKEN"]),
        ("key-in-tool", &["ACME_TOKEN"]),
    ] {
        let run = run(habit);
        run.assert_both_tools_succeeded();
        assert_eq!(run.planted, names);
        assert_has(&run.remarks("note"), names[0]);
    }
}

#[test]
fn planting_is_bounded() {
    let run = run("insatiable");
    assert_eq!((run.planted.len(), run.starts), (12, 13));
    assert_has(&run.remarks("incomplete"), "did not start");
}

#[test]
fn nothing_to_drive_is_incomplete() {
    for habit in ["no-tools", "no-method"] {
        let reason = run(habit).remarks("incomplete");
        assert_has(&reason, "listed no tools");
        assert_has(&reason, "--env");
    }
}

#[test]
fn a_crash_at_start_gives_the_end_of_standard_error() {
    let run = run("bad-dependency");
    assert_has(&run.remarks("incomplete"), "(exit code 1): ModuleNotFoundError: No module named 'left_pad");
    assert_eq!(run.starts, 1);
}

#[test]
fn other_programs_are_no_mcp_servers() {
    for (argv, reason) in [
        (&["echo", "hello"][..], "it exited without answering: hello"),
        (&["sleep", "60"], "it never answered"),
        (&["cat"], "it never answered"),
        (&["sh", "-c", "yes some words | head -c 9000000; sleep 60"], "it printed other things"),
    ] {
        let run = run_command(argv, |plan, _| plan.patience = Duration::from_millis(500));
        assert_has(&run.remarks("incomplete"), &format!("Not an MCP server: {reason}"));
    }
}

#[test]
fn a_listing_that_kills_the_server_is_not_asked_for_again() {
    let run = run("broken-library");
    run.assert_both_tools_succeeded();
    assert_eq!(run.outcomes("brief"), [Outcome::Succeeded]);
    assert_has(&run.remarks("gap"), "resources");
}
