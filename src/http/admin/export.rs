//! `GET /api/v1/export`: the whole store, streamed.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};

use super::Problem;
use crate::pipeline::Relay;

pub async fn export(State(relay): State<Arc<Relay>>) -> Response {
    let mut export = relay.engine.export();
    let first = export.recv().await;
    if let Some(Err(error)) = first {
        return Problem::from(error).into_response();
    }
    // A later failure breaks the connection, so that no client takes a part for the whole.
    let pages = stream::iter(first)
        .chain(stream::poll_fn(move |context| export.poll_recv(context)))
        .inspect_err(|error| tracing::warn!(%error, "an export broke off"));
    ([(header::CONTENT_TYPE, "application/jsonl")], Body::from_stream(pages)).into_response()
}
