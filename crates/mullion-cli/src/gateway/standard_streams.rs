//! Standard input and output, as `mullion stdio` reads and writes them.

use std::io::{self, BufRead, Cursor, IsTerminal};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

/// A client writes as soon as it has started the program. No app starts while it is waited for.
const FIRST_MESSAGE_TIMEOUT: Duration = Duration::from_secs(1);

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// The streams, before the runtime has started.
pub(crate) struct StandardStreams {
    /// A copy of what is in standard input's buffer. `None` if the first read may still be waiting.
    buffered: Option<Vec<u8>>,
}

impl StandardStreams {
    /// Waits a moment for the client's first bytes.
    pub fn peek() -> Self {
        let (sender, received) = mpsc::channel();
        let peek = move || drop(sender.send(io::stdin().lock().fill_buf().map(<[u8]>::to_vec).ok()));
        let is_peeking = !io::stdin().is_terminal() && thread::Builder::new().spawn(peek).is_ok();
        Self { buffered: is_peeking.then(|| received.recv_timeout(FIRST_MESSAGE_TIMEOUT).ok()?).flatten() }
    }

    pub fn first_line(&self) -> Option<&[u8]> {
        self.buffered.as_ref()?.split(|byte| *byte == b'\n').next()
    }

    /// Runs `serve` on the streams.
    ///
    /// Tokio's own hand each read and write to another thread, which costs more than the rest of a call. So pipes and
    /// sockets are polled instead.
    pub async fn serve<T>(self, serve: impl AsyncFnOnce(Input, Output) -> T) -> T {
        let (mut input, mut output): (Input, Output) =
            (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()));
        let polled = self.buffered.and_then(|buffered| Some((buffered, polled::open().ok()?)));
        let _modes = polled.map(|(buffered, (reader, writer, modes))| {
            (input, output) = (Box::new(Cursor::new(buffered).chain(reader)), Box::new(writer));
            modes
        });
        serve(input, output).await
    }
}

#[cfg(unix)]
mod polled {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    use nix::fcntl::{FcntlArg, OFlag, fcntl};
    use tokio::net::unix::pipe::{Receiver, Sender};

    /// A stream's former flags. They are put back when this is dropped, since the parent may share the stream.
    pub struct Mode(OwnedFd, OFlag);

    pub fn open() -> io::Result<(Receiver, Sender, [Mode; 2])> {
        let (input, output) = (Mode::of(io::stdin().as_fd())?, Mode::of(io::stdout().as_fd())?);
        let reader = Receiver::from_owned_fd_unchecked(input.stop_blocking()?)?;
        let writer = Sender::from_owned_fd_unchecked(output.stop_blocking()?)?;
        Ok((reader, writer, [input, output]))
    }

    impl Mode {
        fn of(stream: BorrowedFd<'_>) -> io::Result<Self> {
            let metadata = |stream: BorrowedFd<'_>| File::from(stream.try_clone_to_owned()?).metadata();
            let (own, log) = (metadata(stream)?, metadata(io::stderr().as_fd())?);
            let can_be_polled = own.file_type().is_fifo() || own.file_type().is_socket();
            // The log's writes must block.
            if !can_be_polled || (own.dev(), own.ino()) == (log.dev(), log.ino()) {
                return Err(io::ErrorKind::Unsupported.into());
            }
            Ok(Self(stream.try_clone_to_owned()?, OFlag::from_bits_retain(fcntl(stream, FcntlArg::F_GETFL)?)))
        }

        fn stop_blocking(&self) -> io::Result<OwnedFd> {
            fcntl(&self.0, FcntlArg::F_SETFL(self.1 | OFlag::O_NONBLOCK))?;
            self.0.try_clone()
        }
    }

    impl Drop for Mode {
        fn drop(&mut self) {
            let _ = fcntl(&self.0, FcntlArg::F_SETFL(self.1));
        }
    }
}

#[cfg(not(unix))]
mod polled {
    pub fn open() -> std::io::Result<(tokio::io::Stdin, tokio::io::Stdout, ())> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
