//! The lines among a command's output that are no data.

/// How the lines start that kubectl and its filters write when they fail.
#[rustfmt::skip]
const ERRORS: &[&str] = &[
    "Error from server", "error: You must be logged in", "error: the server doesn't have", "error: Metrics API",
    "error: unknown ", "error: error from server", "Unable to connect to the server", "The connection to the server",
    "jq: error", "jq: parse error",
];
/// How the lines start that are neither data nor a failure.
#[rustfmt::skip]
pub(super) const REMARKS: &[&str] = &["No resources found", "No events found", "Warning: ", "See 'kubectl", "# ", "Defaulted container"];
#[rustfmt::skip]
const COMPLAINTS: &[&str] = &[
    "error: ", "Error: ", "bash: ", "/bin/bash: ", "sh: ", "/bin/sh: ", "curl: ", "wget: ", "cat: ", "ls: ", "grep: ", "FATA[",
    "command terminated with",
];

pub(super) fn starts_with_any(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.starts_with(start))
}

pub(super) fn is_error(line: &str) -> bool {
    starts_with_any(line, ERRORS) || (line.starts_with('E') && line.contains(" memcache.go:"))
}

pub(super) fn is_complaint(line: &str) -> bool {
    is_error(line) || starts_with_any(line, COMPLAINTS)
}

/// A line of kubectl's that is no data. Earlier releases of Holmes head the two streams.
pub(super) fn is_remark(line: &str) -> bool {
    is_error(line)
        || starts_with_any(line, REMARKS)
        || matches!(line, "stdout:" | "stderr:")
        || line.starts_with("Command `")
}

/// The namespace of each request to which the API server gave nothing.
pub(super) fn unanswered(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        if let Some(rest) = line.strip_prefix("No resources found in ") {
            return rest.split(' ').next();
        }
        let rest = line.strip_prefix("Error from server (Forbidden)")?;
        rest.rsplit_once("in the namespace \"")?.1.split('"').next()
    })
}
