//! A loopback relay to a test's server, which counts round trips and can break a connection at the
//! worst moment.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

pub struct Fault {
    /// Whether the server gets the request before the connection breaks.
    pub loses_reply: bool,
    /// Runs before the client notices.
    pub meanwhile: Box<dyn FnOnce() + Send>,
}

#[derive(Default)]
struct Shared {
    /// Each waits for a request that holds its word.
    faults: Mutex<VecDeque<(&'static str, Fault)>>,
    requests: AtomicUsize,
}

pub struct Relay {
    pub port: u16,
    server_port: u16,
    shared: Arc<Shared>,
}

impl Relay {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            server_port,
            shared: Arc::default(),
        };
        let shared = relay.shared.clone();
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(client?, server_port, &shared));
            }
        });
        relay
    }

    /// The server's `url`, by way of this relay.
    pub fn url(&self, url: &str) -> String {
        url.replace(&format!(":{}", self.server_port), &format!(":{}", self.port))
    }

    pub fn requests(&self) -> usize {
        self.shared.requests.load(SeqCst)
    }

    /// Breaks the connection of the next request that holds `word`, once earlier faults have come.
    pub fn spoil(&self, word: &'static str, fault: Fault) {
        self.shared.faults.lock().unwrap().push_back((word, fault));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let is_spent = self.shared.faults.lock().is_ok_and(|faults| faults.is_empty());
        assert!(is_spent || std::thread::panicking(), "a fault never came");
    }
}

fn serve(mut client: TcpStream, server_port: u16, shared: &Shared) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server_port))?;
    client.set_nodelay(true)?;
    let (mut replies, mut to_client) = (server.try_clone()?, client.try_clone()?);
    let is_cut = Arc::new(Mutex::new(false));
    let passes_replies = std::thread::spawn({
        let is_cut = is_cut.clone();
        move || -> io::Result<()> {
            let mut buffer = vec![0; 1 << 16];
            while let length @ 1.. = replies.read(&mut buffer)? {
                if !*is_cut.lock().unwrap() {
                    to_client.write_all(&buffer[..length])?;
                }
            }
            Ok(())
        }
    });
    // Each request of these tests is small enough to come in one piece.
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer)? {
        shared.requests.fetch_add(1, SeqCst);
        let holds =
            |word: &str| buffer[..length].windows(word.len()).any(|it| it == word.as_bytes());
        let fault = shared.faults.lock().unwrap().pop_front_if(|(word, _)| holds(word));
        let fault = fault.map(|(_, fault)| fault);
        *is_cut.lock().unwrap() = fault.is_some();
        if fault.as_ref().is_none_or(|fault| fault.loses_reply) {
            server.write_all(&buffer[..length])?;
        }
        if let Some(fault) = fault {
            // The server finishes the request, and then closes its side.
            server.shutdown(Shutdown::Write)?;
            passes_replies.join().unwrap()?;
            (fault.meanwhile)();
            return Ok(());
        }
    }
    server.shutdown(Shutdown::Both)
}
