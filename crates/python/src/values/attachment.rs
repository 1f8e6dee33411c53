//! A file that comes with a message, and an image on its way to the model.

use std::path::PathBuf;

use drift_guard_core as core;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyString, PyType};

use super::pickle::{from_json, reduce};
use crate::convert::wrong_type;
use crate::errors::to_python;
use crate::repr::repr;

/// A text of up to 16 MiB, or a PNG, JPEG, GIF or WebP image of up to 3.75 MiB.
///
/// A text may have colour codes and bytes that are not UTF-8, as logs do.
#[pyclass(module = "drift_guard", frozen, eq)]
#[derive(Clone, PartialEq)]
pub(crate) struct Attachment(pub core::Attachment);

pub(crate) fn attachments(message: &core::Message) -> Vec<Attachment> {
    message.attachments().iter().cloned().map(Attachment).collect()
}

/// Reads the `attachments` of a send: paths and `Attachment`s, or just one.
pub(super) fn read_all(given: &Bound<'_, PyAny>) -> PyResult<Vec<core::Attachment>> {
    const MOST: usize = core::Attachment::MAX_COUNT;
    // These can be iterated, but a file's lines or a dict's keys must not be taken for paths.
    let is_one = given.is_instance_of::<PyString>()
        || given.is_instance_of::<PyBytes>()
        || given.hasattr("read")?
        || given.hasattr("keys")?;
    let items = match given.try_iter() {
        Ok(items) if !is_one => items.take(MOST + 1).collect::<PyResult<_>>()?,
        _ => vec![given.clone()],
    };
    if items.len() > MOST {
        return Err(PyValueError::new_err(format!("invalid attachments: the limit is {MOST}")));
    }
    items.iter().map(read_one).collect()
}

fn read_one(item: &Bound<'_, PyAny>) -> PyResult<core::Attachment> {
    if let Ok(attachment) = item.cast::<Attachment>() {
        Ok(attachment.get().0.clone())
    } else if item.is_instance_of::<PyString>() || item.hasattr("__fspath__")? {
        read_file(item.py(), item.extract()?)
    } else {
        Err(wrong_type("an attachment", "a path or an Attachment(name, content)", item))
    }
}

/// Reads no more of it than the limit.
fn read_file(py: Python<'_>, path: PathBuf) -> PyResult<core::Attachment> {
    // Python's own file, so that an error names the path and Ctrl-C ends the read of a pipe.
    let file = py.import("io")?.call_method1("open", (path.as_os_str(), "rb"))?;
    let content = file.call_method1("read", (core::Attachment::MAX_BYTES + 1,));
    file.call_method0("close")?;
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    Ok(Attachment::new(name.into_owned(), &content?)?.0)
}

#[pymethods]
impl Attachment {
    #[new]
    fn new(name: String, content: &Bound<'_, PyAny>) -> PyResult<Self> {
        let made = if let Ok(text) = content.cast::<PyString>() {
            // A log that was read with `errors="surrogateescape"` may be cut inside a character.
            core::Attachment::new(name, &*text.to_string_lossy())
        } else if let Ok(bytes) = content.extract::<PyBackedBytes>() {
            core::Attachment::new(name, bytes)
        } else {
            return Err(wrong_type("content", "bytes or str", content));
        };
        let made = made.map_err(to_python)?;
        if let Some(note) = made.encoding_note() {
            crate::log::warn(content.py(), ("%s", note))?;
        }
        Ok(Self(made))
    }

    /// The name that its sender gave it. It is any text, so do not use it as a path.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// "text/plain", or an image's, such as "image/png".
    #[getter]
    fn media_type(&self) -> &str {
        self.0.media_type()
    }

    #[getter]
    fn is_image(&self) -> bool {
        self.0.is_image()
    }

    /// The length of its content, in bytes.
    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    /// Its bytes as they were sent. `None` in a listing of mail: `Mailbox.show` has them.
    #[getter]
    fn content(&self) -> Option<&[u8]> {
        self.0.content()
    }

    /// Its content as the model reads it, without colour codes. `None` for an image, and in a listing.
    #[getter]
    fn text(&self) -> Option<String> {
        self.0.text()
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        reduce(this, &this.get().0)
    }

    #[classmethod]
    fn _unpickle(_class: &Bound<'_, PyType>, json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["name", "media_type", "size"])
    }
}

/// An attached image that a block's text names.
#[pyclass(module = "drift_guard", frozen, eq)]
#[derive(Clone, PartialEq)]
pub(crate) struct Image(pub core::Image);

#[pymethods]
impl Image {
    /// The message that it came with.
    #[getter]
    fn seq(&self) -> u64 {
        self.0.seq.0
    }

    /// Its place among that message's attachments, from 0.
    #[getter]
    fn index(&self) -> usize {
        self.0.index
    }

    #[getter]
    fn attachment(&self) -> Attachment {
        Attachment(self.0.attachment.clone())
    }

    #[getter]
    fn media_type(&self) -> &str {
        self.0.attachment.media_type()
    }

    #[getter]
    fn content(&self) -> &[u8] {
        self.0.attachment.content().unwrap_or_default()
    }

    /// The line to put before it, as a text part of its own. It says whose the image is.
    #[getter]
    fn label(&self) -> String {
        drift_guard_adapters::wire::image_label(&self.0)
    }

    /// Such as "data:image/png;base64,...".
    #[getter]
    fn data_url(&self) -> String {
        self.0.data_url()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["seq", "index", "attachment"])
    }
}
