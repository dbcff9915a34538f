//! The packages in each format of lock file.

use serde_json::Value;

use super::Package;

/// The packages in the lock file with this `name`. `None` if none can be found in it.
pub(super) fn parse(name: &str, text: &str) -> Option<Vec<Package>> {
    let packages = match name {
        "go.sum" | "go.work.sum" => text.lines().filter_map(go_module).collect(),
        "bun.lock" => text.lines().filter_map(bun_package).collect(),
        "yarn.lock" => blocks(text, 0).filter_map(yarn_package).collect(),
        "pnpm-lock.yaml" => package_blocks(text).filter_map(pnpm_package).collect(),
        "pubspec.lock" => package_blocks(text).filter_map(dart_package).collect(),
        "Gemfile.lock" => blocks(text, 4).filter_map(gem).collect(),
        _ if text.trim_start().starts_with('{') => {
            let mut packages = Vec::new();
            add_json_packages(&mut packages, "", &serde_json::from_str(text).ok()?);
            packages
        }
        _ => toml_packages(text)?,
    };
    (!packages.is_empty()).then_some(packages)
}

fn package(name: &str, version: &str, details: &str) -> Package {
    Package {
        name: name.to_owned(),
        version: version.to_owned(),
        details: details.trim().to_owned(),
    }
}

/// Cargo, uv, Poetry and PDM have a `[[package]]` table for each.
fn toml_packages(text: &str) -> Option<Vec<Package>> {
    let document: Value = toml_edit::de::from_str(text).ok()?;
    let mut packages = Vec::new();
    for table in document["package"].as_array()? {
        // A project whose version is computed has none here.
        let version = table["version"].as_str().unwrap_or("no version");
        packages.push(package(
            table["name"].as_str()?,
            version,
            &table.to_string(),
        ));
    }
    Some(packages)
}

/// npm, Composer, Pipenv, NuGet and Swift all have an object with a version for each, named inside it or by its `key`.
fn add_json_packages(packages: &mut Vec<Package>, key: &str, value: &Value) {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(items) => {
            for item in items {
                add_json_packages(packages, key, item);
            }
            return;
        }
        _ => return,
    };

    let version = [
        &value["version"],
        &value["state"]["version"],
        &value["resolved"],
    ]
    .into_iter()
    .find_map(Value::as_str);
    // These list packages by name, and one of them may be called `version`.
    let is_list = key.is_empty()
        || key.to_lowercase().ends_with("dependencies")
        || key.starts_with("require");
    match version {
        Some(version) if !is_list => {
            let in_key = key.rsplit("node_modules/").next().unwrap_or(key);
            let name = value["name"]
                .as_str()
                .or(value["identity"].as_str())
                .unwrap_or(in_key);
            packages.push(package(
                name,
                version.trim_start_matches("=="),
                &value.to_string(),
            ));
            add_json_packages(packages, "dependencies", &value["dependencies"]);
        }
        _ => {
            for (key, inner) in fields {
                add_json_packages(packages, key, inner);
            }
        }
    }
}

fn go_module(line: &str) -> Option<Package> {
    let [name, version, hash] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(package(name, version.trim_end_matches("/go.mod"), hash))
}

fn bun_package(line: &str) -> Option<Package> {
    let (_, rest) = line.split_once("\": [\"")?;
    let (resolution, details) = rest.split_once('"')?;
    let (name, version) = split_at_version(resolution)?;
    Some(package(name, version, details))
}

fn yarn_package(block: &str) -> Option<Package> {
    let (ranges, details) = block.split_once('\n')?;
    let (name, _) = split_at_version(ranges.trim_start_matches('"'))?;
    Some(package(name, version_in(details)?, details))
}

fn pnpm_package(block: &str) -> Option<Package> {
    let (key, details) = block.split_once('\n')?;
    let key = key.trim().trim_end_matches(':').trim_matches(['\'', '"']);
    let (name, version) = split_at_version(key.trim_start_matches('/'))?;
    Some(package(name, version, details))
}

fn dart_package(block: &str) -> Option<Package> {
    let (name, details) = block.split_once(':')?;
    Some(package(name.trim(), version_in(details)?, details))
}

fn gem(block: &str) -> Option<Package> {
    let (name, rest) = block.split_once(" (")?;
    let (version, details) = rest.split_once(')')?;
    Some(package(name.trim(), version, details))
}

/// Splits `name@version`, in which the name may begin with the `@` of its scope.
fn split_at_version(text: &str) -> Option<(&str, &str)> {
    let (position, _) = text
        .match_indices('@')
        .find(|(position, _)| *position > 0)?;
    Some((&text[..position], &text[position + 1..]))
}

/// The value on the first line that is like `version: 1.2` or `version "1.2"`.
fn version_in(details: &str) -> Option<&str> {
    let value = details
        .lines()
        .find_map(|line| line.trim().strip_prefix("version"))?;
    Some(value.trim_matches([':', ' ', '"', '\'']))
}

/// The entries under `packages:` in a YAML file. pnpm writes several documents into one file, each with its own.
fn package_blocks(text: &str) -> impl Iterator<Item = &str> {
    blocks(text, 0)
        .filter(|section| section.starts_with("packages:"))
        .flat_map(|section| blocks(section, 2))
}

/// Each line that is indented by `depth`, with the lines below it that are indented further.
fn blocks(text: &str, depth: usize) -> impl Iterator<Item = &str> {
    let mut blocks = Vec::new();
    let mut start = None;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let indentation = line.len() - line.trim_start().len();
        if indentation <= depth && !line.trim().is_empty() {
            if let Some(start) = start {
                blocks.push(&text[start..offset]);
            }
            start = (indentation == depth).then_some(offset);
        }
        offset += line.len();
    }
    blocks.extend(start.map(|start| &text[start..]));
    blocks.into_iter()
}
