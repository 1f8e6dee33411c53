//! The reference model: slow, obvious, and sharing no code with the rules.

use std::time::Duration;

use crate::{
    Counters, Dedup, Eviction, Fate, Kind, Leftover, Message, Overflow, Policy, Sent, Seq,
    Settlement, Site,
};

#[derive(Clone, Debug)]
pub struct Mail {
    pub seq: Seq,
    pub message: Message,
    expires: Option<Duration>,
    /// The number of the first of the messages that it has replaced in turn.
    place: Seq,
    edits: usize,
    /// Whether it came back with no word from its taker.
    lapsed: bool,
    /// Whether `dedup = content` finds it.
    is_indexed: bool,
}

impl Mail {
    fn new(seq: Seq, message: Message) -> Self {
        Self { seq, message, expires: None, place: seq, edits: 0, lapsed: false, is_indexed: true }
    }
}

type Lane = (String, bool, bool);

#[derive(Clone, Debug)]
pub struct Loan {
    number: usize,
    /// In the order chosen.
    pub mail: Vec<Mail>,
    pub blocks: Vec<String>,
    until: Duration,
    holder: Option<&'static str>,
    told: u64,
    wake: bool,
}

pub enum Ending {
    Held(usize),
    Returned(Vec<Message>),
    Wake(Loan),
}

#[derive(Debug, Default)]
pub struct Model {
    pub policy: Policy,
    pub tag: Option<String>,
    pub now: Duration,
    pub counters: Counters,
    pub closed: bool,
    /// In arrival order.
    pub pending: Vec<Mail>,
    pub flight: Option<Loan>,
    /// Senders, whether they are the user, and urgencies, in the order of their turns.
    turns: Vec<Lane>,
    /// How many batches in a row have passed ordinary mail over: the others', then the user's.
    passed_over: [usize; 2],
    finished: Vec<(Mail, Fate)>,
    loans: usize,
    told: u64,
    wakes_in_a_row: usize,
}

fn is_users(message: &Message) -> bool {
    message.kind() == Kind::User
}

fn who(message: &Message) -> (&str, bool) {
    (message.sender(), is_users(message))
}

fn class(mail: &Mail) -> (bool, bool) {
    (is_users(&mail.message), mail.message.is_urgent())
}

fn lane(mail: &Mail) -> Lane {
    (mail.message.sender().to_owned(), class(mail).0, class(mail).1)
}

fn bytes<'a>(mail: impl IntoIterator<Item = &'a Mail>) -> usize {
    mail.into_iter().map(|mail| mail.message.size()).sum()
}

impl Model {
    pub fn new(policy: Policy, tag: Option<String>) -> Self {
        Self { policy, tag, ..Self::default() }
    }

    pub fn in_flight(&self) -> &[Mail] {
        self.flight.as_ref().map_or(&[], |loan| &loan.mail)
    }

    fn remembered(&self) -> &[(Mail, Fate)] {
        &self.finished[self.finished.len().saturating_sub(self.policy.history)..]
    }

    pub fn fate(&self, seq: Seq) -> Option<Fate> {
        let pending = self.pending.iter().map(|mail| (mail.seq, Fate::Pending));
        let in_flight = self.in_flight().iter().map(|mail| (mail.seq, Fate::InFlight));
        let finished = self.remembered().iter().map(|(mail, fate)| (mail.seq, *fate));
        pending
            .chain(in_flight)
            .chain(finished)
            .find(|(known, _)| *known == seq)
            .map(|(_, fate)| fate)
    }

    fn finish(&mut self, mail: Mail, fate: Fate) {
        *match fate {
            Fate::Delivered => &mut self.counters.delivered,
            Fate::Superseded => &mut self.counters.superseded,
            Fate::Expired => &mut self.counters.expired,
            Fate::Returned => &mut self.counters.returned,
            Fate::Cancelled => &mut self.counters.cancelled,
            _ => &mut self.counters.evicted,
        } += 1;
        self.finished.push((mail, fate));
    }

    fn remove(&mut self, seq: Seq) -> Mail {
        let mail =
            self.pending.remove(self.pending.iter().position(|mail| mail.seq == seq).unwrap());
        self.turns.retain(|turn| self.pending.iter().any(|mail| lane(mail) == *turn));
        mail
    }

    fn discard(&mut self, seq: Seq, fate: Fate) {
        let mail = self.remove(seq);
        self.finish(mail, fate);
    }

