//! Seeded choices, the same on every platform.

use std::collections::HashSet;
use std::ops::Range;

use fastrand::Rng;

const WORDS: &[&str] = &[
    "amber", "apple", "badger", "basil", "birch", "cedar", "coral", "cotton", "daisy", "eagle",
    "falcon", "fern", "garnet", "ginger", "harbor", "hazel", "iris", "ivory", "jade", "lemon",
    "lotus", "mango", "maple", "meadow", "olive", "otter", "pebble", "pepper", "quartz", "raven",
    "river", "robin", "salmon", "silver", "spruce", "tiger", "tulip", "violet", "walnut", "willow",
];

/// Never gives a word or a number twice. The worked example has words and numbers of its own.
pub(super) struct Draw {
    rng: Rng,
    words: Vec<&'static str>,
    numbers: Range<u32>,
    given: HashSet<u32>,
}

impl Draw {
    const EXAMPLE_WORDS: usize = 12;

    pub fn for_task(seed: u32, number: u32) -> Self {
        let seed = u64::from(seed) << 32 | u64::from(number);
        Self::new(seed, &WORDS[Self::EXAMPLE_WORDS..], 3000..10_000)
    }

    pub fn for_example() -> Self {
        Self::new(0, &WORDS[..Self::EXAMPLE_WORDS], 1000..2000)
    }

    fn new(seed: u64, words: &[&'static str], numbers: Range<u32>) -> Self {
        Self { rng: Rng::with_seed(seed), words: words.into(), numbers, given: HashSet::new() }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.u32(..limit as u32) as usize
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn word(&mut self) -> &'static str {
        let index = self.below(self.words.len());
        self.words.swap_remove(index)
    }

    pub fn number(&mut self) -> String {
        loop {
            let number = self.rng.u32(self.numbers.clone());
            if self.given.insert(number) {
                return number.to_string();
            }
        }
    }
}
