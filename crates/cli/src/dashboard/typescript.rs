//! Generates `page/types.d.ts` from the JSON Schemas of the calls and their answers, and tests that
//! the checked-in file is current.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::Path,
};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use super::{answers::Answer, calls::Call};

const RENEW: &str = "RENEW_TYPES=1 cargo test -p codex-peek --bin codex-peek typescript";

/// The keywords that shape a type in a way that this module cannot translate.
const UNSUPPORTED_KEYWORDS: &[&str] = &["allOf", "if", "not", "prefixItems"];

#[test]
fn the_types_of_the_page_are_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/dashboard/page/types.d.ts");
    let generated = declarations();
    if env::var_os("RENEW_TYPES").is_some() {
        fs_err::write(&path, &generated).unwrap();
    }

    // Git may have checked the file out with Windows line endings.
    let checked_in = fs_err::read_to_string(&path).unwrap().replace("\r\n", "\n");
    assert!(
        checked_in == generated,
        "{} is stale. Renew it with `{RENEW}`, then run `npm run check`.",
        path.display()
    );
}

/// Returns the whole text of `types.d.ts`.
fn declarations() -> String {
    let answer_schema = schema_of::<Answer>(SchemaSettings::draft2020_12().for_serialize());
    let call_schema = schema_of::<Call>(SchemaSettings::draft2020_12().for_deserialize());

    let answers = answers_by_call(&answer_schema);
    let fields = fields_by_call(&call_schema);
    assert!(
        answers.keys().eq(fields.keys()),
        "`Call` and `Answer` must have variants of the same names"
    );

    let mut text = format!(
        "// This file is generated from the server's Rust types. Do not edit it. To renew it, run:\n// {RENEW}\n"
    );
    text += &interface("Calls", "What the server answers to each call.", &answers);
    text += &interface("Fields", "What the page sends with each call.", &fields);
    for (name, definition) in definitions(&[&answer_schema, &call_schema]) {
        text += &format!("\ntype {name} = {definition};\n");
    }
    text
}

fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> Value {
    settings.into_generator().into_root_schema_for::<T>().into()
}

fn answers_by_call(schema: &Value) -> BTreeMap<String, String> {
    let mut answers = BTreeMap::new();
    for variant in items(&schema["oneOf"]) {
        for (name, content) in entries(&variant["properties"]) {
            answers.insert(name.clone(), type_of(content));
        }
    }
    answers
}

fn fields_by_call(schema: &Value) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for variant in items(&schema["oneOf"]) {
        let mut variant = variant.clone();
        let properties = variant["properties"].as_object_mut().unwrap();
        let tag = properties.shift_remove("call").unwrap();
        let name = tag["const"].as_str().unwrap();
        fields.insert(name.to_owned(), type_of(&variant));
    }
    fields
}

/// Translates the named types that the schemas refer to.
fn definitions(schemas: &[&Value]) -> BTreeMap<String, String> {
    let mut definitions = BTreeMap::new();
    for schema in schemas {
        for (name, definition) in entries(&schema["$defs"]) {
            let translated = type_of(definition);
            if let Some(earlier) = definitions.insert(name.clone(), translated.clone()) {
                assert_eq!(
                    earlier, translated,
                    "`{name}` is read and written differently"
                );
            }
        }
    }
    definitions
}

fn interface(name: &str, comment: &str, members: &BTreeMap<String, String>) -> String {
    let mut lines = Vec::new();
    for (key, member) in members {
        lines.push(format!("{key}: {member};"));
    }
    format!("\n/** {comment} */\ninterface {name} {}\n", block(&lines))
}

fn type_of(schema: &Value) -> String {
    type_among(schema, &BTreeSet::new())
}

/// Translates a schema. If it is a variant of a union, `union_keys` holds the keys of all the variants.
fn type_among(schema: &Value, union_keys: &BTreeSet<&String>) -> String {
    for keyword in UNSUPPORTED_KEYWORDS {
        assert!(
            schema.get(keyword).is_none(),
            "`{keyword}` is not supported: {schema}"
        );
    }
    if let Some(constant) = schema.get("const") {
        return constant.to_string();
    }
    if let Some(values) = schema["enum"].as_array() {
        let literals: Vec<_> = values.iter().map(Value::to_string).collect();
        return literals.join(" | ");
    }

    // A flattened enum or a tagged struct puts several of these in one schema, and all of them hold.
    let mut parts = Vec::new();
    if let Some(reference) = schema["$ref"].as_str() {
        parts.push(reference.trim_start_matches("#/$defs/").to_owned());
    }
    for keyword in ["oneOf", "anyOf"] {
        if let Some(variants) = schema[keyword].as_array() {
            parts.push(union(variants));
        }
    }
    let has_properties = entries(&schema["properties"]).next().is_some();
    if parts.is_empty() || has_properties {
        parts.push(plain_type(schema, union_keys));
    }

    if parts.len() == 1 {
        return parts.remove(0);
    }
    format!("({})", parts.join(") & ("))
}

fn union(variants: &[Value]) -> String {
    let mut keys = BTreeSet::new();
    for variant in variants {
        keys.extend(entries(&variant["properties"]).map(|(key, _)| key));
    }

    let mut types = Vec::new();
    for variant in variants {
        types.push(type_among(variant, &keys));
    }
    types.join(" | ")
}

/// Translates the keyword `type`, which holds one name or a list of names.
fn plain_type(schema: &Value, union_keys: &BTreeSet<&String>) -> String {
    let names = match &schema["type"] {
        Value::Null => return "unknown".to_owned(),
        Value::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };

    let mut types = Vec::new();
    for name in names {
        types.push(match name.as_str().unwrap() {
            "integer" => "number".to_owned(),
            "array" => array(&schema["items"]),
            "object" => object(schema, union_keys),
            primitive => primitive.to_owned(),
        });
    }
    types.join(" | ")
}

fn array(item_schema: &Value) -> String {
    let item = type_of(item_schema);
    if item.contains(['|', '&']) {
        return format!("({item})[]");
    }
    format!("{item}[]")
}

fn object(schema: &Value, union_keys: &BTreeSet<&String>) -> String {
    let properties = &schema["properties"];
    if entries(properties).next().is_none() {
        return record(schema);
    }

    let mut lines = Vec::new();
    for (key, property) in entries(properties) {
        let is_required = items(&schema["required"]).any(|required| required == key);
        let mark = if is_required { "" } else { "?" };
        lines.push(format!("{key}{mark}: {};", type_of(property)));
    }

    // Declaring the other variants' keys as absent lets the page tell variants apart by reading a key.
    for key in union_keys {
        if properties.get(key).is_none() {
            lines.push(format!("{key}?: never;"));
        }
    }
    block(&lines)
}

/// Translates a map, or an object that has no fields.
fn record(schema: &Value) -> String {
    // The schema of a map with numbers for keys describes its values under a pattern.
    let value = if let Some((_, value)) = entries(&schema["patternProperties"]).next() {
        type_of(value)
    } else if let Some(value) = schema.get("additionalProperties") {
        type_of(value)
    } else {
        "never".to_owned()
    };
    format!("Record<string, {value}>")
}

/// Indents the lines and puts braces around them.
fn block(lines: &[String]) -> String {
    let body = lines.join("\n").replace('\n', "\n  ");
    format!("{{\n  {body}\n}}")
}

/// Iterates over an array. A keyword that is absent has no items.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Iterates over an object. A keyword that is absent has no entries.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
