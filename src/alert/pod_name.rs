//! Undoes the way Kubernetes names pods. Looser alphabets or a second pass would eat real words (`-redis`).

use super::{Kind, Workload};

const SUFFIX_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
/// Words that a suffix could spell, once in 14 million pods.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "https", "http2", "httpd", "smtps", "smtpd", "pgsql", "mssql", "grpcs", "mqtts", "dhcpd", "dhcp4", "dhcp6",
    "snmpd", "sftpd", "tftpd", "nfsv4",
];
/// A longer number is an id, not a replica's.
const MAX_ORDINAL_LENGTH: usize = 4;
/// A template hash is a 32-bit number with each decimal digit re-encoded.
const HASH_ALPHABET: &str = "456789bcdf";
const STAMP_LENGTH: usize = 8;
/// Kubernetes cuts a generated name's prefix to this length before it adds the suffix.
const MAX_PREFIX: usize = 58;

/// The workload that a pod's name points to. `node` is the pod's node, which names a static pod.
pub fn workload_of_pod(pod: &str, node: Option<&str>) -> Workload {
    let prefix = strip_tail(pod, is_suffix);
    let as_kind = |kind| move |name| Workload::new(kind, name);
    let static_pod = node
        .and_then(|node| pod.strip_suffix(node)?.strip_suffix('-'))
        .filter(|name| !name.is_empty());
    static_pod
        .map(as_kind(Kind::StaticPod))
        .or_else(|| prefix.and_then(strip_stamp_and_index).map(as_kind(Kind::CronJob)))
        .or_else(|| strip_tail(prefix?, |tail| is_hash(tail, 6)).map(as_kind(Kind::Deployment)))
        .or_else(|| cut_name(pod))
        .or_else(|| prefix.map(as_kind(Kind::Generated)))
        .or_else(|| strip_tail(pod, is_ordinal).map(as_kind(Kind::StatefulSet)))
        .unwrap_or_else(|| Workload::new(Kind::Pod, pod))
}

pub(super) fn workload_of_replica_set(name: &str) -> Workload {
    match strip_tail(name, |tail| is_hash(tail, 6)) {
        Some(deployment) => Workload::new(Kind::Deployment, deployment),
        None => Workload::new(Kind::ReplicaSet, name),
    }
}

pub(super) fn is_cut(pod: &str) -> bool {
    cut_name(pod).is_some()
}

/// Whether the cut may have taken the end of the workload's own name.
pub(super) fn has_lost_its_end(pod: &str) -> bool {
    cut_name(pod).is_some_and(|cut| cut.name.len() == MAX_PREFIX)
}

/// A name whose prefix was cut, so that only the start of its hash or stamp is left, if any.
fn cut_name(pod: &str) -> Option<Workload> {
    let (prefix, _) = pod.split_at_checked(MAX_PREFIX).filter(|(_, suffix)| is_suffix(suffix))?;
    Some(if let Some(name) = strip_tail(prefix, |tail| is_hash(tail, 1)) {
        Workload::new(Kind::Deployment, name)
    } else if let Some(name) = strip_tail(prefix, |tail| starts_a_stamp(tail, 5)) {
        Workload::new(Kind::CronJob, name)
    } else {
        Workload::new(Kind::Generated, prefix.trim_end_matches('-'))
    })
}

/// The CronJob that started a Job named `<name>-<minutes since 1970>`.
pub(super) fn strip_stamp(job: &str) -> Option<&str> {
    strip_tail(job, |tail| starts_a_stamp(tail, STAMP_LENGTH))
}

fn strip_stamp_and_index(prefix: &str) -> Option<&str> {
    strip_stamp(prefix).or_else(|| strip_stamp(strip_tail(prefix, is_number)?))
}

fn strip_tail(name: &str, is_tail: impl Fn(&str) -> bool) -> Option<&str> {
    name.rsplit_once('-')
        .filter(|(head, tail)| !head.is_empty() && is_tail(tail))
        .map(|(head, _)| head)
}

fn is_suffix(text: &str) -> bool {
    text.len() == SUFFIX_LENGTH
        && text.chars().all(|c| SUFFIX_ALPHABET.contains(c))
        && !WORDS.contains(&text)
}

fn is_hash(text: &str, min_length: usize) -> bool {
    (min_length..=10).contains(&text.len()) && text.chars().all(|c| HASH_ALPHABET.contains(c))
}

/// Stamps run from 26000000 to 39999999 (2019 to 2046), which leaves out dates such as 20270102.
fn starts_a_stamp(text: &str, min_length: usize) -> bool {
    (min_length..=STAMP_LENGTH).contains(&text.len())
        && is_number(text)
        && ("26".."40").contains(&text)
}

fn is_ordinal(text: &str) -> bool {
    is_number(text) && text.len() <= MAX_ORDINAL_LENGTH && (text == "0" || !text.starts_with('0'))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}
