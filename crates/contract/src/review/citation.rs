//! Checking that the code which a reviewer quotes is really in the file.

use crate::{
    Remark, RepoPath,
    secrets::{KnownSecrets, mask_file},
};

impl Remark {
    /// Looks for the quote in `versions`, the cited file's text after and before the change. If it is on another line,
    /// the line is corrected. If it is not found, or the file has no version, the remark is marked unconfirmed.
    ///
    /// Spacing and a diff's `+` and `-` marks do not count. A secret of those texts that the remark repeats is masked.
    pub fn check_citation(&mut self, versions: &[impl AsRef<str>]) {
        self.unconfirmed = self.file.is_some() && versions.is_empty();
        let Some(path) = self.file.as_deref().map(RepoPath::from) else {
            return;
        };

        let mut secrets = KnownSecrets::default();
        for version in versions {
            secrets.learn(&path, version.as_ref());
        }
        self.mask(&secrets);

        let Some(quote) = &self.quote else { return };
        let without_marks: String = quote
            .lines()
            .map(|line| line.strip_prefix(['+', '-']).unwrap_or(line))
            .collect();
        for version in versions {
            // The quote is masked, so the file must be masked in the same way for the two to match.
            let masked = mask_file(&path, version.as_ref());
            let text = secrets.mask(&masked);
            for spelling in [quote, &without_marks] {
                if let Some(line) = nearest_line(&text, spelling, self.line) {
                    self.line = Some(line);
                    return;
                }
            }
        }
        self.unconfirmed = true;
    }

    /// Masks `secrets` in each of its texts.
    pub fn mask(&mut self, secrets: &KnownSecrets) {
        for text in [&mut self.title, &mut self.scenario, &mut self.fix] {
            *text = secrets.mask(text).into_owned();
        }
        if let Some(quote) = &mut self.quote {
            *quote = secrets.mask(quote).into_owned();
        }
    }
}

/// The line of the match that is nearest to `cited`: `cited` itself if a match covers it.
fn nearest_line(text: &str, quote: &str, cited: Option<u32>) -> Option<u32> {
    let quote: String = quote.split_whitespace().collect();
    let quote = quote.trim_end_matches('…');
    if quote.is_empty() {
        return None;
    }

    let mut without_spaces = String::new();
    let mut line_ends = Vec::new();
    for line in text.lines() {
        without_spaces.extend(line.split_whitespace());
        line_ends.push(without_spaces.len());
    }
    let line_at = |offset| line_ends.partition_point(|&end| end <= offset) as u32 + 1;

    let cited = cited.unwrap_or(0);
    let mut first_lines = Vec::new();
    for (start, _) in without_spaces.match_indices(quote) {
        let first_line = line_at(start);
        let last_line = line_at(start + quote.len() - 1);
        if (first_line..=last_line).contains(&cited) {
            return Some(cited);
        }
        first_lines.push(first_line);
    }
    first_lines
        .into_iter()
        .min_by_key(|line| line.abs_diff(cited))
}
