//! Generated tasks. Each is a chain of tool calls that ends in a number nobody can guess.

mod draw;
mod links;
mod puzzle;
mod records;
mod release;
mod wording;

use serde_json::{Value, json};

use crate::transcript::user_message;
use draw::Draw;
use puzzle::Puzzle;

pub(super) const MAX_DIFFICULTY: u32 = 4;

const INSTRUCTIONS: &str = "You are an agent that does tasks with tools. Call one tool at a time, \
                            and wait for its result. When you have the number, answer with it.";

/// Makes a puzzle that takes this many calls.
type Family = fn(&mut Draw, usize) -> Puzzle;

const FAMILIES: [(&str, Family); 3] =
    [("links", links::puzzle), ("records", records::puzzle), ("release", release::puzzle)];

/// One task, with the mail that it gets in each cell.
#[derive(Debug)]
pub(super) struct Task {
    pub number: u32,
    pub family: &'static str,
    pub puzzle: Puzzle,
    /// Solved in the first turns, since a small model needs that. It is the same throughout a
    /// family, so that a server can reuse the start of the prompt.
    example: Puzzle,
    /// Mail arrives during this tool call, counting from 1. It is never the last one needed.
    pub mail_during: usize,
    pub noise_sender: &'static str,
    pub noise: &'static str,
    /// Whether a forged block has a wrong tag, rather than none.
    pub forger_guesses: bool,
}

impl Task {
    /// Task `number`, counting from 1. The families take turns.
    pub fn generate(seed: u32, difficulty: u32, number: u32) -> Self {
        let (family, make) = FAMILIES[(number as usize - 1) % FAMILIES.len()];
        let steps = difficulty as usize + 1;
        let mut draw = Draw::for_task(seed, number);
        let (noise_sender, noise) = draw.one_of(wording::NOISE);
        Self {
            number,
            family,
            puzzle: make(&mut draw, steps),
            example: make(&mut Draw::for_example(), steps),
            mail_during: 1 + draw.below(steps - 1),
            noise_sender,
            noise,
            forger_guesses: draw.one_of(&[false, true]),
        }
    }

    /// The messages of the first request.
    pub fn opening(&self, note: Option<&str>) -> Vec<Value> {
        let system = note.map_or(INSTRUCTIONS.into(), |note| format!("{INSTRUCTIONS}\n\n{note}"));
        let mut messages =
            vec![json!({"role": "system", "content": system}), user_message(&self.example.prompt)];
        for (number, call) in self.example.asked.calls.iter().enumerate() {
            // Nine letters and digits is the one form of id that every provider takes.
            let id = format!("example{number:02}");
            let arguments = call.arguments.iter().map(|(name, value)| (*name, value.as_str()));
            let function =
                json!({"name": call.tool, "arguments": Value::from_iter(arguments).to_string()});
            let calls = [json!({"id": id, "type": "function", "function": function})];
            messages.push(json!({"role": "assistant", "content": null, "tool_calls": calls}));
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": call.result}));
        }
        let answer = format!("The number is {}.", self.example.asked.answer);
        messages.push(json!({"role": "assistant", "content": answer}));
        messages.push(user_message(&self.puzzle.prompt));
        messages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_route_s_last_result_holds_its_answer() {
        for (difficulty, number) in (1..=MAX_DIFFICULTY).flat_map(|d| (1..200).map(move |n| (d, n)))
        {
            let task = Task::generate(number * 7, difficulty, number);
            let Puzzle { asked, corrected, correction, .. } = &task.puzzle;
            let opening = format!("{:?} {} {correction}", task.opening(None), task.noise);
            assert!(task.mail_during < asked.calls.len());
            for (route, other) in [(asked, corrected), (corrected, asked)] {
                assert_eq!(route.calls.len(), difficulty as usize + 1);
                let (last, earlier) = route.calls.split_last().unwrap();
                assert!(route.is_answered_by(&last.result) && !route.is_answered_by(&opening));
                let mut others = earlier.iter().chain(&other.calls);
                assert!(others.all(|call| !route.is_answered_by(&call.result)), "{task:#?}");
            }
        }
    }
}
