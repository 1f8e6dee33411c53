//! A request's body that goes on as it comes, and leaves a copy.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::{Frame, SizeHint};
use tokio::sync::oneshot::{self, Receiver, Sender};

/// The copy comes once the body has passed whole, unless it has over `limit` bytes.
pub(super) fn copying(body: Body, limit: usize) -> (Body, Receiver<Vec<Bytes>>) {
    let (sender, receiver) = oneshot::channel();
    (Body::new(Copying { body, copy: Some((Vec::new(), sender)), room: limit }), receiver)
}

struct Copying {
    body: Body,
    copy: Option<(Vec<Bytes>, Sender<Vec<Bytes>>)>,
    room: usize,
}

impl HttpBody for Copying {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, copy, room } = &mut *self;
        let frame = ready!(Pin::new(&mut *body).poll_frame(context));
        if let Some(piece) = frame.iter().flatten().find_map(Frame::data_ref) {
            copy.take_if(|_| piece.len() > *room);
            *room = room.saturating_sub(piece.len());
            copy.iter_mut().for_each(|(pieces, _)| pieces.push(piece.clone()));
        }
        if let Some((pieces, sender)) = copy.take_if(|_| frame.is_none() || body.is_end_stream()) {
            // Nobody waits for it if the response has come already.
            let _ = sender.send(pieces);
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
