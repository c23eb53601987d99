use proptest::prelude::*;

use super::*;
use crate::{report::Confidence, testing::fixture};

fn full() -> Verdict {
    Verdict {
        cause: "The limit is 64Mi.".into(),
        confidence: Some(Confidence::High),
        evidence: "- OOMKilled\n- 12 restarts".into(),
        fix: "Raise it.".into(),
        not_checked: "Metrics.".into(),
        rest: String::new(),
    }
}

#[test]
fn every_usual_form_gives_the_same_verdict() {
    let asked = "**Cause:** The limit is `64Mi`.\n\n**Confidence:** high\n\n## Evidence\n- OOMKilled\n- 12 restarts\n\n## Fix\nRaise it.\n\n## Not checked\nMetrics.\n";
    let json = r#"{"root_cause": "The limit is 64Mi.", "confidence": "High", "evidence": ["OOMKilled", "12 restarts"], "fix": "Raise it.", "notChecked": "Metrics."}"#;
    for answer in [
        asked,
        &asked.replace('\n', "\r\n"),
        &format!("```markdown\n{asked}```"),
        "# 🔍 Root Cause\n\nThe limit is **64Mi**.\n# Confidence: HIGH\n# Evidence:\n- OOMKilled\n- 12 restarts\n# **Fix**\nRaise it.\n# What was not checked\nMetrics.",
        "CAUSE: The limit is 64Mi.\nConfidence: high.\nEvidence:\n- OOMKilled\n- 12 restarts\nFix: Raise it.\nNot checked: Metrics.",
        "1. **Cause**: The limit is 64Mi.\n2. **Confidence: high**\n3. **Evidence**\n- OOMKilled\n- 12 restarts\n4. **Fix**: Raise it.\n5. **Not checked**: Metrics.",
        "**원인:** The limit is 64Mi.\n**신뢰도:** 높음\n## 증빙 (Evidence)\n- OOMKilled\n- 12 restarts\n## 조치\nRaise it.\n未確認：Metrics.",
        &format!("<think>\n**Cause:** maybe DNS\n</think>\n\n{asked}"),
        json,
        &format!("```json\n{json}\n```"),
    ] {
        assert_eq!(Verdict::read(answer), full(), "{answer}");
    }
}

#[test]
fn the_labelled_cases_give_their_cause() {
    for line in fixture("cases/answers.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let cause = Verdict::read(case["analysis"].as_str().unwrap()).cause;
        assert!(
            cause.contains(case["cause_contains"].as_str().unwrap()),
            "{}: {cause}",
            case["id"]
        );
    }
}

#[test]
fn the_cause_is_found_in_any_form_and_else_is_the_first_sentence() {
    let answers = [
        "**Cause** — The disk is full.\n**Fix** — Free some.",
        "**Cause** - The disk is full.",
        "> **Cause:** The disk is full.\n\nIt began at noon.",
        "**Cause:** The disk is full. **Confidence:** high **Fix:** Free some.",
        "**Cause:** The disk\nis full.\nIt began at noon.",
        "Cause\n=====\nThe *disk* is [full](https://example.com).",
        "<answer>\n<cause>The disk is full.</cause>\n<fix>Free some.</fix>\n</answer>",
        "| Part | Text |\n|:--|:--|\n| Alert | Down |\n| Root cause | The disk is full. |",
        "# Root Cause Analysis: cart\n\n## Summary\nIt is down.\n\n## Most likely cause\nThe disk is full.",
        "## Root cause\n### The problem\n```\nENOSPC\n```\nThe disk is full.",
        "## Causes ruled out\nDNS.\n## Conclusion\nThe disk is full.",
        "### 🎯 Root Cause #1: The disk is full.",
        "**TL;DR:** The disk is full.",
        "# Root Cause Analysis: KubePodCrashLooping\n\nThe disk is full.",
        "| Cause | Confidence |\n|---|---|\n| The disk is full. | high |",
        "**Confidence:** low\n\nThe disk is full.",
        "**Problem:** It restarts.\n**Why:** The disk is full.",
        "I looked into the alert. The disk is full.",
        "# Report\n\nThe **disk** is full. It began at noon.",
        "Perfect! I now have enough information. Let me summarize.\n\nThe disk is full.",
        "Based on my investigation, here is what I found:\n\n- The disk is full.\n- It began at noon.",
        "**Findings**\nThe disk is full.",
        "## Evidence\n- The disk is full.",
        "## The disk is full.",
        "```json\n{\"cause\": \"The disk is full.\", \"fix\": \"Free so",
    ];
    let wrong: Vec<_> = (answers.iter().map(|answer| (Verdict::read(answer).cause, answer)))
        .filter(|(cause, _)| cause != "The disk is full.")
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    for (answer, cause) in [
        ("It restarted. The root cause is a full disk.", "The root cause is a full disk."),
        ("**Cause (unproven):** a full disk", "a full disk (unproven)"),
        (
            "Cause: two faults:\n\n1. a full disk\n2. a bad tag\n\nMore.",
            "two faults: a full disk; a bad tag",
        ),
        ("**Root Cause:** **Full disk**\nIt began at noon.", "Full disk"),
        ("**Cause:**\n- a full disk\n- a bad tag", "a full disk; a bad tag"),
        ("**Cause:** It exits with:\n```text\nENOSPC\n```", "It exits with: ENOSPC"),
        ("ディスクが満杯です。正午からです。", "ディスクが満杯です。"),
        ("**Cause:** `2**10` files match `*.log`", "2**10 files match *.log"),
    ] {
        assert_eq!(Verdict::read(answer).cause, cause);
    }
}

