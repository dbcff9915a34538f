//! The path by which the hooks run this program.

use std::{path::Path, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_installer::stable_program;

use crate::sys::{Environment, Error, Result, process};

/// The folders in which npx, pnpm and uv keep a program that is only run once.
const CACHES: [&str; 5] = [
    "_npx",
    "pnpm/dlx",
    "pnpm-cache/dlx",
    "archive-v0",
    "environments-v2",
];

/// `invoked` is the name or path by which the program was started in `cwd`.
pub(super) fn find(environment: &Environment, invoked: &Path, cwd: &Path) -> Result<Utf8PathBuf> {
    let Some(program) = stable_program(invoked.as_os_str(), environment.get("PATH"), cwd) else {
        let invoked = invoked.display();
        return Err(Error::Invalid(format!(
            "the hooks need the full UTF-8 path of {invoked}, which cannot be found"
        )));
    };
    if cfg!(windows) && program.as_str().contains(' ') {
        return Ok(without_spaces(environment, &program).unwrap_or(program));
    }
    Ok(program)
}

/// Fails if `program` is where a package manager may delete it at any time.
pub(super) fn require_lasting(program: &Utf8Path) -> Result<()> {
    let is_cache = |folder: &Utf8Path| CACHES.iter().any(|cache| folder.ends_with(cache));
    if program.ancestors().any(is_cache) {
        return Err(Error::Refused(format!(
            "the hooks would run {program}, which is in a cache; install codex-peek first, and run that copy"
        )));
    }
    Ok(())
}

/// The path with the short names of its folders, since no way of quoting suits every shell that a host may use on
/// Windows. A drive need not have such names.
fn without_spaces(environment: &Environment, program: &Utf8Path) -> Option<Utf8PathBuf> {
    let folder = program.parent()?.as_std_path();
    let list_short_paths = environment.shell("for %I in (*.exe) do @echo %~sI", folder);
    let printed = process::output(list_short_paths, Duration::from_secs(20)).ok()?;

    // The file keeps its own name, by which our hooks are recognised.
    let short = Utf8PathBuf::from(printed.lines().next()?).with_file_name(program.file_name()?);
    (short.is_file() && !short.as_str().contains(' ')).then_some(short)
}
