//! What a client may ask of a server.

use std::time::Duration;

/// The limits on connections and requests.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most connections at once.
    pub connections: usize,
    /// The most bytes of a request's body that are read.
    pub body_bytes: usize,
    /// How long a client may take to send its headers, or may go without sending or reading.
    pub client_timeout: Duration,
}

/// It also bounds a request's headers.
pub(crate) const BUFFER_BYTES: usize = 64 << 10;
/// A body gets one more second for each so many bytes that have come.
pub(crate) const SLOWEST_BYTES_A_SECOND: f64 = 16384.0;