#[test]
fn a_first_sentence_is_not_said_twice_and_nothing_after_it_is_lost() {
    let verdict = Verdict::read("파드가 메모리 부족으로 종료되었습니다.\n\n한도를 올리세요.");
    assert_eq!(verdict.cause, "파드가 메모리 부족으로 종료되었습니다.");
    assert_eq!(verdict.rest, "한도를 올리세요.");
    assert_eq!(Verdict::read("It is full. Free some.").rest, "It is full. Free some.");
}

#[test]
fn thinking_reaches_no_part() {
    let expected = Verdict { cause: "The disk is full.".into(), ..Verdict::default() };
    for (opening, closing) in [
        ("<think>", "</think>"),
        ("", "</think>"),
        ("<Thinking>\n", "\n</Thinking>\n"),
        ("<think>DNS?</think>\n<think>", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
    ] {
        for said in ["**Cause:** The disk is full.", "The disk is full."] {
            let answer = format!("{opening}A draft.\n**Cause:** maybe DNS{closing}{said}");
            assert_eq!(Verdict::read(&answer), expected, "{answer}");
        }
    }
    assert_eq!(Verdict::read("The disk is full.\n<think>\nCause: maybe DNS"), expected);
    assert_eq!(Verdict::read("<think>\nCause: maybe DNS"), Verdict::default());
    let quoted = Verdict::read("**Cause:** The parser fails on `</think>` and <think> in replies.");
    assert_eq!(quoted.cause, "The parser fails on </think> and <think> in replies.");
}

#[test]
fn what_fits_no_part_stays_in_the_rest() {
    let verdict = Verdict::read(
        "I looked.\n\nCause: A bad tag.\nIt came with v2.\nConfidence: medium (no logs)\n## Timeline\n09:00\n## Fix\nRoll back.\n## Fix\nAgain.",
    );
    assert_eq!((&*verdict.cause, verdict.confidence), ("A bad tag.", Some(Confidence::Medium)));
    assert_eq!(
        verdict.rest,
        "I looked.\n\nIt came with v2.\n\n**Confidence:** medium (no logs)\n\n## Timeline\n09:00\n\n## Fix\nAgain."
    );
    let verdict = Verdict::read(r#"Here: {"cause": "A bad tag.", "impact": {"pods": 3}} Bye."#);
    assert_eq!(verdict.rest, "Here:\n\n**impact:**\n\n- pods: 3\n\nBye.");
}

#[test]
fn labels_in_code_and_in_a_sections_points_open_nothing() {
    let evidence =
        "```\n# Fix\nCause: in a log\n```\n- Cause: timeout\n### Logs\n{\"cause\": \"x\"}";
    let verdict = Verdict::read(&format!("## Evidence\n{evidence}\n## Cause\nDNS."));
    assert_eq!((&*verdict.evidence, &*verdict.cause, &*verdict.fix), (evidence, "DNS.", ""));
}

#[test]
fn the_label_nearest_to_the_prompts_opens_its_part() {
    for answer in [
        "Finding: the node is fine.\n\n**Cause:** OOM",
        "**Finding:** the node is fine.\n\nCause: OOM",
        "Cause: the node is fine.\n\n**Cause:** OOM",
        "**Root cause:** OOM\n\nCause: the node is fine.",
        "## Root cause\nOOM\n## Notes\n> **Cause:** the node is fine.",
    ] {
        let verdict = Verdict::read(answer);
        assert!(verdict.cause == "OOM" && verdict.rest.contains("the node is fine."), "{answer}");
    }
}

#[test]
fn a_long_cause_is_clipped_and_kept_in_the_rest() {
    let cause = "word ".repeat(200);
    let verdict = Verdict::read(&format!("Cause: {cause}"));
    assert!(verdict.cause.len() < 410 && verdict.cause.ends_with('…'));
    assert_eq!(verdict.rest, cause.trim());
}

#[test]
fn graph_markers_and_tool_images_are_stripped() {
    let reply = fixture("captures/holmes-chat-success-with-tool-calls.json");
    let reply: serde_json::Value = serde_json::from_str(&reply).unwrap();
    let verdict = Verdict::read(reply["analysis"].as_str().unwrap());
    assert_eq!(verdict.cause, "Both checkout pods in shop are Pending and have no node.");
    assert_eq!(verdict.evidence, "- The pod list shows NODE `<none>` for each.");
    let answer = r#"See ![CPU at 14:30](tool-image://call_1).<<{"type": "promql", "title": "a < b"}>> Run cat <<EOF >> f"#;
    assert_eq!(Verdict::read(answer).rest, "See CPU at 14:30. Run cat <<EOF >> f");
}

#[test]
fn a_check_fails_only_when_it_says_so() {
    use CheckResult::{Failed, Passed, Unknown};
    for (answer, expected) in [
        ("**Passed:** true\n\n**Rationale:** All ready.", Passed),
        ("passed: ✅ Yes, all of them", Passed),
        ("Done.\n```json\n{\"passed\": true, \"rationale\": \"All ready.\"}\n```", Passed),
        (r#"{"rationale": "One is down.", "passed": false}"#, Failed),
        (r#"{"passed": "False"}"#, Failed),
        ("## Passed\nno\n## Rationale\nOne is down.", Failed),
        ("**Passed:** unknown", Unknown),
        ("**Passed:** true, false or unknown", Unknown),
        ("Passed: no issues found", Unknown),
        (r#"{"passed": null}"#, Unknown),
        (r#"{"passed": fal"#, Unknown),
        ("Passed: yes (liveness)\n\n**Passed:** false\n\n**Rationale:** db is down", Failed),
        ("<think>\npassed: true\nwait, no\n</think>\n{\"passed\": false}", Failed),
        ("<think>\npassed: false\n</think>\n**Passed:** true", Passed),
        ("<think>\npassed: true", Unknown),
        ("**Passed:** true\n\n**Passed:** false because one is down", Unknown),
        ("## Passed\nyes\n## Passed\n\nno", Unknown),
        ("Passed: yes\n```json\n{\"passed\": false}\n```", Unknown),
        (r#"{"passed": true} No: {"passed": false}"#, Unknown),
        ("**Passed:** true\n## Evidence\nPassed: 12 probes\n```\npassed: false\n```", Passed),
        ("Nothing failed.", Unknown),
        ("", Unknown),
    ] {
        assert_eq!(read_check(answer).0, expected, "{answer}");
    }
    let (_, verdict) = read_check(r#"{"rationale": "One is down.", "passed": false}"#);
    assert_eq!(verdict, Verdict { cause: "One is down.".into(), ..Verdict::default() });
}

/// Pieces of answers, where each `§` becomes a word of its own.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "§", "§", "\n", "\n", "\n", " ", "## ", "### ", "- ", "**", "```", "```json\n", ":", "：", "(", ")", ",", " - ", "é",
    "Cause", "Cause: ", "Confidence: ", "high", "Evidence", "Fix", "Not checked", "Passed: ", "true", "Rationale: ", "원인",
    "{", "}", "\"", "<<", ">>", r#"{"cause": "§", "fix": ["§", {"§": "§"}], "§": "§", "root_cause": "§"}"#,
];

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn no_word_of_an_answer_is_lost(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40)) {
        let template = pieces.concat();
        let words: Vec<_> = (0..template.matches('§').count()).map(|n| format!("w{n}w")).collect();
        let answer = words.iter().fold(template, |answer, word| answer.replacen('§', word, 1));
        for verdict in [Verdict::read(&answer), read_check(&answer).1] {
            prop_assert!(!verdict.cause.contains('\n'));
            let all = [verdict.cause, verdict.evidence, verdict.fix, verdict.not_checked, verdict.rest].join(" ");
            for word in &words {
                prop_assert!(all.contains(word), "{word} of {answer:?} is not in {all:?}");
            }
        }
    }
}
