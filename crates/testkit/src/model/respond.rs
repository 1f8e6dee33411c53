//! Plays a reply on a connection, and says how far it got.

use std::io;

use super::answers::Answer;
use super::errors;
use super::http::Connection;
use super::reply::{Fault, Moment, Reply};
use super::request::{Outcome, Request};

pub(super) fn respond(
    client: &mut Connection,
    request: &Request,
    mut reply: Reply,
    answer: Answer,
    log: impl Fn(Outcome),
) -> io::Result<()> {
    let inside = |error| errors::inside_200(request.api, request.number, request.stream, error);
    match &reply.fault {
        Some(Fault::Status(error)) => {
            if error.status == 429 || error.status >= 500 {
                // So that a client that retries does not keep the test waiting.
                reply.headers.entry("retry-after-ms".into()).or_insert("1".into());
                reply.headers.entry("retry-after".into()).or_insert("0".into());
            }
            log(Outcome::Failed);
            return client.json(error.status, &errors::body(request.api, error), &reply.headers);
        }
        Some(Fault::Inside200(error, _)) if !request.stream => {
            log(Outcome::Failed);
            return client.json(200, &inside(error), &reply.headers);
        }
        _ if client.has_hung_up()? => {
            log(Outcome::Dropped);
            return Ok(());
        }
        Some(Fault::Inside200(_, Moment::BeforeOutput)) => log(Outcome::Failed),
        Some(Fault::Cut(Moment::BeforeOutput)) => log(Outcome::Dropped),
        _ => log(Outcome::Began),
    }

    let whole = answer.whole.to_string().into_bytes();
    let (first_half, second_half) = whole.split_at(whole.len() / 2);
    // Sends a part of the reply, in the form that was asked for.
    let send = |client: &mut Connection, events: Vec<_>, bytes| match request.stream {
        true => events.into_iter().try_for_each(|event| client.event(event)),
        false => client.write(bytes),
    };
    // Whether the reply stops at this moment.
    let stops = |client: &mut Connection, now| match &reply.fault {
        Some(Fault::Inside200(error, at)) if *at == now => {
            client.event(inside(error))?;
            client.end_stream().map(|()| true)
        }
        Some(Fault::Cut(at)) => Ok(*at == now),
        _ => Ok(false),
    };

    client.begin(200, (!request.stream).then_some(whole.len()), &reply.headers)?;
    send(client, answer.opening, &[])?;
    if stops(client, Moment::BeforeOutput)? {
        return Ok(());
    }
    send(client, answer.first, first_half)?;
    if let Some(after_output) = reply.after_output.take() {
        after_output();
    }
    if stops(client, Moment::AfterOutput)? || client.has_hung_up()? {
        return Ok(());
    }
    log(Outcome::Finished);
    send(client, answer.rest, second_half)?;
    if request.stream { client.end_stream() } else { Ok(()) }
}
