//! How a stream's events become progress and an ending.

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, advance};

use super::{capture, request};
use crate::{
    holmes::{
        Ending::{self, Answer, Failed, Stopped},
        Progress, Request,
        errors::{Cuts, refused_header},
        events::{Events, MAX_EVENT_BYTES, MAX_STREAM_BYTES},
        run::{MAX_ANSWER_BYTES, Run},
    },
    policy::{Failure, Reason, Usage},
    report::ToolCall,
};

struct Played {
    ending: Ending,
    spent: Vec<Usage>,
    calls: Vec<ToolCall>,
}

async fn play_chunks(
    request: &Request,
    chunks: impl Stream<Item = Bytes> + Send + 'static,
) -> Played {
    let (mut spent, mut calls) = (Vec::new(), Vec::new());
    let mut on_progress = |progress| match progress {
        Progress::Spent(usage) => spent.push(usage),
        Progress::Called(call) => calls.push(call),
    };
    let ending = Run::new(request).follow(Events::new(chunks.map(Ok)), &mut on_progress).await;
    Played { ending, spent, calls }
}

fn in_chunks(body: &str, size: usize) -> impl Stream<Item = Bytes> + use<> {
    stream::iter(body.as_bytes().chunks(size).map(Bytes::copy_from_slice).collect::<Vec<_>>())
}

async fn play_with(request: &Request, body: &str) -> Played {
    play_chunks(request, in_chunks(body, 4096)).await
}

async fn play(body: &str) -> Played {
    play_with(&usual(), body).await
}

fn usual() -> Request {
    request("http://127.0.0.1")
}

fn event(name: &str, data: Value) -> String {
    format!("event: {name}\ndata: {data}\n\n")
}

fn answer(text: &str, finish_reason: &str) -> String {
    event("ai_answer_end", json!({"analysis": text, "metadata": {"finish_reason": finish_reason}}))
}

fn token_count(metadata: Value) -> String {
    event("token_count", json!({"metadata": metadata}))
}

#[tokio::test]
async fn a_good_run_gives_its_answer_calls_and_running_cost_however_it_is_framed() {
    let plain = capture("stream-success.sse");
    let padded = format!(": ping\n\nevent: novel\ndata: ?\n\n{plain}").replace('\n', "\r\n");
    for (body, size) in [(&plain, 1), (&plain, 1 << 20), (&padded, 7)] {
        let Played { ending, spent, calls } = play_chunks(&usual(), in_chunks(body, size)).await;
        let Answer { text, cut_off: false } = ending else { panic!("{ending:?}") };
        assert!(text.starts_with("## Finding\n") && text.ends_with("Node capacity."));
        let tokens: Vec<_> = spent.iter().map(|it| (it.input_tokens, it.output_tokens)).collect();
        assert_eq!(tokens, [(1000, 100), (1000, 100), (3000, 200), (3000, 200)]);
        assert!((spent[3].usd - 0.0076).abs() < 1e-9 && !spent[3].estimated);
        let [first, second] = &calls[..] else { panic!("{} calls", calls.len()) };
        assert_eq!(
            [&first.tool, &second.tool],
            ["kubernetes_tabular_query", "kubernetes_jq_query"]
        );
        assert_eq!(
            [&first.toolset, &first.status, &first.error],
            ["kubernetes/core", "success", ""]
        );
        assert_eq!(first.params["namespace"], "shop");
        assert!(first.data.starts_with("{\n  \"count\": 2"));
        assert!(first.description.contains("kubectl get pods"));
    }
}

#[tokio::test]
async fn an_error_or_no_answer_under_200_is_no_report_and_keeps_its_cost() {
    for (name, ending, calls, is_paid) in [
        ("error-after-tools", Failed(Failure::ModelError), 2, true),
        ("error-model-key", Failed(Failure::ModelKeyRefused), 0, false),
        ("error-rate-limit", Failed(Failure::RateLimited), 0, false),
        ("error-step-limit", Stopped(Reason::StepLimit), 4, true),
        ("null-answer", Stopped(Reason::NoAnswer), 0, true),
    ] {
        let played = play(&capture(&format!("stream-{name}.sse"))).await;
        let paid = played.spent.last().is_some_and(|usage| usage.usd > 0.0);
        assert_eq!((played.ending, played.calls.len(), paid), (ending, calls, is_paid), "{name}");
    }
    assert_eq!(play(&answer(" \n", "stop")).await.ending, Stopped(Reason::NoAnswer));
    assert_eq!(
        play(&event("approval_required", json!({}))).await.ending,
        Stopped(Reason::NoAnswer)
    );
}

