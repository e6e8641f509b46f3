//! An HTTP/1.1 client that costs less than any server it measures.

use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Buf, BytesMut};
use httparse::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Connection {
    stream: TcpStream,
    port: u16,
    outgoing: Vec<u8>,
    incoming: BytesMut,
}

pub struct Head {
    pub session: Option<String>,
    status: u16,
    /// `None` if the body comes in chunks.
    length: Option<usize>,
}

impl Connection {
    pub async fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, port, outgoing: Vec::new(), incoming: BytesMut::new() })
    }

    /// Sends a request, and gives the response if its status is a success. Each of `headers` ends in CRLF.
    pub async fn post(&mut self, path: &str, headers: &str, body: &str) -> Result<(Head, BytesMut)> {
        let head = self.begin(path, headers, body).await?;
        let body = match head.length {
            Some(length) => self.take(length).await?,
            None => {
                let mut body = BytesMut::new();
                while let Some(chunk) = self.chunk().await? {
                    body.unsplit(chunk);
                }
                body
            }
        };
        ensure!(head.status < 300, "status {}: {}", head.status, String::from_utf8_lossy(&body));
        Ok((head, body))
    }

    /// Sends a request, and reads no further than the response's head.
    pub async fn begin(&mut self, path: &str, headers: &str, body: &str) -> Result<Head> {
        self.outgoing.clear();
        write!(
            self.outgoing,
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\n{headers}content-length: {}\r\n\r\n{body}",
            self.port,
            body.len()
        )?;
        self.stream.write_all(&self.outgoing).await?;
        loop {
            if let Some((head, size)) = Head::parse(&self.incoming)? {
                self.incoming.advance(size);
                return Ok(head);
            }
            self.fill().await?;
        }
    }

    /// The next chunk of a body, unless it has ended.
    pub async fn chunk(&mut self) -> Result<Option<BytesMut>> {
        loop {
            let size = httparse::parse_chunk_size(&self.incoming).map_err(|error| anyhow!("{error}"))?;
            if let Status::Complete((start, size)) = size {
                self.incoming.advance(start);
                let chunk = self.take(size.try_into()?).await?;
                self.take("\r\n".len()).await?;
                return Ok((size > 0).then_some(chunk));
            }
            self.fill().await?;
        }
    }

    async fn take(&mut self, length: usize) -> Result<BytesMut> {
        self.incoming.reserve(length.saturating_sub(self.incoming.len()));
        while self.incoming.len() < length {
            self.fill().await?;
        }
        Ok(self.incoming.split_to(length))
    }

    async fn fill(&mut self) -> Result<()> {
        if self.incoming.is_empty() {
            self.incoming.reserve(4096);
        }
        ensure!(self.stream.read_buf(&mut self.incoming).await? > 0, "the server closed the connection");
        Ok(())
    }
}

impl Head {
    fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        let Status::Complete(size) = response.parse(bytes)? else { return Ok(None) };
        let header = |name: &str| {
            let found = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value))
        };
        let head = Self {
            session: header("mcp-session-id").map(Into::into),
            status: response.code.context("a response has no status")?,
            length: header("content-length").map(|length| length.parse()).transpose()?,
        };
        Ok(Some((head, size)))
    }
}