    pub fn catch_up(&mut self) {
        if self.flight.as_ref().is_some_and(|loan| loan.until <= self.now) {
            self.recall(true);
        }
        self.expire();
    }

    fn expire(&mut self) {
        let mut due: Vec<_> =
            self.pending.iter().filter_map(|mail| Some((mail.expires?, mail.seq))).collect();
        due.sort();
        for (at, seq) in due {
            if at <= self.now {
                self.discard(seq, Fate::Expired);
            }
        }
    }

    fn same_key(&self, message: &Message) -> Option<Seq> {
        let keyed = |mail: &&Mail| {
            (who(&mail.message), mail.message.key()) == (who(message), message.key())
        };
        self.pending.iter().find(keyed).filter(|_| message.key().is_some()).map(|mail| mail.seq)
    }

    fn same_content(&self, message: &Message) -> Option<Seq> {
        let same = |mail: &&Mail| {
            mail.is_indexed
                && (who(&mail.message), mail.message.text()) == (who(message), message.text())
                && mail.message.key() == message.key()
        };
        self.pending
            .iter()
            .find(same)
            .filter(|_| self.policy.dedup == Dedup::Content)
            .map(|mail| mail.seq)
    }

    fn same_id(&self, message: &Message) -> Option<Seq> {
        let kept = self.remembered().iter().filter(|(_, fate)| {
            matches!(fate, Fate::Delivered | Fate::Superseded | Fate::Cancelled)
        });
        let mut known =
            self.pending.iter().chain(self.in_flight()).chain(kept.map(|(mail, _)| mail));
        let id = message.id().filter(|_| self.policy.dedup != Dedup::Off)?;
        known.find(|mail| mail.message.id() == Some(id)).map(|mail| mail.seq)
    }

    fn recall(&mut self, lapsed: bool) {
        let is_replaced = |mail: &Mail| {
            self.same_key(&mail.message)
                .or(self.same_content(&mail.message).filter(|_| mail.is_indexed))
                .is_some()
        };
        let (mut replaced, kept): (Vec<_>, Vec<_>) =
            self.in_flight().iter().cloned().partition(is_replaced);
        self.flight = None;
        replaced.sort_by_key(|mail| mail.seq);
        replaced.into_iter().for_each(|mail| self.finish(mail, Fate::Superseded));
        for mut mail in kept.into_iter().rev() {
            mail.lapsed |= lapsed;
            self.turns.retain(|turn| *turn != lane(&mail));
            self.turns.insert(0, lane(&mail));
            self.pending.push(mail);
        }
        self.pending.sort_by_key(|mail| mail.seq);
    }

