//! The size of the blocks that a batch would make.

use crate::render::{Frame, Marks, entry_bytes, frame_bytes};
use crate::store::{Reach, Runs, TooLarge};
use crate::{Entry, Kind, Site, TakeOptions, Timestamp};

/// The marks of each real site's block, if it has one, in the order of [`Site::REAL`].
pub(crate) type Opened = [Option<Marks>; 3];

/// What a batch's first block says of other mail.
#[derive(Clone, Copy)]
pub(super) struct Notices {
    pub waiting: usize,
    pub evicted: u64,
}

/// The bytes of the blocks so far.
pub(super) struct Budget<'a> {
    pub options: &'a TakeOptions,
    pub site: Site,
    pub tag: Option<&'a str>,
    pub reach: Reach,
    pub limit: usize,
    pub runs: Runs,
    pub now: Timestamp,
    pub max_hops: usize,
    pub used: Used,
}

#[derive(Clone, Default)]
pub(super) struct Used {
    entries: usize,
    frames: usize,
    pub opened: Opened,
}

impl Budget<'_> {
    /// Adds `entry` if it fits, with its marks, beside those notices.
    pub fn admit(&mut self, entry: &Entry, notices: Notices) -> bool {
        self.admit_with(entry, self.marks_with(entry), notices)
    }

    /// For a message that does not fit even alone. Neither an attached text, a mark nor the store's
    /// path may make it too large. Says whether it fits now, and what became of the entry if it had
    /// to change.
    pub fn admit_alone(&mut self, entry: &Entry, notices: Notices) -> (bool, Option<Entry>) {
        let admitted = self.admit_shortened(entry, notices);
        if admitted.0 || !matches!(self.reach, Reach::Flag(_)) {
            return admitted;
        }
        // The sender's size check knew of no flag, and without it the command would not work.
        let flag = std::mem::replace(&mut self.reach, Reach::Nowhere);
        let admitted = match self.admit(entry, notices) {
            true => (true, None),
            false => self.admit_shortened(entry, notices),
        };
        if !admitted.0 {
            self.reach = flag;
        }
        admitted
    }

    fn admit_shortened(&mut self, entry: &Entry, notices: Notices) -> (bool, Option<Entry>) {
        if entry.message.attachments().is_empty() {
            return (self.admit_with_fewer_marks(entry, notices), None);
        }
        let (mut message, mut shortened) = (entry.message.clone(), entry.clone());
        let fits = message.shorten_excerpts_until(|message| {
            shortened.message.clone_from(message);
            self.admit(&shortened, notices)
        });
        (fits || self.admit_with_fewer_marks(&shortened, notices), Some(shortened))
    }

    fn admit_with_fewer_marks(&mut self, entry: &Entry, notices: Notices) -> bool {
        let shorter = self.marks_with(entry).shorter();
        shorter.into_iter().any(|marks| self.admit_with(entry, marks, notices))
    }

    fn marks_with(&self, entry: &Entry) -> Marks {
        let block = self.used.opened[self.site_of(entry.message.kind()).index()];
        block.unwrap_or_default().with(entry, &self.runs, self.now, self.max_hops)
    }

    fn site_of(&self, kind: Kind) -> Site {
        self.options.place(self.site, kind)
    }

    fn admit_with(&mut self, entry: &Entry, marks: Marks, notices: Notices) -> bool {
        let (site, mut used) = (self.site_of(entry.message.kind()), self.used.clone());
        let is_new = used.opened[site.index()].replace(marks).is_none();
        used.entries += entry_bytes(self.options.wording(), site, &self.reach, &entry.message);
        // The last measure of plain frames is an upper bound, since fewer wait with each message.
        if is_new || !marks.is_empty() || used.entries + used.frames > self.limit {
            used.frames = self.frames_of(&used.opened, notices);
        }
        let fits = used.entries + used.frames <= self.limit;
        if fits {
            self.used = used;
        }
        fits
    }

    /// Whether a block with no message fits. If not, the model could not be told of an eviction.
    pub fn holds_notices(&self, notices: Notices) -> bool {
        let mut opened = Opened::default();
        opened[self.site_of(Kind::Peer).index()] = Some(Marks::default());
        self.frames_of(&opened, notices) <= self.limit
    }

    /// Whether the first block also has room to say whose message was too large.
    pub fn holds_name_of(&self, too_large: &TooLarge, notices: Notices) -> bool {
        let (site, Notices { waiting, evicted }) = (self.site_of(Kind::Peer), notices);
        let plain = Frame {
            site,
            tag: self.tag,
            waiting,
            evicted,
            marks: Marks::default(),
            too_large: None,
            reach: &self.reach,
        };
        let [plain, named] = [plain, Frame { too_large: Some(too_large), ..plain }]
            .map(|it| frame_bytes(self.options.wording(), &it));
        let frames = self.frames_of(&self.used.opened, notices).max(plain);
        self.used.entries + frames + named.saturating_sub(plain) <= self.limit
    }

    fn frames_of(&self, opened: &Opened, Notices { mut waiting, mut evicted }: Notices) -> usize {
        let blocks = Site::REAL.into_iter().zip(opened);
        blocks
            .filter_map(|(site, marks)| {
                let marks = (*marks)?;
                let (waiting, evicted) =
                    (std::mem::take(&mut waiting), std::mem::take(&mut evicted));
                let (tag, reach) = (self.tag, &self.reach);
                let frame = Frame { site, tag, waiting, evicted, marks, too_large: None, reach };
                Some(frame_bytes(self.options.wording(), &frame))
            })
            .sum()
    }
}
