//! Plain UDP between two ports' addresses.

use crate::Outcome;
use rdmatrix_proto::{Failure, Route, Stage};
use rdmatrix_verbs::Cancel;
use std::net::{SocketAddr, UdpSocket};
use std::{os::fd::AsFd, time::Duration};

const DISCARD_PORT: u16 = 9;

pub fn local(route: &Route) -> SocketAddr {
    (route.local.unwrap_or_default().ip(), 0).into()
}

pub fn remote(route: &Route, port: u32) -> SocketAddr {
    (route.remote.unwrap_or_default().ip(), port as u16).into()
}

pub fn bind(route: &Route) -> Outcome<(UdpSocket, u16)> {
    let bound = UdpSocket::bind(local(route)).and_then(|socket| Ok((socket.local_addr()?.port(), socket)));
    let (port, socket) = bound.map_err(|error| Failure::io(Stage::Listen, &error))?;
    // An address does not choose the way out, and the probe must take the port's own. Before
    // Linux 5.7 this needs a privilege; there, the routing table decides.
    let own =
        if_addrs::get_if_addrs().unwrap_or_default().into_iter().find(|own| own.ip() == local(route).ip());
    let _ = socket2::SockRef::from(&socket)
        .bind_device(own.as_ref().and_then(|own| own.name.split(':').next()).map(str::as_bytes));
    Ok((socket, port))
}

/// Starts resolving the peer's address. Without this, connecting a queue pair takes a second even
/// when it succeeds. If it fails, so does the connection, with the reason.
pub fn prime(route: &Route) {
    if let Ok(socket) = UdpSocket::bind(local(route)) {
        let _ = socket.send_to(&[], remote(route, DISCARD_PORT.into()));
    }
}

/// Sends several copies, so that neither a slow resolution nor a lossy link reads as a cut one.
pub fn send(socket: &UdpSocket, to: SocketAddr, nonce: u64, cancel: &Cancel) -> Outcome<()> {
    for _ in 0..5 {
        socket.send_to(&nonce.to_be_bytes(), to).map_err(|error| Failure::io(Stage::Datagram, &error))?;
        cancel.pause(Duration::from_millis(30), Stage::Datagram)?;
    }
    Ok(())
}

pub fn receive(socket: &UdpSocket, nonce: u64) -> Outcome<()> {
    let cancel = Cancel::new()?;
    let wait = cancel.within(Duration::from_millis(1200), Stage::Datagram);
    let mut bytes = [0; 8];
    while u64::from_be_bytes(bytes) != nonce {
        wait.any_readable(&[socket.as_fd()])?;
        socket.recv(&mut bytes).map_err(|error| Failure::io(Stage::Datagram, &error))?;
    }
    Ok(())
}
