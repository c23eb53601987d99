//! The words that open the parts of an answer. The prompt asks for the English ones, but models translate them.

use crate::report::{CheckResult, Confidence};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Cause,
    Confidence,
    Evidence,
    Fix,
    NotChecked,
    Passed,
    Rationale,
}

/// The first word of each is the prompt's.
#[rustfmt::skip]
const PARTS: &[(Part, &[&str])] = &[
    (Part::Cause, &[
        "cause", "root cause", "rootcause", "likely cause", "probable cause", "common cause",
        "ursache", "causa", "causa raíz", "causa raiz", "cause racine", "причина", "원인", "근본 원인", "原因", "根本原因",
        "grundursache", "hauptursache", "causa principale", "cause première", "oorzaak", "przyczyna", "первопричина", "根因",
    ]),
    (Part::Confidence, &[
        "confidence", "confidence level", "konfidenz", "confianza", "confiança", "confiance", "уверенность",
        "신뢰도", "확신도", "確信度", "信頼度", "置信度",
    ]),
    (Part::Evidence, &[
        "evidence", "key evidence", "supporting evidence", "belege", "evidencia", "evidências", "preuves",
        "доказательства", "근거", "증거", "根拠", "証拠", "证据",
    ]),
    (Part::Fix, &[
        "fix", "suggested fix", "recommended fix", "how to fix", "remediation", "solution", "next steps",
        "fix options", "recommendation", "recommendations", "recommended actions",
        "lösung", "behebung", "solución", "correção", "correctif", "решение", "조치", "해결 방법", "해결책",
        "対処", "修正方法", "修复", "解决方案",
    ]),
    (Part::NotChecked, &[
        "not checked", "notchecked", "what was not checked", "unchecked", "not verified", "nicht geprüft",
        "no comprobado", "no verificado", "não verificado", "non vérifié", "не проверено", "미확인",
        "확인하지 못한 것", "확인하지 않은 항목", "未確認", "未检查",
    ]),
    (Part::Passed, &["passed", "bestanden", "통과", "合格", "通过"]),
    (Part::Rationale, &["rationale", "begründung", "이유", "理由"]),
];

#[rustfmt::skip]
const CONFIDENCES: &[(Confidence, &[&str])] = &[
    (Confidence::High, &["high", "very high", "hoch", "alta", "élevée", "haute", "высокая", "높음", "高", "高い"]),
    (Confidence::Medium, &["medium", "moderate", "mittel", "media", "média", "moyenne", "средняя", "중간", "보통", "中"]),
    (Confidence::Low, &["low", "very low", "niedrig", "baja", "baixa", "faible", "низкая", "낮음", "低", "低い"]),
];

#[rustfmt::skip]
const RESULTS: &[(CheckResult, &[&str])] = &[
    (CheckResult::Passed, &["true", "yes", "pass", "passed", "ja", "sí", "sim", "oui", "да", "예", "はい", "是"]),
    (CheckResult::Failed, &["false", "no", "fail", "failed", "nein", "não", "non", "нет", "아니오", "아니요", "いいえ", "否"]),
    (CheckResult::Unknown, &["unknown"]),
];

/// Longer than any entry with its decoration.
const MAX_BYTES: usize = 100;

fn look_up<T: Copy>(table: &[(T, &[&str])], text: &str) -> Option<T> {
    let text = Some(text).filter(|text| text.len() <= MAX_BYTES)?;
    let word =
        text.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase().replace(['_', '-'], " ");
    table.iter().find(|(_, words)| words.contains(&word.as_str())).map(|(value, _)| *value)
}

/// The part that a heading, label or key opens. `원인 (Cause)` may give it twice.
pub(super) fn part(label: &str) -> Option<Part> {
    let worded = || (names_the_cause(label) || is_among(SUMMARIES, label)).then_some(Part::Cause);
    look_up(PARTS, label).or_else(worded).or_else(|| {
        let (translated, english) = label.split_once('(')?;
        let is_other_script = !translated.contains(|c: char| c.is_ascii_alphabetic());
        let is_translation = is_other_script || look_up(PARTS, translated).is_some();
        look_up(PARTS, english)
            .filter(|_| is_translation && translated.split_whitespace().count() <= 5)
    })
}

/// They stand in for the cause when no label names it.
#[rustfmt::skip]
const SUMMARIES: &[&str] = &["finding", "diagnosis", "conclusion", "summary", "verdict", "tl;dr", "tldr", "bottom line", "why"];

fn is_among(words: &[&str], label: &str) -> bool {
    look_up(&[((), words)], label).is_some()
}

/// Such as `Root cause confirmed` and `Conclusions and Possible Root Causes`, but not `Causes ruled out`.
fn names_the_cause(label: &str) -> bool {
    #[rustfmt::skip]
    const BESIDE: &[&str] = &[
        "root", "the", "and", "most", "likely", "probable", "possible", "potential", "primary", "main", "actual", "direct",
        "immediate", "underlying", "suspected", "confirmed", "identified", "found", "analysis", "summary", "conclusion",
        "conclusions", "investigation", "complete", "s",
    ];
    let label = if label.len() <= MAX_BYTES { label.to_lowercase() } else { return false };
    let words = label.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let others: Vec<_> = words.filter(|word| !BESIDE.contains(word)).collect();
    matches!(others[..], ["cause" | "causes"])
}

/// How far a label is from what the prompt asks for. Of two for one part, the lower opens it.
pub(super) type Distance = [bool; 5];

pub(super) fn distance(label: &str, is_marked: bool) -> Distance {
    let is_loose = is_among(SUMMARIES, label) || is_among(&["solution", "next steps"], label);
    // `Root cause analysis` is often the title of the whole answer.
    let is_title = label.to_ascii_lowercase().contains("analysis");
    let is_worded = look_up(PARTS, label).is_none();
    let is_asked = PARTS.iter().any(|(_, words)| label.eq_ignore_ascii_case(words[0]));
    [is_title, is_loose, !is_marked, is_worded, !is_asked]
}

/// A value, and whether the text says more than that.
pub(super) type Reading<T> = Option<(T, bool)>;

pub(super) fn confidence(text: &str) -> Reading<Confidence> {
    first_clause(CONFIDENCES, text)
}

pub(super) fn result(text: &str) -> Reading<CheckResult> {
    first_clause(RESULTS, text)
}

/// The whole clause must be the value: `no issues found` is not `no`. Nor is `true, false or unknown` a choice.
fn first_clause<T: Copy>(table: &[(T, &[&str])], text: &str) -> Reading<T> {
    let ends = ['\n', ',', '.', ';', ':', '(', '—', '–', '。', '，', '、', '（'];
    let (clause, more) = text.split_once(ends).unwrap_or((text, ""));
    let (clause, aside) = clause.split_once(" - ").unwrap_or((clause, ""));
    let lists_choices = more.split(" or ").take(2).all(|choice| look_up(table, choice).is_some());
    let value = look_up(table, clause).filter(|_| !lists_choices)?;
    let says_more = clause.chars().any(char::is_numeric)
        || aside.chars().chain(more.chars()).any(char::is_alphanumeric);
    Some((value, says_more))
}
