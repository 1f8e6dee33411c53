//! Finding the greatest of many values that keep changing: a knockout tournament.

/// Node `n` holds the winner of nodes `2n` and `2n + 1`. The second half are the players' places.
#[derive(Debug)]
pub(super) struct Ranking<T>(Box<[Option<T>]>);

impl<T: Copy + PartialEq> Ranking<T> {
    pub fn with_places(places: usize) -> Self {
        Self(vec![None; 2 * places.max(1)].into())
    }

    pub fn places(&self) -> usize {
        self.0.len() / 2
    }

    pub fn winner(&self) -> Option<T> {
        self.0[1]
    }

    /// Fills or empties a place, and plays its matches again as far as their results change.
    pub fn set(&mut self, place: usize, player: Option<T>, beats: impl Fn(T, T) -> bool) {
        let (mut node, mut winner) = (self.places() + place, player);
        while node > 0 && self.0[node] != winner {
            self.0[node] = winner;
            if let Some(rival) = self.0[node ^ 1]
                && winner.is_none_or(|winner| beats(rival, winner))
            {
                winner = Some(rival);
            }
            node /= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_winner_is_the_greatest_after_every_change() {
        let mut random = fastrand::Rng::with_seed(1);
        for places in 1..20 {
            let (mut ranking, mut model) = (Ranking::with_places(places), vec![None; places]);
            for _ in 0..300 {
                let place = random.usize(..places);
                model[place] = random.u8(..5).checked_sub(1).map(|weight| (weight, place));
                ranking.set(place, model[place], |a, b| a > b);
                assert_eq!(ranking.winner(), model.iter().flatten().copied().max());
            }
        }
    }
}
