//! An array that can be read at any index.

use std::slice;

use serde_json::Value;

use super::scan::Cursor;
use super::view::{Elements, Json};

/// The start of every element would take more memory than short elements do.
const BYTES_PER_MARK: usize = 128;

pub(crate) enum List<'a> {
    Values(&'a [Value]),
    Text {
        array: Cursor<'a>,
        /// The index and the start of some of the elements, the first among them.
        marks: Vec<(usize, usize)>,
        len: usize,
    },
}

impl<'a> List<'a> {
    /// Empty, unless `json` is an array.
    pub fn of(json: Json<'a>) -> Self {
        let (array, mut next) = match (json, json.elements()) {
            (Json::Text(array), Elements::Text(first)) => (array, first),
            (_, Elements::Values(values)) => return Self::Values(values.as_slice()),
            _ => return Self::Values(&[]),
        };
        let (mut marks, mut len) = (Vec::new(), 0);
        while let Some(element) = next {
            if marks.last().is_none_or(|(_, at)| element.at - at >= BYTES_PER_MARK) {
                marks.push((len, element.at));
            }
            (next, len) = (element.following(), len + 1);
        }
        Self::Text { array, marks, len }
    }

    pub fn only(json: Json<'a>) -> Self {
        match json {
            Json::Value(value) => Self::Values(slice::from_ref(value)),
            Json::Text(array) => Self::Text { array, marks: vec![(0, array.at)], len: 1 },
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Text { len, .. } => *len,
        }
    }

    /// The elements from `start` up to, and not including, `end`.
    pub fn between(&self, start: usize, end: usize) -> std::iter::Take<Elements<'a>> {
        let from_start = match self {
            Self::Values(values) => {
                Elements::Values(values.get(start..).unwrap_or_default().iter())
            }
            Self::Text { array, marks, .. } => {
                let mark = marks[..marks.partition_point(|(index, _)| *index <= start)].last();
                Elements::Text(mark.and_then(|&(index, at)| {
                    (index..start).try_fold(array.moved_to(at), |element, _| element.following())
                }))
            }
        };
        from_start.take(end.min(self.len()).saturating_sub(start))
    }

    pub fn get(&self, index: usize) -> Json<'a> {
        self.between(index, index + 1).next().unwrap_or(Json::NULL)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, Json<'a>)> {
        (0..self.len()).map(|index| (index, self.get(index)))
    }
}
