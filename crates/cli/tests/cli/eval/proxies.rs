//! The proxies that the environment names.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::wire::{Act, Server};
use super::{ONE_RUN, command};
use crate::sandbox::{Ran, Sandbox};

/// A name that never resolves, so that only a proxy can reach it.
const REMOTE: &str = "http://model.invalid/v1";

/// Joins every tunnel to `server`. Returns its URL, and the first line of each request.
fn proxy(server: &Server) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let target = server.url().replace("http://", "").replace("/v1", "");
    let (tell, asked) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            tell.send(head[0].clone()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&target).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, asked)
}

#[test]
fn an_http_url_goes_through_http_proxy_and_not_https_proxy() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    let ((plain, asked), (secure, not_asked)) = (proxy(&server), proxy(&server));
    let mut command = command(&sandbox, REMOTE, ONE_RUN);
    Ran::of(command.env("HTTP_PROXY", plain).env("HTTPS_PROXY", secure)).ok();
    assert_eq!(asked.try_recv().unwrap(), "CONNECT model.invalid:80 HTTP/1.1");
    assert_eq!((not_asked.try_iter().count(), server.seen().len()), (0, 3));
}

#[test]
fn a_proxy_that_cannot_be_used_is_refused_and_a_local_model_needs_none() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    let socks = proxy(&server).0.replace("http://", "socks5://me:secret@");
    for value in [&socks, "not a URL"] {
        let ran = Ran::of(command(&sandbox, REMOTE, ONE_RUN).env("all_proxy", value));
        assert!(!ran.stderr.contains("secret") && !sandbox.path("drift-guard-eval").exists());
        ran.says(2, "all_proxy is not an http:// or https:// URL");
    }
    Ran::of(command(&sandbox, &server.url(), ONE_RUN).env("all_proxy", socks)).ok();
}
