//! Plain UDP between two ports' addresses.

use super::port::Port;
use crate::Outcome;
use rdmatrix_proto::{Failure, Route, Stage};
use rdmatrix_verbs::Cancel;
use socket2::{Domain, Socket, Type};
use std::net::{SocketAddr, UdpSocket};
use std::{io, os::fd::AsFd, time::Duration};

const DISCARD_PORT: u16 = 9;

pub fn local(route: &Route) -> SocketAddr {
    (route.local.unwrap_or_default().ip(), 0).into()
}

pub fn remote(route: &Route, port: u32) -> SocketAddr {
    (route.remote.unwrap_or_default().ip(), port as u16).into()
}

pub fn unbound(port: &Port, route: &Route) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(local(route)), Type::DGRAM, None)?;
    // An address does not choose the way out, and the probe must take the port's own. In a VRF, the
    // address cannot even be bound before this. Until Linux 5.7 it needs a privilege; there, the
    // routing table decides.
    if let Some(interface) = route.local.and_then(|address| port.interface_with(address)) {
        let _ = socket.bind_device(Some(interface.as_bytes()));
    }
    Ok(socket)
}

pub fn socket(port: &Port, route: &Route) -> io::Result<UdpSocket> {
    let socket = unbound(port, route)?;
    socket.bind(&local(route).into())?;
    Ok(socket.into())
}

pub fn bind(port: &Port, route: &Route) -> Outcome<(UdpSocket, u16)> {
    let bound = socket(port, route).and_then(|socket| Ok((socket.local_addr()?.port(), socket)));
    let (number, socket) = bound.map_err(|error| Failure::io(Stage::Listen, &error))?;
    Ok((socket, number))
}

/// Starts resolving the peer's address. Without this, connecting a queue pair takes a second even
/// when it succeeds. If it fails, so does the connection, with the reason.
pub fn prime(port: &Port, route: &Route) {
    if let Ok(socket) = socket(port, route) {
        let _ = socket.send_to(&[], remote(route, DISCARD_PORT.into()));
    }
}

/// Sends several copies, so that neither a slow resolution nor a lossy link reads as a cut one.
pub fn send(socket: &UdpSocket, to: SocketAddr, nonce: u64, cancel: &Cancel) -> Outcome<()> {
    for _ in 0..5 {
        socket
            .send_to(&nonce.to_be_bytes(), to)
            .map_err(|error| Failure::io(Stage::Datagram, &error))?;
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
        socket
            .recv(&mut bytes)
            .map_err(|error| Failure::io(Stage::Datagram, &error))?;
    }
    Ok(())
}
