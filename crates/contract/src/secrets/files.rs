//! What a file's name says about its content.

use super::Syntax;
use crate::RepoPath;

const SECRET_NAMES: &[&str] = &[
    ".dockercfg",
    ".envrc",
    ".git-credentials",
    ".htpasswd",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".dev.vars",
    "_netrc",
    "credentials",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "kubeconfig",
    ".credentials.json",
    ".vault-token",
];
const SECRET_ENDINGS: &[&str] = &[
    ".env",
    ".jks",
    ".kdbx",
    ".key",
    ".kubeconfig",
    ".keystore",
    ".p12",
    ".p8",
    ".pem",
    ".pfx",
    ".ppk",
    ".tfstate",
    ".tfstate.backup",
    ".tfvars",
    ".tfvars.json",
];
/// The names of data files that hold secrets, without their extension.
const SECRET_STEMS: &[&str] = &[
    "secret",
    "secrets",
    "credentials",
    "service-account",
    "kubeconfig",
];
const DATA_EXTENSIONS: &[&str] = &["ini", "json", "toml", "yaml", "yml"];
/// A file with one of these holds placeholders, not secrets.
const SAMPLE_EXTENSIONS: &[&str] = &["dist", "example", "sample", "template"];
/// What editors and people add to the name of a copy.
const COPY_ENDINGS: &[&str] = &[
    "~", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".copy", " copy", ".tmp",
];
/// What follows `env.` in the name of an env file that has lost its leading dot.
const STAGES: &[&str] = &[
    "local",
    "dev",
    "development",
    "staging",
    "prod",
    "production",
];
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cjs", "cpp", "cs", "cts", "dart", "ex", "exs", "go", "h", "java", "js", "jsx",
    "kt", "lua", "md", "mjs", "mts", "php", "pl", "py", "rb", "rs", "scala", "svelte", "swift",
    "ts", "tsx", "vue",
];
const SETTINGS_EXTENSIONS: &[&str] = &[
    "cfg",
    "cnf",
    "conf",
    "config",
    "hcl",
    "ini",
    "json",
    "plist",
    "properties",
    "service",
    "tf",
    "toml",
    "xml",
    "yaml",
    "yml",
];

/// Whether a file holds secrets by its kind. Such a file is hashed and named, never stored or sent.
///
/// ```
/// use codex_peek_contract::secrets::is_secret_file;
///
/// assert!(is_secret_file(&"app/.env.local".into()));
/// assert!(!is_secret_file(&".env.example".into()));
/// assert!(!is_secret_file(&".env.ts".into()));
/// ```
pub fn is_secret_file(path: &RepoPath) -> bool {
    let name = lower_case_name(path);
    let copied_from = COPY_ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending));
    // `env` alone may be a script, but `env.bak` is a saved `.env`.
    if copied_from == Some("env") {
        return true;
    }

    let has_secret_name = |name: &str| is_secret_name(name) || is_env_file(name);
    let is_secret = has_secret_name(&name) || copied_from.is_some_and(has_secret_name);
    is_secret && !is_workflow(path)
}

fn is_secret_name(name: &str) -> bool {
    let (stem, extension) = split_extension(name);
    SECRET_NAMES.contains(&name)
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (SECRET_STEMS.contains(&stem.trim_start_matches('.'))
            && DATA_EXTENSIONS.contains(&extension))
}

/// Whether it is a variant of `.env`, such as `.env.local`, `.env-old`, `.env2` or `env.production`.
fn is_env_file(name: &str) -> bool {
    let (stem, extension) = split_extension(name);
    if stem == "env" {
        return STAGES.contains(&extension);
    }

    let is_variant = name
        .strip_prefix(".env")
        .is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
    let is_sample = SAMPLE_EXTENSIONS
        .iter()
        .any(|ending| name.ends_with(ending));
    is_variant && !is_sample && !SOURCE_EXTENSIONS.contains(&extension)
}

/// A CI workflow or action is code, whatever it is called.
fn is_workflow(path: &RepoPath) -> bool {
    const FOLDERS: &[&str] = &[
        ".github/",
        ".gitea/workflows/",
        ".forgejo/workflows/",
        ".gitlab/ci/",
        ".circleci/",
    ];

    let text = path.to_string();
    let is_yaml = text.ends_with(".yml") || text.ends_with(".yaml");
    let is_below = |folder: &&str| text.starts_with(folder) || text.contains(&format!("/{folder}"));
    is_yaml && FOLDERS.iter().any(is_below)
}

pub(super) fn syntax_of(path: &RepoPath) -> Syntax {
    let name = lower_case_name(path);
    let (_, extension) = split_extension(&name);
    let is_settings = SETTINGS_EXTENSIONS.contains(&extension)
        || SAMPLE_EXTENSIONS.contains(&extension)
        || name.starts_with("dockerfile")
        || is_rc_file(&name);
    if is_settings {
        Syntax::Settings
    } else {
        Syntax::Unknown
    }
}

/// Whether it is named like `.msmtprc`. Those of shells and editors are programs.
fn is_rc_file(name: &str) -> bool {
    let name = name.trim_start_matches('.');
    name.ends_with("rc")
        && !name.contains('.')
        && !name.ends_with("shrc")
        && !name.ends_with("vimrc")
}

fn lower_case_name(path: &RepoPath) -> String {
    String::from_utf8_lossy(path.file_name()).to_lowercase()
}

fn split_extension(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or((name, ""))
}
