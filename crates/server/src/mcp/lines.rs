//! Sorting stdin's lines into those that are JSON and those that are not. The SDK would drop the
//! second sort in silence, and leave its client waiting.

use std::io;

use drift_guard_core::words::Bytes;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::mpsc::{self, Receiver, Sender};

const MAX_LINE_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// The lines that are JSON, and what is wrong with each of the others.
pub fn sorted() -> (DuplexStream, Receiver<String>) {
    let ((json_in, json), (problems_in, problems)) =
        (tokio::io::duplex(BUFFER_BYTES), mpsc::channel(1));
    tokio::spawn(sort(json_in, problems_in));
    (json, problems)
}

async fn sort(mut json: DuplexStream, problems: Sender<String>) -> io::Result<()> {
    let (mut stdin, mut was_cut) = (BufReader::new(tokio::io::stdin()), false);
    loop {
        let mut line = Vec::new();
        if (&mut stdin).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let is_cut = line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n");
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if std::mem::replace(&mut was_cut, is_cut) || text.trim_ascii().is_empty() {
            continue;
        }
        let problem = match serde_json::from_slice::<IgnoredAny>(text) {
            _ if is_cut => format!("the line is over the limit of {}", Bytes(MAX_LINE_BYTES)),
            Err(error) => format!("the line is not JSON: {error}"),
            Ok(_) => {
                json.write_all(text).await?;
                continue;
            }
        };
        problems.send(problem).await.map_err(io::Error::other)?;
    }
}
