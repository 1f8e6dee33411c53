//! A loopback relay to a test's server, which can break a connection at the worst moment.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};

pub struct Fault {
    /// Whether the server gets the request before the connection breaks.
    pub loses_reply: bool,
    /// Runs before the client notices.
    pub meanwhile: Box<dyn FnOnce() + Send>,
}

type NextFault = Mutex<Option<Fault>>;

pub struct Relay {
    port: u16,
    next: Arc<NextFault>,
}

impl Relay {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), next: Arc::default() };
        let next = Arc::downgrade(&relay.next);
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let next = next.clone();
                std::thread::spawn(move || serve(client?, server_port, &next));
            }
        });
        relay
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}?timeout=60s", self.port)
    }

    pub fn spoil_next_save(&self, fault: Fault) {
        assert!(self.next.lock().unwrap().replace(fault).is_none(), "the last fault never came");
    }
}

fn serve(mut client: TcpStream, server_port: u16, next: &Weak<NextFault>) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server_port))?;
    // Each request and reply of these tests is small enough to come in one piece.
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = client.read(&mut buffer)?;
        let Some(next) = next.upgrade().filter(|_| length > 0) else { return Ok(()) };
        let is_save = buffer[..length].windows(8).any(|bytes| bytes == b"\r\nsave\r\n");
        let fault = next.lock().unwrap().take_if(|_| is_save);
        let mut reply = 0;
        if fault.as_ref().is_none_or(|fault| fault.loses_reply) {
            server.write_all(&buffer[..length])?;
            reply = server.read(&mut buffer)?;
        }
        if let Some(fault) = fault {
            (fault.meanwhile)();
            return Ok(());
        }
        client.write_all(&buffer[..reply])?;
    }
}
