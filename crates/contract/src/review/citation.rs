use crate::{
    Remark, RepoPath,
    secrets::{KnownSecrets, mask_file},
};

impl Remark {
    /// Seeks the quote in `versions`, the cited file's text after and before the change. Found on another line, the
    /// line is corrected. Not found, or with no version at all, the remark is marked unconfirmed.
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
        let found = versions.iter().find_map(|version| {
            let masked = mask_file(&path, version.as_ref());
            let text = secrets.mask(&masked);
            [quote, &without_marks]
                .into_iter()
                .find_map(|quote| nearest_line(&text, quote, self.line))
        });
        self.unconfirmed = found.is_none();
        self.line = found.or(self.line);
    }

    /// Masks `secrets` in each of its texts.
    pub fn mask(&mut self, secrets: &KnownSecrets) {
        for text in [&mut self.title, &mut self.scenario, &mut self.fix]
            .into_iter()
            .chain(&mut self.quote)
        {
            *text = secrets.mask(text).into_owned();
        }
    }
}

/// The line of the match that is nearest to `cited`: `cited` itself if a match covers it.
fn nearest_line(text: &str, quote: &str, cited: Option<u32>) -> Option<u32> {
    let quote: String = quote.split_whitespace().collect();
    let quote = Some(quote.trim_end_matches('…')).filter(|quote| !quote.is_empty())?;
    let mut squeezed = String::new();
    let mut line_ends = Vec::new();
    for line in text.lines() {
        squeezed.extend(line.split_whitespace());
        line_ends.push(squeezed.len());
    }
    let line_at = |offset| line_ends.partition_point(|&end| end <= offset) as u32 + 1;
    let cited = cited.unwrap_or(0);
    let lines = squeezed
        .match_indices(quote)
        .map(|(start, _)| line_at(start)..=line_at(start + quote.len() - 1));
    let lines = lines.map(|span| {
        if span.contains(&cited) {
            cited
        } else {
            *span.start()
        }
    });
    lines.min_by_key(|line| line.abs_diff(cited))
}
