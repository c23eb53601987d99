//! Cuts text into the words that could be names, and knows which words are everybody's.

use std::{collections::HashSet, net::Ipv4Addr, ops::Range, sync::LazyLock};

/// No name in Kubernetes or DNS is longer.
pub(super) const MAX_BYTES: usize = 253;

pub(super) const fn is_separator(byte: u8) -> bool {
    matches!(byte, b'-' | b'_' | b'.')
}

/// Every byte of every output is tested so, and a table needs no branch for each kind of byte.
const IS_IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || is_separator(byte);
        byte += 1;
    }
    table
};

/// Runs of letters, digits and separators, except numbers, times and quantities. An IP address is a word.
pub(super) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            // Text from within a JSON string still has its escapes.
            while !bytes.get(at)?.is_ascii_alphanumeric() {
                at += match bytes[at..] {
                    [b'\\', b'n' | b't' | b'r' | b'\\', ..] => 2,
                    [b'\\', b'u', b'0' | b'2', ..] => 6,
                    _ => 1,
                };
            }
            let start = at;
            let mut letters = 0;
            while bytes.get(at).is_some_and(|byte| IS_IN_WORD[usize::from(*byte)]) {
                letters += usize::from(bytes[at] > b'9' && bytes[at] != b'_');
                at += 1;
            }
            let mut end = at;
            while is_separator(bytes[end - 1]) {
                end -= 1;
            }
            let is_word = match letters {
                0 => {
                    end - start >= "1.1.1.1".len()
                        && bytes[start..start + 4].contains(&b'.')
                        && is_address(&text[start..end])
                }
                _ => letters >= if bytes[start].is_ascii_digit() { 4 } else { 2 },
            };
            if is_word && end - start <= MAX_BYTES {
                return Some(start..end);
            }
        }
    })
}

pub(super) fn is_address(word: &str) -> bool {
    word.parse::<Ipv4Addr>().is_ok_and(|it| !it.is_loopback() && !it.is_unspecified())
}

/// Its shape alone shows that it is a name: `payroll-batch`, `salary_accounts`, `pay.example`. Constants, classes and
/// files of source code are none.
pub(super) fn is_compound(word: &str) -> bool {
    const SOURCES: &[&str] = &["py", "go", "js", "ts", "java", "rb", "rs", "yaml", "yml", "json"];
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.bytes().any(is_separator)
        && !word.bytes().any(|byte| byte.is_ascii_uppercase())
        && !word.rsplit_once('.').is_some_and(|(_, ending)| SOURCES.contains(&ending))
}

/// The names that are left as a generated ending is taken off, piece by piece: for `cart-7d9f8b6c5d-2xk9p` its
/// ReplicaSet and its Deployment.
pub(super) fn stems(word: &str) -> impl Iterator<Item = &str> {
    let stems = std::iter::successors(Some(word), |word| {
        let (stem, tail) = word.rsplit_once('-')?;
        let is_generated = tail.bytes().any(|byte| byte.is_ascii_digit())
            || (tail.len() == 5 && !tail.contains(['a', 'e', 'i', 'o', 'u', 'y']));
        Some(stem).filter(|_| is_generated && !tail.contains('.'))
    });
    stems.skip(1).take(3)
}

/// A word of English or of the trade, in small letters. A tenant may have named something so, but a sentence that
/// holds it is seldom about that.
pub(super) fn is_common(word: &str) -> bool {
    static COMMON: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("common_words.txt").split_whitespace().collect());
    let is_form = |(ending, base): &(&str, &str)| {
        word.strip_suffix(ending).is_some_and(|stem| COMMON.contains(&*format!("{stem}{base}")))
    };
    #[rustfmt::skip]
    let forms = [
        ("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e"), ("er", ""), ("er", "e"),
        ("ers", ""), ("ers", "e"),
    ];
    (word.len() < 8 && word.bytes().filter(u8::is_ascii_alphabetic).count() < 3)
        || COMMON.contains(word)
        || forms.iter().any(is_form)
}

/// Kubernetes and the add-ons that most clusters run, in small letters. Their names say nothing of any tenant.
pub(super) fn is_platform(word: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "default", "kubernetes", "kubelet", "apiserver", "coredns", "etcd", "containerd", "metrics-server", "node-exporter",
        "prometheus", "alertmanager", "grafana", "loki", "promtail", "tempo", "fluent-bit", "fluentd", "argocd", "helm", "holmes",
        "flux-system", "cert-manager", "ingress-nginx", "istio", "istiod", "istio-system", "istio-proxy", "cilium", "calico",
        "calico-node", "aws-node", "karpenter", "keda", "external-dns", "external-secrets", "pod-template-hash",
        "controller-revision-hash", "svc.cluster.local", "cluster.local", "kubernetes.default.svc", "docker.io", "github.com",
    ];
    NAMES.contains(&word)
        || word.starts_with("kube")
        || word.ends_with("kubernetes.io")
        || word.ends_with("k8s.io")
}
