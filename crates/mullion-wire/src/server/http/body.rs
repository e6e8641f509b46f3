//! Reads a request's body within the limits.

use bytes::Bytes;
use http::StatusCode;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::respond::{Refused, invalid};
use crate::Limits;
use crate::server::receive::too_large;

enum Fault {
    TooLarge,
    Broken,
}

pub(super) async fn read<B>(mut body: B, limits: &Limits) -> Result<Bytes, Refused>
where
    B: Body<Data = Bytes, Error: Send> + Send + Unpin + 'static,
{
    let patience = limits.body_timeout;
    match timeout(patience, collect(&mut body, limits.message_bytes)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(Fault::TooLarge)) => {
            // Closing on a client that is still sending would reset the connection, and lose the refusal.
            tokio::spawn(timeout(patience, async move { while let Some(Ok(_)) = body.frame().await {} }));
            Err(invalid(StatusCode::PAYLOAD_TOO_LARGE, too_large(limits.message_bytes)))
        }
        Ok(Err(Fault::Broken)) => Err(invalid(StatusCode::BAD_REQUEST, "The body ended early")),
        Err(_) => {
            Err(invalid(StatusCode::REQUEST_TIMEOUT, format!("The body did not arrive within {patience:?}")))
        }
    }
}

async fn collect(body: &mut (impl Body<Data = Bytes> + Unpin), most: usize) -> Result<Bytes, Fault> {
    if body.size_hint().lower() > most as u64 {
        return Err(Fault::TooLarge);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|_| Fault::Broken)?.into_data() else { continue };
        if whole.len() + data.len() > most {
            return Err(Fault::TooLarge);
        }
        if whole.is_empty() && body.is_end_stream() {
            return Ok(data);
        }
        whole.extend_from_slice(&data);
    }
    Ok(whole.into())
}
