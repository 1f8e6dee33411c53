use drift_guard_core::Policy;
use drift_guard_lab::{Scenario, Timeline};

use crate::{mail, traffic, with};

#[test]
fn a_scenarios_plot_says_what_its_rows_say() {
    let flood = Scenario::built_in("flood").unwrap();
    let svg = Timeline::of_scenario(&flood, &Policy::default()).unwrap().svg().unwrap();
    for words in
        ["13 read, 1,987 lost silently", "255 read, 1 evicted, 1,744 refused", "214,916 bytes"]
    {
        assert!(svg.contains(words), "{words}");
    }
    assert!(svg.len() < 50_000);
}

#[test]
fn the_busiest_run_is_drawn_and_names_stay_text() {
    let busy = [mail(0.0, "user"), mail(52.0, "<b>\u{1b}"), mail(900.0, "user")];
    let lines = busy.map(|line| with(line, "agent", "busy")).into_iter().chain([mail(0.0, "user")]);
    let svg = Timeline::of_traffic(&traffic(lines), &Policy::default()).unwrap().svg().unwrap();
    assert!(svg.contains("The busiest run of busy: 2 messages"), "{svg}");
    assert_eq!(svg.matches("1 read later").count(), 1);
    assert!(svg.contains(r"&lt;b&gt;\u{1b}"), "{svg}");
}
