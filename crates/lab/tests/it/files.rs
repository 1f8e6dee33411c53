use drift_guard_lab::Scenario;

use crate::{rows, scenario};

const GOOD: &str = "[[step]]\ntools = 2\n\n[[message]]\nstep = 1\nsender = \"a\"\ntext = \"hi\"\n";

fn error(text: &str) -> String {
    Scenario::from_toml("test", text).unwrap_err().to_string()
}

#[test]
fn the_documented_scenario_runs() {
    let page = include_str!("../../../../docs/compare.md");
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let [_, _, _, fair, ..] = rows(&scenario(example));
    assert_eq!((fair.sent, fair.delivered, fair.superseded), (51, 2, 49));
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    let saved = format!("\u{feff}{}", GOOD.replace('\n', "\r\n"));
    assert_eq!(scenario(&saved), scenario(GOOD));
}

#[test]
fn mail_arrives_in_the_order_of_the_run_whatever_the_order_of_the_file() {
    let shuffled = scenario(
        r#"step = [{tools = 2}]
        message = [
            {step = 2, sender = "a", text = "4"},
            {step = 1, tool = 2, sender = "a", text = "3"},
            {step = 1, sender = "a", text = "2"},
            {step = 1, during = "Model", sender = "a", text = "1"},
        ]"#,
    );
    let order: String = shuffled.arrivals.iter().map(|sent| &sent.message.text()[..1]).collect();
    assert_eq!(order, "1234");
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    for (from, to, expected) in [
        ("tools = 2", "tools = ", "line 2: "),
        ("tools = 2", "tols = 2", "line 2: unknown field `tols`"),
        ("tools = 2", "tools = 0", "line 2: \"0\" is not a whole number from 1 up"),
        ("tools = 2", "result_bytes = \"big\"", "line 1: \"big\" is not a size"),
        ("step = 1", "step = 3", "line 4: there is no step 3: the model answers in step 2"),
        ("step = 1", "step = 1\ntool = 3", "line 4: there is no tool 3: step 1 calls 2"),
        ("step = 1", "step = 2\nduring = \"tool\"", "line 4: there is no tool 1: step 2 calls 0"),
        ("step = 1", "step = 1\nduring = \"lunch\"", "line 4: during is \"lunch\""),
        ("step = 1", "step = 1\ntool = 1\nduring = \"model\"", "line 4: tool is set, but"),
        ("step = 1", "step = 1\nkind = \"boss\"", "line 6: invalid kind"),
        ("\"hi\"", "\" \"", "line 4: invalid text: it is empty"),
        ("sender = \"a\"\n", "", "line 4: missing field `sender`"),
        ("[[step]]", "step_duration = 0\n[[step]]", "line 1: a step must last from 1ms"),
    ] {
        let error = error(&GOOD.replace(from, to));
        assert!(error.starts_with(expected), "{to}: {error}");
    }
    assert!(error("").contains("no [[message]]"));
}

#[test]
fn a_scenario_past_a_limit_is_refused() {
    let huge = i64::MAX;
    let long = format!("\"{}\"\nrepeat = 17000", "x".repeat(1000));
    for (from, to, expected) in [
        ("tools = 2", format!("repeat = {huge}"), "at most 10000 steps"),
        ("tools = 2", format!("tools = {huge}"), "at most 100000 tool calls"),
        ("tools = 2", format!("tools = 9\nresult_bytes = {huge}"), "results can total at most"),
        ("step = 1", format!("step = 1\nrepeat = {huge}"), "at most 100000 messages"),
        ("\"hi\"", long, "messages can total at most 16 MiB"),
        ("tools = 2", format!("tools = {}", "[".repeat(10_000)), "line 2: "),
        ("tools = 2", " ".repeat(Scenario::MAX_BYTES), "file can total at most 16 MiB"),
    ] {
        let error = error(&GOOD.replace(from, &to));
        assert!(error.contains(expected), "{error}");
    }
}
