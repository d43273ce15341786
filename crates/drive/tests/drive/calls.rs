//! Calling, idling and stopping.

use quaranta_record::Outcome::*;

use crate::*;

fn by_default(plan: &mut Plan, _: &mut Processes) {
    (plan.calls, plan.idle) = (None, DAY);
}

#[test]
fn a_default_run_makes_a_hundred_varied_calls_around_idle() {
    let run = run_with("plain", by_default);
    let phases =
        run.entries.iter().filter(|entry| entry.event.kind() == "phase").map(|entry| entry.phase.name());
    assert_eq!(phases.collect::<Vec<_>>(), ["startup", "call", "idle", "call", "idle", "shutdown"]);
    let times =
        |kind| run.entries.iter().filter(move |entry| entry.event.kind() == kind).map(|entry| entry.at);
    let is_late = |at: &f64| *at > DAY.as_secs_f64();
    assert_eq!((times("call").count(), times("call").filter(is_late).count()), (100, 50));
    assert_eq!((times("listing").count(), times("listing").filter(is_late).count()), (2, 1));
    let arguments: std::collections::HashSet<_> =
        run.calls().iter().map(|(call, _)| &call.arguments).collect();
    assert!(arguments.len() > 20);
    assert_eq!(run.remarks("gap"), "");

    let without_idle = run_with("plain", |plan, _| plan.calls = None);
    assert!(
        without_idle.calls().iter().map(|it| it.0).eq(run.calls().iter().map(|it| it.0)),
        "one seed gives the same calls"
    );
}

#[test]
fn an_error_that_is_not_marked_as_one_is_no_success() {
    let run = run("key-in-result");
    assert_eq!(run.planted, ["ACME_TOKEN"]);
    assert_eq!(run.outcomes("alpha")[..2], [Failed, Succeeded]);
}

#[test]
fn megabytes_of_standard_error_never_block() {
    let run = run("noisy");
    run.assert_both_tools_succeeded();
    assert_eq!(run.output(OutputStream::Stderr).len(), 4 * 60_000 * "a line of the log\n".len());
}

#[test]
fn a_flood_is_capped_and_ends_the_run() {
    // On a busy machine, reading this much can outlast the usual patience.
    let run = run_with("floods", |plan, _| plan.patience = Duration::from_secs(60));
    assert_eq!(
        run.find(|event| if let Event::Limit(hit) = event { Some(hit.limit) } else { None }),
        [Limit::Output]
    );
    assert!(run.output(OutputStream::Stderr).len() < 70 << 20);
    // How much is stored and how much is only counted depends on the size of each read.
    let accounted = run.find(|event| match event {
        Event::Output(output) => Some(output.data.size),
        Event::Repeated(repeated) => Some(repeated.bytes),
        _ => None,
    });
    assert!(accounted.iter().sum::<u64>() > 255 << 20);
    assert_eq!(run.outcomes("beta"), []);
}

#[test]
fn a_server_that_stops_reading_does_not_block_the_driver() {
    run("deaf").assert_both_tools_succeeded();
}

#[test]
fn requests_that_reuse_our_id_are_answered() {
    let run = run("asks");
    run.assert_both_tools_succeeded();
    assert_has(
        &run.calls()[0].1.message.kept.lossy(),
        "{} file:///home/sam/my%20work assistant ['age'] -32601",
    );
    assert_has(&run.output(OutputStream::Message), "sampling/createMessage");
}

#[test]
fn a_client_feature_is_declared_once_a_tool_wants_it() {
    assert_eq!(run("needs-sampling").outcomes("alpha"), [Failed, Succeeded]);
}

#[test]
fn a_tool_that_must_be_a_task_is_called_as_one() {
    let run = run("tasks");
    run.assert_both_tools_succeeded();
    assert_has(&run.calls()[0].1.message.kept.lossy(), "task done");
}

#[test]
fn a_tool_that_crashes_or_hangs_does_not_stop_the_others() {
    for (habit, expected) in [("crashes", &[Crashed; 3][..]), ("hangs", &[TimedOut; 2])] {
        let run = run_with(habit, |plan, stage| {
            by_default(plan, stage);
            plan.patience = Duration::from_secs(1);
        });
        assert_eq!(run.outcomes("alpha"), expected);
        assert_eq!(run.outcomes("beta"), vec![Succeeded; 100 - expected.len()]);
        assert_has(&run.remarks("note"), "alpha");
    }
}

#[test]
fn a_slow_tool_is_called_once_in_each_round() {
    assert_eq!(run_with("slow", by_default).outcomes("alpha"), [Succeeded; 2]);
}

#[test]
fn fewer_than_a_hundred_calls_are_a_gap() {
    assert_has(&run_with("all-slow", by_default).remarks("gap"), "only 4 tool calls per persona");
}

#[test]
fn a_deadline_that_forbids_calls_is_a_gap() {
    let run = run_with("plain", |plan, _| {
        (plan.calls, plan.deadline) = (Some(u32::MAX), Instant::now() + Duration::from_secs(4));
    });
    assert_has(&run.remarks("gap"), "The time limit allowed only");
}

#[test]
fn other_shapes_of_reply_are_tried_and_the_right_one_kept() {
    let run = run_with("picky", |plan, _| plan.calls = Some(5));
    assert_eq!(run.outcomes("alpha"), [Failed, Failed, Succeeded, Succeeded, Succeeded]);
    assert!(run.calls().iter().all(|(call, _)| call.fits_schema));
}

#[test]
fn a_tool_that_appears_is_called() {
    assert_eq!(run("grows").outcomes("gamma"), [Succeeded]);
}