#[tokio::test]
async fn a_full_context_is_not_paid_for_again() {
    let error = |msg: &str| event("error", json!({"error_code": 1, "msg": msg}));
    for text in [
        "Conversation history exceeds the context window and compaction is disabled. Current: 9",
        "litellm.BadRequestError: AnthropicException - prompt is too long: 210000 tokens",
    ] {
        assert_eq!(play(&error(text)).await.ending, Stopped(Reason::SizeLimit), "{text}");
    }

    let size = json!({"metadata": {"initial_tokens": 250_000}});
    let body = token_count(json!({"costs": {"total_cost": 0.5}}))
        + &event("conversation_history_compaction_start", size)
        + &error("Conversation history compaction failed to reduce tokens sufficiently.");
    let Played { ending, spent, .. } = play(&body).await;
    assert_eq!(ending, Stopped(Reason::SizeLimit));
    assert_eq!((spent[1].usd, spent[1].estimated), (1.5, true));
}

#[tokio::test(start_paused = true)]
async fn a_second_cut_after_the_same_silence_is_a_proxys_timeout() {
    let (cuts, cut_off) = (Cuts::default(), Failed(Failure::CutOff));
    let cut_together = async |runs: usize, seconds: f64| {
        let (started, silence) = (Instant::now(), Duration::from_secs_f64(seconds));
        advance(silence).await;
        (0..runs).map(|_| cuts.judge(started, silence)).collect::<Vec<_>>()
    };
    for (runs, seconds) in [(1, 0.1), (1, 0.1), (3, 41.0), (1, 60.1)] {
        assert_eq!(cut_together(runs, seconds).await, vec![cut_off.clone(); runs]);
    }
    assert_eq!(cut_together(1, 59.9).await, [Stopped(Reason::ProxyTimeout(60))]);
}

#[test]
fn only_a_header_name_is_taken_from_a_tools_error() {
    let error =
        |name| format!("request header '{name}' contains disallowed shell metacharacter(s)");
    assert_eq!(refused_header(&error("x-forwarded-client-cert")), Some("x-forwarded-client-cert"));
    assert_eq!(refused_header(&error("the password is x")), None);
}

#[tokio::test]
async fn a_stream_cut_anywhere_before_its_end_has_failed() {
    let body = capture("stream-success.sse");
    for end in (0..body.trim_end().len()).step_by(97) {
        assert_eq!(play(&body[..end]).await.ending, Failed(Failure::CutOff), "{end}");
    }
}

#[tokio::test]
async fn an_unreadable_tool_call_is_never_skipped() {
    let body = format!("event: tool_calling_result\ndata: {{\n\n{}", answer("Fine.", "stop"));
    assert_eq!(play(&body).await.ending, Failed(Failure::CutOff));
}

