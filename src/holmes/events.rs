//! Holmes's server-sent events, reduced to what the relay acts on.

use std::{
    fmt, io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream::BoxStream};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use sse_stream::SseByteStream;

use super::{Ending, errors};
use crate::{
    policy::{Failure, Reason},
    report::ToolCall,
};

/// The last event repeats the whole conversation: about 5 MB for a context of a million tokens.
pub(super) const MAX_EVENT_BYTES: usize = 16 << 20;
pub(super) const MAX_STREAM_BYTES: usize = 256 << 20;
/// More than a model writes. Parsed, parameters can take eighty times their size.
const MAX_PARAMS_BYTES: usize = 256 << 10;

pub(super) enum Event {
    TokenCount(Metadata),
    /// The model is being asked to sum up a conversation of this many tokens.
    Compacting(u64),
    /// The model said something on its way.
    Message,
    ToolStarted,
    ToolEnded(ToolCall),
    Answer {
        text: String,
        metadata: Metadata,
    },
    /// The last event of a run that has no answer.
    End(Ending),
    Other,
}

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    /// Of the run so far. Older servers leave it out, as does the count after a compaction.
    pub costs: Option<Tokens>,
    /// Of the latest model call.
    pub usage: Option<Tokens>,
    pub finish_reason: Option<String>,
    /// Of a conversation that is about to be compacted.
    initial_tokens: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) struct Tokens {
    pub prompt_tokens: Option<u64>,
    pub completion_tokens: Option<u64>,
    pub total_cost: Option<f64>,
}

/// The events of one response, within the limits of size.
pub(super) struct Events {
    blocks: SseByteStream<BoxStream<'static, io::Result<Bytes>>>,
    /// Bytes received since the last whole event.
    pending: Arc<AtomicUsize>,
}

impl Events {
    pub fn new(body: impl Stream<Item = reqwest::Result<Bytes>> + Send + 'static) -> Self {
        let pending = Arc::new(AtomicUsize::new(0));
        let (counter, mut total) = (pending.clone(), 0);
        let limited = body.map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            total += chunk.len();
            let event = counter.fetch_add(chunk.len(), Relaxed) + chunk.len();
            let fits = event <= MAX_EVENT_BYTES && total <= MAX_STREAM_BYTES;
            if fits { Ok(chunk) } else { Err(io::ErrorKind::FileTooLarge.into()) }
        });
        Self { blocks: SseByteStream::new(limited.boxed()), pending }
    }

    /// A stream that ends or cannot be read gives an `End`. Skipping an unreadable event instead
    /// could hide a tool call from the audit.
    pub async fn next(&mut self) -> Event {
        let broke_off = Event::End(Ending::Failed(Failure::CutOff));
        match self.blocks.next().await {
            Some(Ok(block)) => {
                self.pending.store(0, Relaxed);
                let (name, data) =
                    (block.event.unwrap_or_default(), block.data.unwrap_or_default());
                parse(&name, &data).unwrap_or(broke_off)
            }
            Some(Err(sse_stream::Error::Body(error)))
                if error.downcast_ref().map(io::Error::kind)
                    == Some(io::ErrorKind::FileTooLarge) =>
            {
                Event::End(Ending::Stopped(Reason::SizeLimit))
            }
            Some(Err(_)) | None => broke_off,
        }
    }
}

/// The fields of all events that matter. The rest, such as the conversation, is skipped uncopied.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    metadata: Option<Metadata>,
    analysis: Text,
    tool_name: Text,
    /// What older servers call `tool_name`.
    name: Text,
    toolset_name: Text,
    description: Text,
    result: ToolResult,
    error_code: Option<i64>,
    msg: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolResult {
    status: Text,
    error: Text,
    data: Text,
    params: Text,
}

fn parse(name: &str, json: &str) -> serde_json::Result<Event> {
    let data = || serde_json::from_str::<Data>(json);
    Ok(match name {
        "token_count" => Event::TokenCount(data()?.metadata.unwrap_or_default()),
        "conversation_history_compaction_start" => {
            Event::Compacting(data()?.metadata.and_then(|it| it.initial_tokens).unwrap_or(0))
        }
        "ai_message" => Event::Message,
        "start_tool_calling" => Event::ToolStarted,
        "tool_calling_result" => match data()? {
            data if data.result.params.0.len() > MAX_PARAMS_BYTES => {
                Event::End(Ending::Stopped(Reason::SizeLimit))
            }
            data => Event::ToolEnded(tool_call(data)),
        },
        "ai_answer_end" => {
            let Data { analysis, metadata, .. } = data()?;
            Event::Answer { text: analysis.0, metadata: metadata.unwrap_or_default() }
        }
        "error" => {
            let Data { error_code, msg, .. } = data()?;
            Event::End(errors::of_event(error_code, &msg.0))
        }
        // Nobody is there to approve.
        "approval_required" => Event::End(Ending::Stopped(Reason::NoAnswer)),
        _ => Event::Other,
    })
}

fn tool_call(data: Data) -> ToolCall {
    let ToolResult { status, error, data: output, params: Text(params) } = data.result;
    ToolCall {
        tool: if data.tool_name.0.is_empty() { data.name.0 } else { data.tool_name.0 },
        toolset: data.toolset_name.0,
        description: data.description.0,
        status: status.0,
        error: error.0,
        data: output.0,
        // Parameters that `Value` cannot hold reach the audit as text.
        params: serde_json::from_str(&params)
            .unwrap_or_else(|_| Some(params).filter(|params| !params.is_empty()).into()),
    }
}

/// Any JSON value as text: a string's content, nothing for null, or else the JSON itself.
#[derive(Default)]
struct Text(String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Option::<&RawValue>::deserialize(deserializer)? {
            None => Ok(Self::default()),
            // Read as bytes, since Python writes half a surrogate pair, which a `String` would refuse.
            Some(raw) if raw.get().starts_with('"') => {
                raw.deserialize_bytes(Lossy).map(Self).map_err(de::Error::custom)
            }
            Some(raw) => Ok(Self(raw.get().into())),
        }
    }
}

struct Lossy;

impl de::Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}
