//! Reads a request's body within the limits.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::StatusCode;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::respond::{ErrorResponse, invalid, refuse};
use crate::RpcError;
use crate::background;
use crate::server::limits::{Limits, too_large};

const SLOW_AFTER: Duration = Duration::from_secs(1);

enum ReadError {
    TooLarge,
    Broken,
}

/// A body that is slow to arrive holds what `admit` gives: a place among its caller's requests in flight.
pub(crate) async fn read<B, Slot>(
    mut body: B,
    limits: &Limits,
    admit: impl FnOnce() -> Result<Slot, RpcError>,
) -> Result<Bytes, ErrorResponse>
where
    B: Body<Data = Bytes, Error: Send> + Send + Unpin + 'static,
{
    let time_limit = limits.body_timeout;
    let collected = {
        let mut collecting = pin!(collect(&mut body, limits.message_bytes));
        // Most bodies come with their headers, and need no timer.
        if let Some(collected) = collecting.as_mut().now_or_never() {
            Ok(collected)
        } else if let Ok(collected) = Box::pin(timeout(SLOW_AFTER.min(time_limit), &mut collecting)).await {
            Ok(collected)
        } else {
            let _slot = admit().map_err(|error| refuse(StatusCode::TOO_MANY_REQUESTS, None, &error))?;
            Box::pin(timeout(time_limit.saturating_sub(SLOW_AFTER), collecting)).await
        }
    };
    match collected {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(ReadError::TooLarge)) => {
            // Closing on a client that is still sending would reset the connection, and lose the refusal.
            let reading = async move { while let Some(Ok(_)) = body.frame().await {} };
            background::spawn(async move { drop(timeout(time_limit, reading).await) });
            Err(invalid(StatusCode::PAYLOAD_TOO_LARGE, too_large(limits.message_bytes)))
        }
        Ok(Err(ReadError::Broken)) => Err(invalid(StatusCode::BAD_REQUEST, "The body ended early")),
        Err(_) => Err(invalid(
            StatusCode::REQUEST_TIMEOUT,
            format!("The body did not arrive within {time_limit:?}"),
        )),
    }
}

async fn collect(body: &mut (impl Body<Data = Bytes> + Unpin), limit: usize) -> Result<Bytes, ReadError> {
    if body.size_hint().lower() > limit as u64 {
        return Err(ReadError::TooLarge);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|_| ReadError::Broken)?.into_data() else { continue };
        if whole.len() + data.len() > limit {
            return Err(ReadError::TooLarge);
        }
        if whole.is_empty() && body.is_end_stream() {
            return Ok(data);
        }
        whole.extend_from_slice(&data);
    }
    Ok(whole.into())
}
