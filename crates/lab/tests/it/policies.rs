use drift_guard_lab::Scenario;

use crate::{row_under, rows, scenario};

#[test]
fn each_leftover_setting_shows_in_the_row() {
    let last_call = Scenario::built_in("last-call").unwrap();
    let woken = row_under(&last_call, &[("leftover", "wake")]);
    assert_eq!((woken.extra_model_calls, woken.delivered), (1, 1));
    let returned = row_under(&last_call, &[("leftover", "return")]);
    assert_eq!((returned.extra_model_calls, returned.returned), (0, 1));
}

#[test]
fn mail_is_found_at_every_site() {
    let ping = Scenario::built_in("status-ping").unwrap();
    for site in ["tool_result_appendix", "pending_user", "system_reminder"] {
        let row = row_under(&ping, &[("site", site), ("tag", "on")]);
        assert_eq!((row.delivered, row.steps_of_delay), (1, Some(0)), "{site}");
        assert!(row.bytes_injected > 60, "{site}");
    }
}

#[test]
fn ids_keys_and_times_to_live_are_accounted_for() {
    let stale = scenario(
        r#"step = [{}]
        message = [
            {step = 1, sender = "a", text = "once", id = 7, repeat = 3},
            {step = 1, sender = "a", text = "build {n}%", key = "build", repeat = 5},
            {step = 1, sender = "a", text = "brief", ttl = "4s"},
            {step = 1, sender = "a", text = "lasting", ttl = "6s"},
        ]"#,
    );
    let row = row_under(&stale, &[]);
    assert_eq!((row.delivered, row.duplicates, row.superseded, row.expired), (3, 2, 4, 1));
}

#[test]
fn equal_texts_are_counted_one_by_one_and_are_still_duplicates_by_content() {
    let twins = scenario(
        r#"step = [{repeat = 2}]
        message = [
            {step = 1, sender = "a", text = "ping", repeat = 3},
            {step = 2, sender = "a", text = "ping"},
        ]"#,
    );
    assert_eq!(rows(&twins).map(|row| row.delivered), [4; 7]);
    let row = row_under(&twins, &[("dedup", "content")]);
    assert_eq!((row.delivered, row.duplicates, row.steps_of_delay), (2, 2, Some(0)));
}

#[test]
fn a_blocked_sender_gets_in_when_there_is_room_or_times_out() {
    let burst = scenario(
        r#"step = [{repeat = 3}]
        message = [{step = 1, sender = "a", text = "{n}", repeat = 9}]"#,
    );
    let block = |timeout| {
        row_under(
            &burst,
            &[("overflow", "block"), ("max_messages", "2"), ("block_timeout", timeout)],
        )
    };
    let patient = block("1m");
    assert_eq!((patient.delivered, patient.held, patient.blocked), (6, 2, 1));
    assert_eq!(patient.steps_of_delay, Some(2));
    // Sent at 5 s: the third gives up at 9 s, and the next two get in at 10 s. The sixth and the
    // seventh give up at 14 s and 18 s, and the last two get in at 20 s.
    let hasty = block("4s");
    assert_eq!((hasty.delivered, hasty.refused), (6, 3));
}

#[test]
fn fates_are_known_past_the_policys_history() {
    let flood = Scenario::built_in("flood").unwrap();
    let row = row_under(&flood, &[("overflow", "drop-oldest"), ("history", "1")]);
    assert_eq!((row.evicted, row.lost_silently), (2001 - 256, 0));
}

#[test]
fn steer_delivers_a_whole_flood_that_fits_its_batch_budget() {
    let modest = scenario(
        r#"step = [{}]
        message = [{step = 1, sender = "bot", text = "line {n}", repeat = 1000}]"#,
    );
    let [_, _, steer, fair, ..] = rows(&modest);
    assert_eq!((steer.delivered, steer.lost_silently), (1000, 0));
    assert_eq!(fair.delivered, 256);
}

#[test]
fn one_oversized_result_is_cut_before_the_steer_is_added() {
    let large = scenario(
        r#"step = [{result_bytes = "300 KB"}]
        message = [{step = 1, sender = "a", text = "hi"}]"#,
    );
    assert_eq!(rows(&large).map(|row| row.delivered), [1; 7]);
}