#[tokio::test]
async fn odd_tool_results_still_reach_the_audit() {
    let call = r#"{"name": "old", "result": {"data": {"a": 1}, "error": "x\ud83d", "params": {"q": "\ud83d billing"}}}"#;
    let body = format!("event: tool_calling_result\ndata: {call}\n\n");
    let calls = play(&(body + &event("tool_calling_result", json!({"result": {}})))).await.calls;
    assert_eq!([&calls[0].tool, &calls[0].data], ["old", r#"{"a": 1}"#]);
    assert!(calls[0].error.starts_with("x\u{fffd}"));
    assert!(calls[0].params.as_str().unwrap().contains("billing"));
    assert!(calls[1].params.is_null());
}

#[tokio::test]
async fn a_cut_off_or_oversized_answer_is_marked() {
    let cut = play(&answer("Because", "length")).await.ending;
    assert_eq!(cut, Answer { text: "Because".into(), cut_off: true });
    let long = play(&answer(&"x".repeat(MAX_ANSWER_BYTES + 9), "stop")).await.ending;
    assert!(long == Answer { text: "x".repeat(MAX_ANSWER_BYTES) + "…", cut_off: true });
}

#[tokio::test]
async fn where_holmes_reports_no_cost_the_tokens_are_priced() {
    let tokens =
        |input| json!({"prompt_tokens": input, "completion_tokens": 50_000, "total_cost": 0});
    let usd = async |body: String| -> Vec<f64> {
        play(&body)
            .await
            .spent
            .iter()
            .inspect(|it| assert!(it.estimated))
            .map(|it| it.usd)
            .collect()
    };
    let after_compaction = token_count(json!({"max_tokens": 9}));
    assert_eq!(
        usd(token_count(json!({"costs": tokens(250_000)})) + &after_compaction).await,
        [2.0; 2]
    );

    let without_totals =
        [125_000, 125_000, 250_000].map(|n| token_count(json!({"usage": tokens(n)})));
    assert_eq!(usd(without_totals.concat()).await, [1.5, 1.5, 3.5]);
}

#[tokio::test]
async fn the_cost_cap_stops_a_run_before_its_next_model_call() {
    let played =
        play_with(&Request { max_usd: 0.002, ..usual() }, &capture("stream-success.sse")).await;
    assert_eq!((played.ending, played.spent.len()), (Stopped(Reason::CostLimit), 1));
}

#[tokio::test]
async fn an_answer_is_kept_when_its_own_call_crosses_the_cost_cap() {
    let played =
        play_with(&Request { max_usd: 0.005, ..usual() }, &capture("stream-success.sse")).await;
    assert!(matches!(played.ending, Answer { .. }));
}

#[tokio::test(start_paused = true)]
async fn past_the_cost_cap_neither_silence_nor_an_error_leads_to_another_attempt() {
    let costly = token_count(json!({"costs": {"total_cost": 5.0}}));
    let silent = in_chunks(&costly, 99).chain(stream::pending());
    assert_eq!(play_chunks(&usual(), silent).await.ending, Stopped(Reason::CostLimit));
    let failing = costly + &capture("stream-error-rate-limit.sse");
    assert_eq!(play(&failing).await.ending, Stopped(Reason::CostLimit));
}

#[tokio::test]
async fn a_run_may_use_all_its_tool_calls_and_no_more() {
    let with_limit = async |max_tool_calls, name| {
        play_with(&Request { max_tool_calls, ..usual() }, &capture(name)).await
    };
    assert!(matches!(with_limit(2, "stream-success.sse").await.ending, Answer { .. }));
    let played = with_limit(2, "stream-error-step-limit.sse").await;
    assert_eq!((played.ending, played.calls.len()), (Stopped(Reason::ToolCallLimit), 2));
}

#[tokio::test]
async fn an_endless_event_or_stream_is_stopped() {
    let block = Bytes::from("x".repeat(1 << 20));
    let endless_event =
        in_chunks("data: ", 9).chain(stream::repeat(block).take(MAX_EVENT_BYTES >> 19));
    assert_eq!(play_chunks(&usual(), endless_event).await.ending, Stopped(Reason::SizeLimit));

    let block = Bytes::from(event("ai_message", json!("x".repeat(1 << 20))));
    let stream_of = |mib| stream::repeat(block.clone()).take(mib);
    let below = play_chunks(&usual(), stream_of(MAX_EVENT_BYTES >> 19)).await;
    assert_eq!(below.ending, Failed(Failure::CutOff));
    let above = play_chunks(&usual(), stream_of(MAX_STREAM_BYTES >> 20)).await;
    assert_eq!(above.ending, Stopped(Reason::SizeLimit));
}

#[tokio::test]
async fn ten_megabytes_of_tool_output_arrive_whole_in_small_chunks() {
    let body = event("tool_calling_result", json!({"result": {"data": "x".repeat(10_000_000)}}));
    let played = play_chunks(&usual(), in_chunks(&body, 512)).await;
    assert_eq!(played.calls[0].data.len(), 10_000_000);
}