    /// Whether these messages are too many, and whether too large.
    fn exceeds<'a>(&self, all: impl Iterator<Item = &'a Message> + Clone) -> (bool, bool) {
        (
            all.clone().count() > self.policy.max_messages,
            all.map(Message::size).sum::<usize>() > self.policy.max_bytes,
        )
    }

    fn held<'a>(&'a self, pending: &'a [Mail]) -> impl Iterator<Item = &'a Message> + Clone {
        pending.iter().chain(self.in_flight()).map(|mail| &mail.message)
    }

    fn goes_first(&self, message: &Message) -> bool {
        is_users(message) && self.policy.overflow == Overflow::Fair
    }

    /// The same of `message`, and of the mail that can keep it out.
    fn over_for(&self, pending: &[Mail], message: &Message) -> (bool, bool) {
        let counts = |other: &&Message| is_users(other) || !self.goes_first(message);
        self.exceeds(self.held(pending).filter(counts).chain([message]))
    }

    fn is_too_large(&self, mail: &Mail) -> bool {
        let worst = self.block(
            self.site(Kind::Peer, false),
            &[mail],
            self.policy.max_messages.max(2),
            999_999_999,
        );
        worst.len() + 1 > self.policy.boundary_bytes || mail.message.size() > self.policy.max_bytes
    }

    /// Whether `message` would fit if no peer had sent anything.
    pub fn has_room_for_user(&self, message: &Message) -> bool {
        let users = self.held(&self.pending).filter(|it| is_users(it));
        !self.closed
            && !self.is_too_large(&Mail::new(Seq(0), message.clone()))
            && self.exceeds(users.chain([message])) == (false, false)
    }

    pub fn evictions_of_the_user(&self) -> usize {
        self.finished
            .iter()
            .filter(|(mail, fate)| is_users(&mail.message) && matches!(fate, Fate::Evicted(_)))
            .count()
    }

    /// `None` is a refusal.
    pub fn send(&mut self, message: Message) -> Option<Sent> {
        let answer = self.admit(message);
        match answer {
            Some(Sent::Queued(_)) => self.counters.queued += 1,
            Some(Sent::Duplicate(_)) => self.counters.duplicates += 1,
            None => self.counters.refused += 1,
        }
        answer
    }

    fn admit(&mut self, message: Message) -> Option<Sent> {
        if self.closed {
            return None;
        }
        if self.exceeds(self.held(&self.pending).chain([&message])) == (false, false) {
            self.expire()
        } else {
            self.catch_up()
        }
        if let Some(seq) = self.same_id(&message) {
            return Some(Sent::Duplicate(seq));
        }
        let (seq, superseded) = (Seq(self.counters.queued + 1), self.same_key(&message));
        let old = self.pending.iter().find(|old| Some(old.seq) == superseded);
        let place = old
            .filter(|old| old.message.is_urgent() == message.is_urgent())
            .map_or(seq, |old| old.place);
        let expires = message.ttl().map(|ttl| self.now + ttl);
        let mail = Mail { expires, place, ..Mail::new(seq, message) };
        if self.is_too_large(&mail) {
            return None;
        }
        if let Some(seq) = self.same_content(&mail.message) {
            return Some(Sent::Duplicate(seq));
        }
        let (victims, goes_first) =
            (self.victims(&mail.message, superseded)?, self.goes_first(&mail.message));
        if !self.turns.contains(&lane(&mail)) {
            self.turns.push(lane(&mail));
        }
        self.pending.push(mail);
        superseded.into_iter().for_each(|seq| self.discard(seq, Fate::Superseded));
        victims.into_iter().for_each(|seq| self.discard(seq, Fate::Evicted(Eviction::Overflow)));
        if goes_first {
            self.evict_peers();
        }
        Some(Sent::Queued(seq))
    }

    /// The pending mail of the heaviest among the user's senders or the others, in the order in
    /// which it is evicted.
    fn heaviest(&self, users: bool, by_size: bool) -> Vec<Mail> {
        let group = self.pending.iter().filter(|mail| is_users(&mail.message) == users);
        let of = |sender: &str| {
            Vec::from_iter(group.clone().filter(|mail| mail.message.sender() == sender))
        };
        let weight = |sender: &str| if by_size { bytes(of(sender)) } else { of(sender).len() };
        let heaviest =
            group.clone().map(|mail| mail.message.sender()).max_by_key(|it| (weight(it), *it));
        let mut theirs: Vec<Mail> = heaviest.into_iter().flat_map(of).cloned().collect();
        theirs.sort_by_key(|mail| (mail.message.is_urgent(), std::cmp::Reverse(mail.place)));
        theirs
    }

    fn evict_peers(&mut self) {
        loop {
            let (too_many, too_large) = self.exceeds(self.held(&self.pending));
            match self.heaviest(false, too_large).first() {
                Some(victim) if too_many || too_large => {
                    self.discard(victim.seq, Fate::Evicted(Eviction::Overflow))
                }
                _ => return,
            }
        }
    }

    fn victims(&self, message: &Message, superseded: Option<Seq>) -> Option<Vec<Seq>> {
        let mut rest: Vec<Mail> =
            self.pending.iter().filter(|mail| Some(mail.seq) != superseded).cloned().collect();
        let (too_many, too_large) = self.over_for(&rest, message);
        let weigh = |message: &Message| if too_large { message.size() } else { 1 };
        let mut candidates = match self.policy.overflow {
            _ if !too_many && !too_large => return Some(Vec::new()),
            Overflow::DropOldest => rest.clone(),
            Overflow::Fair => {
                let theirs = self.heaviest(is_users(message), too_large);
                let heaviest = theirs.first()?.message.sender();
                let total = |sender| -> usize {
                    let pending =
                        rest.iter().filter(|mail| is_users(&mail.message) == is_users(message));
                    let all = pending.chain(self.in_flight()).map(|mail| &mail.message);
                    all.filter(|it| it.sender() == sender).map(weigh).sum()
                };
                if total(heaviest) <= total(message.sender()) + weigh(message) {
                    return None;
                }
                theirs
            }
            _ => return None,
        };
        candidates.sort_by_key(|mail| mail.message.is_urgent());
        let mut victims = Vec::new();
        while self.over_for(&rest, message) != (false, false) {
            let victim = candidates.get(victims.len())?.seq;
            rest.retain(|mail| mail.seq != victim);
            victims.push(victim);
        }
        Some(victims)
    }

    fn site(&self, kind: Kind, wake: bool) -> Site {
        match self.policy.site {
            Site::Auto | Site::ToolResultAppendix if wake => Site::PendingUser,
            Site::Auto if kind == Kind::User => Site::PendingUser,
            Site::Auto => Site::ToolResultAppendix,
            site => site,
        }
    }

    fn block(&self, site: Site, mail: &[&Mail], waiting: usize, evicted: u64) -> String {
        let tag = self.tag.as_ref().map(|tag| format!(" tag={tag}")).unwrap_or_default();
        let mut lines = vec![format!("[drift-guard site={site}{tag}]")];
        for Mail { message, .. } in mail {
            let kind = if message.kind() == Kind::Peer {
                String::new()
            } else {
                format!(" ({})", message.kind())
            };
            lines.push(format!(
                "- from {}{kind}: {}",
                message.sender(),
                message.text().replace('\n', "\n    ")
            ));
        }
        match evicted {
            0 => {}
            1 => lines.push("[1 message evicted unread]".into()),
            n => lines.push(format!("[{n} messages evicted unread]")),
        }
        match waiting {
            0 => {}
            1 => lines.push("[1 more message waiting]".into()),
            n => lines.push(format!("[{n} more messages waiting]")),
        }
        let text = lines.join("\n");
        if site == Site::SystemReminder {
            format!("<system-reminder>\n{text}\n</system-reminder>")
        } else {
            text
        }
    }

    fn blocks(&self, mail: &[Mail], waiting: usize, wake: bool) -> Vec<String> {
        let mut notices = Some((waiting, self.counters.evicted - self.told));
        let mut blocks = Vec::new();
        for &site in Site::ALL {
            let mut here: Vec<_> =
                mail.iter().filter(|mail| self.site(mail.message.kind(), wake) == site).collect();
            here.sort_by_key(|mail| mail.seq);
            if !here.is_empty() || (mail.is_empty() && site == self.site(Kind::Peer, wake)) {
                let (waiting, evicted) = notices.take().unwrap_or_default();
                blocks.push(self.block(site, &here, waiting, evicted));
            }
        }
        blocks
    }

    pub fn take(
        &mut self,
        budget: Option<usize>,
        holder: Option<&'static str>,
        wake: bool,
    ) -> Option<Loan> {
        if holder.is_some() && self.flight.as_ref().is_some_and(|loan| loan.holder == holder) {
            self.recall(true);
        }
        self.catch_up();
        if self.flight.is_some() {
            return None;
        }
        let limit = budget.unwrap_or(usize::MAX).min(self.policy.boundary_bytes);
        let fits =
            |blocks: &[String]| blocks.iter().map(|block| block.len() + 1).sum::<usize>() <= limit;
        let mut chosen: Vec<Mail> = Vec::new();
        while let Some(next) = self.next_up(&chosen) {
            let with_next = [&chosen[..], std::slice::from_ref(&next)].concat();
            if fits(&self.blocks(&with_next, self.pending.len() - 1, wake)) {
                if self.policy.overflow == Overflow::Fair {
                    self.turns.retain(|turn| *turn != lane(&next));
                    self.turns.push(lane(&next));
                }
                chosen.push(self.remove(next.seq));
            } else if chosen.is_empty() && fits(&[self.notice_of_one_more_eviction(wake)]) {
                self.discard(next.seq, Fate::Evicted(Eviction::TooLarge));
            } else {
                break;
            }
        }
        let blocks = self.blocks(&chosen, self.pending.len(), wake);
        if chosen.is_empty() && (wake || self.told == self.counters.evicted || !fits(&blocks)) {
            return None;
        }
        self.loans += 1;
        let (until, told) = (self.now + self.policy.lease, self.counters.evicted);
        self.flight =
            Some(Loan { number: self.loans, mail: chosen, blocks, until, holder, told, wake });
        self.flight.clone()
    }

    fn notice_of_one_more_eviction(&self, wake: bool) -> String {
        let evicted = self.counters.evicted - self.told + 1;
        self.block(self.site(Kind::Peer, wake), &[], self.pending.len() - 1, evicted)
    }

    fn next_up(&self, chosen: &[Mail]) -> Option<Mail> {
        if self.policy.overflow != Overflow::Fair {
            return self.pending.iter().min_by_key(|mail| !mail.message.is_urgent()).cloned();
        }
        let users = self.pending.iter().any(|mail| is_users(&mail.message));
        let has = |mail: &[Mail], urgent| mail.iter().any(|it| class(it) == (users, urgent));
        let is_overdue = self.passed_over[usize::from(users)] >= 3
            && has(&self.pending, false)
            && !has(chosen, false);
        let urgent = has(&self.pending, true) && !is_overdue;
        let turn = self.turns.iter().find(|turn| (turn.1, turn.2) == (users, urgent))?;
        self.pending
            .iter()
            .filter(|mail| lane(mail) == *turn)
            .min_by_key(|mail| mail.place)
            .cloned()
    }

    fn is_out(&self, loan: &Loan) -> bool {
        self.flight.as_ref().is_some_and(|out| out.number == loan.number)
    }

    pub fn settle(&mut self, loan: &Loan) -> Settlement {
        let mut settlement = Settlement::default();
        let mut mail = loan.mail.clone();
        mail.sort_by_key(|mail| mail.seq);
        if self.is_out(loan) {
            self.flight = None;
            settlement.delivered = mail.len();
            for users in [false, true] {
                let has =
                    |mail: &[Mail], urgent| mail.iter().any(|it| class(it) == (users, urgent));
                let count = &mut self.passed_over[usize::from(users)];
                *count += usize::from(has(&mail, true));
                if has(&mail, false) || !has(&self.pending, false) {
                    *count = 0;
                }
            }
            mail.into_iter().for_each(|mail| self.finish(mail, Fate::Delivered));
        } else {
            for Mail { seq, edits, .. } in mail {
                let reads_the_same =
                    self.pending.iter().any(|it| (it.seq, it.edits) == (seq, edits));
                match self.fate(seq) {
                    Some(Fate::InFlight) => settlement.retaken += 1,
                    Some(Fate::Pending) if reads_the_same => {
                        self.discard(seq, Fate::Delivered);
                        settlement.delivered += 1;
                    }
                    _ => {}
                }
            }
        }
        self.told = self.told.max(loan.told);
        if loan.wake && settlement.delivered > 0 {
            self.counters.wakes += 1;
            self.wakes_in_a_row += 1;
        }
        settlement
    }

    pub fn release(&mut self, loan: &Loan) {
        if self.is_out(loan) {
            self.recall(false);
        }
    }

    /// `None` for a number that is not known. `Ok` says whether a model may have read it.
    pub fn cancel(&mut self, seq: Seq) -> Option<Result<bool, Fate>> {
        self.catch_up();
        let Some(mail) = self.pending.iter().find(|mail| mail.seq == seq) else {
            return self.fate(seq).map(Err);
        };
        let lapsed = mail.lapsed;
        self.discard(seq, Fate::Cancelled);
        Some(Ok(lapsed))
    }

    /// As `cancel`; `None` also for a refusal.
    pub fn edit(&mut self, seq: Seq, text: &str) -> Option<Result<bool, Fate>> {
        self.catch_up();
        let Some(at) = self.pending.iter().position(|mail| mail.seq == seq) else {
            return self.fate(seq).map(Err);
        };
        let old = self.pending[at].clone();
        let mut new = Mail { edits: old.edits + 1, lapsed: false, ..old.clone() };
        new.message.set_text(text).unwrap();
        let rest: Vec<Mail> = self.pending.iter().filter(|mail| mail.seq != seq).cloned().collect();
        let grows = new.message.size() > old.message.size();
        if self.is_too_large(&new) || grows && self.over_for(&rest, &new.message).1 {
            return None;
        }
        new.is_indexed &= self.same_content(&new.message).is_none_or(|twin| twin == seq);
        let goes_first = self.goes_first(&new.message);
        self.pending[at] = new;
        if grows && goes_first {
            self.evict_peers();
        }
        Some(Ok(old.lapsed))
    }

    pub fn drain(&mut self) -> Vec<Message> {
        self.catch_up();
        let pending = self.pending.clone();
        pending.iter().for_each(|mail| self.discard(mail.seq, Fate::Returned));
        pending.into_iter().map(|mail| mail.message).collect()
    }

    pub fn end_run(&mut self) -> Ending {
        self.catch_up();
        if self.policy.leftover == Leftover::Wake
            && self.wakes_in_a_row < self.policy.max_wakes
            && let Some(loan) = self.take(None, None, true)
        {
            return Ending::Wake(loan);
        }
        self.wakes_in_a_row = 0;
        if self.policy.leftover == Leftover::Return {
            Ending::Returned(self.drain())
        } else {
            Ending::Held(self.pending.len())
        }
    }
}
