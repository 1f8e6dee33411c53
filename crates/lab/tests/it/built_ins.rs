use drift_guard_core::Policy;
use drift_guard_lab::{Mode, Row, Scenario, run, score, table};

fn rows(name: &str) -> [Row; 7] {
    crate::rows(&Scenario::built_in(name).unwrap())
}

fn column<T>(rows: &[Row; 7], figure: impl Fn(&Row) -> T) -> [T; 7] {
    rows.each_ref().map(figure)
}

#[test]
fn a_ping_costs_interrupt_and_queue_a_call_and_steer_ties_with_us() {
    let rows = rows("status-ping");
    assert_eq!(column(&rows, |row| row.extra_model_calls), [1, 1, 0, 0, 0, 0, 0]);
    assert_eq!(column(&rows, |row| row.delivered), [1; 7]);
    assert_eq!(column(&rows, |row| row.steps_of_delay.unwrap()), [0, 2, 0, 0, 0, 0, 0]);
    let block =
        "\n[drift-guard site=tool_result_appendix]\n- from pm: status check - are you done? {m1}";
    assert_eq!(rows[3].bytes_injected, block.len());
}

#[test]
fn an_interrupt_in_a_tool_costs_the_rest_of_the_batch_and_no_call() {
    let rows = rows("correction");
    assert_eq!(column(&rows, |row| row.tool_calls_thrown_away), [2, 0, 0, 0, 0, 0, 0]);
    assert_eq!(column(&rows, |row| row.extra_model_calls), [0, 1, 0, 0, 0, 0, 0]);
    assert_eq!(column(&rows, |row| row.steps_of_delay.unwrap()), [0, 3, 0, 0, 0, 0, 0]);
}

#[test]
fn in_a_flood_steer_loses_mail_and_only_fair_hears_the_quiet_sender_at_once() {
    let rows = rows("flood");
    assert_eq!(
        column(&rows, |row| row.lost_silently > 1900),
        [false, false, true, false, false, false, false]
    );
    let reviewer = column(&rows, |row| row.senders[1].steps_of_delay);
    assert_eq!(reviewer, [Some(0), Some(4), None, Some(0), None, None, Some(3)]);
    assert_eq!(rows[4].refused, 2001 - 256);
    assert_eq!(rows[5].evicted, 2001 - 256);
    for ours in &rows[3..] {
        assert_eq!((ours.lost_silently, ours.extra_model_calls), (0, 0));
        assert!(ours.bytes_injected <= 4 * 8192);
    }
}

#[test]
fn truncating_a_batch_takes_a_steer_with_it() {
    let rows = rows("oversized-batch");
    assert_eq!(column(&rows, |row| row.lost_silently), [0, 0, 1, 0, 0, 0, 0]);
}

#[test]
fn the_later_steer_loses_nothing_and_bounds_nothing() {
    let later = |name| {
        let scenario = Scenario::built_in(name).unwrap();
        score(&scenario, &run(&scenario, Mode::LaterSteer, &Policy::default()).unwrap()).unwrap()
    };
    let [oversized, flood, last_call] = ["oversized-batch", "flood", "last-call"].map(later);
    assert_eq!((oversized.delivered, oversized.extra_model_calls), (1, 0));
    assert_eq!((flood.delivered, flood.steps_of_delay), (2001, Some(0)));
    assert!(flood.bytes_injected > 200_000);
    assert_eq!((last_call.delivered, last_call.extra_model_calls), (1, 1));
}

#[test]
fn mail_during_the_last_call_is_a_turn_for_hermes_and_held_by_us() {
    let rows = rows("last-call");
    assert_eq!(column(&rows, |row| row.extra_model_calls), [1, 1, 1, 0, 0, 0, 0]);
    assert_eq!(column(&rows, |row| row.delivered), [1, 1, 1, 0, 0, 0, 0]);
    assert_eq!(column(&rows, |row| row.held), [0, 0, 0, 1, 1, 1, 1]);
}

#[test]
fn the_table_fits_100_columns_and_cuts_no_title() {
    let scenarios = Scenario::built_ins();
    let rows: Vec<Row> = scenarios.iter().flat_map(crate::rows).collect();
    let table = table(&scenarios, &rows);
    assert!(table.lines().all(|line| line.len() <= 100), "{table}");
    assert!(scenarios.iter().all(|scenario| table.contains(&scenario.about)), "{table}");
}
