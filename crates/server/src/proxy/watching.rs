//! A response's body that goes on as it comes, and is read on its way.

use std::io::Write;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::Response;
use axum::http::header::CONTENT_ENCODING;
use drift_guard_adapters::proxy::AnswerReader;
use flate2::write::MultiGzDecoder;
use hyper::body::{Frame, Incoming, SizeHint};

use super::exchange::Exchange;

/// Reports each step to `exchange` before the client has the bytes that show it.
pub(super) fn watching(response: Response<Incoming>, exchange: Exchange) -> Response<Body> {
    let mut reader = AnswerReader::new(exchange.format, response.status().as_u16());
    let mut gzip = None;
    match response
        .headers()
        .get(CONTENT_ENCODING)
        .map(|it| it.as_bytes().to_ascii_lowercase())
        .as_deref()
    {
        None | Some(b"identity") => {}
        Some(b"gzip") => gzip = Some(Box::new(MultiGzDecoder::new(Vec::new()))),
        Some(_) => reader.lose_track(),
    }
    response.map(|body| {
        let mut watching = Watching { body, gzip, reader, exchange, is_over: false };
        // An empty body is never polled.
        if watching.body.is_end_stream() {
            watching.end(true);
        }
        Body::new(watching)
    })
}

struct Watching {
    body: Incoming,
    gzip: Option<Box<MultiGzDecoder<Vec<u8>>>>,
    reader: AnswerReader,
    exchange: Exchange,
    is_over: bool,
}

impl Watching {
    fn read(&mut self, piece: &[u8]) {
        match &mut self.gzip {
            None => self.reader.feed(piece),
            Some(gzip) => match gzip.write_all(piece).and_then(|()| gzip.flush()) {
                Ok(()) => self.reader.feed(&std::mem::take(gzip.get_mut())),
                Err(_) => self.reader.lose_track(),
            },
        }
        self.exchange.advance(self.reader.progress());
    }

    fn end(&mut self, is_whole: bool) {
        if !std::mem::replace(&mut self.is_over, true) {
            self.reader.finish(is_whole);
            self.exchange.advance(self.reader.progress());
        }
    }
}

/// The client has left.
impl Drop for Watching {
    fn drop(&mut self) {
        self.end(false);
    }
}

impl HttpBody for Watching {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(piece) = frame.iter().flatten().find_map(Frame::data_ref) {
            self.read(piece);
        }
        match &frame {
            Some(Err(_)) => self.end(false),
            Some(Ok(_)) if !self.body.is_end_stream() => {}
            _ => self.end(true),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
