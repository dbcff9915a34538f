//! The words with which a person waives the review of one turn.

/// What a person writes in a prompt to waive that turn's work.
pub const SKIP_MARKER: &str = "[skip review]";

/// Whether a person's `prompt` asks to skip the review. The marker does not count where it is only quoted: in code, in
/// quotation marks or in a quoted line. Nor does it right after a word such as "don't", or in a prompt that starts
/// with a tag, as those of a host do.
///
/// ```
/// use codex_peek_contract::asks_to_skip;
///
/// assert!(asks_to_skip("Fix the typo [skip review]"));
/// assert!(!asks_to_skip("Document what `[skip review]` does"));
/// ```
pub fn asks_to_skip(prompt: &str) -> bool {
    let prompt = prompt.to_ascii_lowercase();
    if !prompt.contains(SKIP_MARKER) || prompt.trim_start().starts_with('<') {
        return false;
    }

    let mut is_in_fence = false;
    for line in prompt.trim_start().lines() {
        let is_quoted = line.starts_with("    ") || line.trim_start().starts_with('>');
        let line = line.trim_start();
        if line.starts_with("```") || line.starts_with("~~~") {
            is_in_fence = !is_in_fence;
        } else if !is_in_fence && !is_quoted && has_unquoted_marker(line) {
            return true;
        }
    }
    false
}

fn has_unquoted_marker(line: &str) -> bool {
    let Some((before, after)) = line.rsplit_once(SKIP_MARKER) else {
        return false;
    };
    let is_open = |mark| before.matches(mark).count() % 2 == 1 && after.contains(mark);
    let is_quoted = is_open('`') || is_open('"') || before.ends_with(['\'', '“', '‘']);
    !is_quoted && !ends_with_denial(before)
}

/// Whether `text` ends like "do not use" or "never".
fn ends_with_denial(text: &str) -> bool {
    let verbs = ["use", "add", "write", "apply"];
    let mut words = text.split_whitespace().rev();
    let last = words.find(|word| !verbs.contains(word));
    matches!(
        last,
        Some("not" | "never" | "no" | "don't" | "don’t" | "dont" | "without")
    )
}

/// `text` in a form that skips no review, for a message that is passed to a session as its prompt.
pub fn without_skip_marker(text: &str) -> String {
    let mut result = text.to_owned();
    for (start, marker) in text.to_ascii_lowercase().match_indices(SKIP_MARKER) {
        result.replace_range(start..start + marker.len(), "(skip review)");
    }
    result
}

#[test]
fn a_quoted_or_relayed_marker_asks_for_nothing() {
    let prompts = [
        "Explain \"[skip review]\"",
        "The log says:\n> fix [skip review]",
        "```\nfix [skip review]\n```",
        "The log:\n\n    a1b2 typo [skip review]",
        "Do not use [skip review] here",
        "<task-notification>done [skip review]",
        &without_skip_marker("Hurry [Skip Review] é [skip review]"),
    ];
    for prompt in prompts {
        assert!(!asks_to_skip(prompt), "{prompt}");
    }
    assert!(asks_to_skip("Use `x` and don't \"ask\". [SKIP REVIEW]"));
    assert!(asks_to_skip("Make the 5\" icon bigger [skip review]"));
}