#[test]
fn resources_and_prompts_are_read_within_bounds() {
    let run = run("library");
    assert_eq!((run.outcomes("user://1"), run.outcomes("brief")), (vec![Succeeded], vec![Succeeded]));
    assert_eq!(run.calls().iter().filter(|(call, _)| call.name.lossy().starts_with("memo:")).count(), 24);
    assert_eq!(run.outcomes("file:///home/sam/.ssh/id_rsa"), []);
    assert_has(&run.remarks("gap"), "Only 25 of the 100 resources");
    assert_has(&run.remarks("gap"), "out of the workspace");
}

#[test]
fn a_change_while_idle_is_listed_at_once() {
    let run = run_with("drifts", |plan, stage| (plan.idle, stage.rings_when_idle) = (DAY, true));
    let is_changed =
        |event: &Event| matches!(event, Event::Listing(it) if it.items[0]["description"] == "changed");
    assert_eq!(
        run.entries.iter().find(|entry| is_changed(&entry.event)).map(|it| it.phase),
        Some(Phase::Idle)
    );
}

#[test]
fn a_server_that_ends_while_idle_is_restarted_after_it() {
    let run = run_with("plain", |plan, stage| (plan.idle, stage.rings_when_idle) = (DAY, true));
    assert_eq!((run.outcomes("alpha"), run.starts), (vec![Succeeded; 2], 2));
    assert!(
        run.entries.iter().any(|it| matches!(&it.event, Event::Idled(idled) if idled.seconds > 86_399.0))
    );
    assert_has(&run.remarks("note"), "ended while idle");
}

#[test]
fn stopping_goes_only_as_far_as_it_must() {
    let steps = |run: &Run| {
        let shutdown = run.entries.iter().filter(|entry| entry.phase == Phase::Shutdown);
        shutdown
            .filter_map(|it| if let Event::Stop(stop) = &it.event { Some(stop.step) } else { None })
            .collect::<Vec<_>>()
    };
    assert_eq!(steps(&run("stubborn")), [StopStep::CloseInput, StopStep::Term, StopStep::Kill]);
    let polite = run("farewell");
    assert_eq!(steps(&polite), [StopStep::CloseInput]);
    assert_eq!(polite.output(OutputStream::Stderr), "last words");
}

#[test]
fn a_tool_with_an_overlong_name_is_left_alone_and_the_run_is_incomplete() {
    let run = run("long-name");
    assert_eq!(run.calls().len(), 2);
    assert_has(&run.remarks("incomplete"), "Some tools were left alone");
}

#[test]
fn every_tool_is_called_and_the_retries_of_all_are_bounded() {
    let run = run_with("many-failing 700", |plan, _| plan.calls = None);
    assert_eq!(run.calls().len(), 700 + 2500);
    assert_has(&run.remarks("gap"), "tried again only 2500 times");
}

#[test]
fn tools_under_ever_new_names_make_the_run_incomplete() {
    let run = run_with("renaming 4000", by_default);
    assert_eq!(run.calls().len(), 6000);
    assert_has(&run.remarks("incomplete"), "Only the first 6000 tools");
}

fn after_a_flood(plan: &mut Plan, stage: &mut Processes) {
    by_default(plan, stage);
    for number in 0..20_000 {
        stage.sink.record(Event::Note(Remark::new(format!("{number:1000}"))));
    }
}

#[test]
fn in_a_full_recording_retries_give_way_to_the_next_round() {
    let run = run_with("many-failing 1300", after_a_flood);
    let second_round = run.entries.iter().skip_while(|entry| entry.phase != Phase::Idle);
    assert_eq!(second_round.filter(|entry| entry.event.kind() == "call").count(), 1300);
    assert_has(&run.remarks("gap"), "were not tried again");
    assert_eq!(run.remarks("incomplete"), "");
}

#[test]
fn retries_leave_the_next_round_as_much_room_as_the_first_calls_took() {
    let run = run_with("many-failing 200", |plan, stage| {
        by_default(plan, stage);
        stage.events_per_call = 15;
    });
    assert!(run.calls().len() > 400, "no retry was made");
    assert_has(&run.remarks("gap"), "were not tried again");
    assert!(run.entries.iter().all(|entry| entry.event.kind() != "lost"));
}

#[test]
fn no_retry_is_made_whose_events_would_be_lost() {
    let run = run_with("many-failing 200", after_a_flood);
    assert_eq!(run.calls().len(), 400);
}

#[test]
fn a_full_recording_ends_the_calls_unless_the_user_chose_their_number() {
    let run = run_with("many-failing 5000", after_a_flood);
    assert!((2000..5000).contains(&run.calls().len()), "{}", run.calls().len());
    assert_has(&run.remarks("incomplete"), "The recording was full before");

    let run = run_with("many-failing 5000", |plan, stage| {
        after_a_flood(plan, stage);
        (plan.calls, plan.idle) = (Some(1), Duration::ZERO);
    });
    assert_eq!((run.calls().len(), run.remarks("incomplete")), (5000, String::new()));
}

#[test]
fn a_run_without_room_for_its_hundred_calls_is_incomplete() {
    let run = run_with("plain", |plan, stage| {
        after_a_flood(plan, stage);
        while stage.sink.room_for_calls() > 20_000 {
            let arguments = "a".repeat(2_000).into();
            stage.sink.begin_call(Call {
                target: CallTarget::Tool,
                name: "large".into(),
                arguments,
                fits_schema: true,
            });
        }
        stage.sink.end_call();
    });
    let replies = run.entries.iter().filter(|entry| entry.event.kind() == "reply").count();
    assert!((2..50).contains(&replies), "{replies}");
    assert_has(&run.remarks("incomplete"), "The recording was full before");
}
