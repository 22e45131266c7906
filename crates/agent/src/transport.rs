//! gRPC channels over byte streams that are already open.

use hyper_util::rt::TokioIo;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;
use tonic::transport::{Channel, Endpoint};

/// A channel that uses `stream`, and cannot connect a second time.
pub fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Channel {
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(
            stream
                .take()
                .ok_or(io::ErrorKind::BrokenPipe)
                .map_err(io::Error::from),
        )
    });
    Endpoint::from_static("http://coordinator").connect_with_connector_lazy(connector)
}

fn unblocked(file: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    fcntl_setfl(file, fcntl_getfl(file)? | OFlags::NONBLOCK)?;
    file.try_clone_to_owned()
}

/// A channel over standard input and output, which a remote shell makes pipes or sockets.
pub fn over_stdio() -> io::Result<Channel> {
    let mut output = io::stdout();
    writeln!(
        output,
        "\n{} {}",
        rdmatrix_proto::AGENT_MARKER,
        rdmatrix_proto::VERSION
    )?;
    output.flush()?;
    let input = pipe::Receiver::from_owned_fd_unchecked(unblocked(io::stdin().as_fd())?)?;
    let output = pipe::Sender::from_owned_fd_unchecked(unblocked(output.as_fd())?)?;
    Ok(over(tokio::io::join(input, output)))
}
