//! Strategies for settings files as users might have written them. `None` stands for a file that does not exist.

use proptest::{collection, option, prelude::*, sample};
use serde_json::{Value, json};

pub fn claude_settings() -> impl Strategy<Value = Option<String>> {
    json_file(any::<bool>())
}

pub fn codex_hooks() -> impl Strategy<Value = Option<String>> {
    // Codex would ignore a file with the extras.
    json_file(Just(false))
}

/// The settings of Gemini CLI or Qwen Code, in which a comment may stand wherever white space may.
pub fn settings_with_comments() -> impl Strategy<Value = String> {
    let gap = sample::select(vec![
        "",
        " ",
        "\n  ",
        " // one, \"é\"\n",
        "/* two, */",
        "\r\n\t// three\r\n\t",
    ]);
    (hook_tables(), collection::vec(gap, 1..5)).prop_map(|(mut value, gaps)| {
        value["url"] = json!("https://example.com/*");
        json_text(value, gaps, false)
    })
}

/// The extras are a byte order mark and an unknown key.
fn json_file(
    with_extras: impl Strategy<Value = bool> + 'static,
) -> impl Strategy<Value = Option<String>> {
    let gap = sample::select(vec!["", " ", "\n", "\n  ", "\r\n\t"]);
    let gaps = collection::vec(gap, 1..5);
    let text = (hook_tables(), gaps, with_extras, "\n?")
        .prop_map(|(value, gaps, with_extras, end)| json_text(value, gaps, with_extras) + &end);

    option::weighted(0.9, prop_oneof![1 => Just(String::new()), 9 => text])
}

fn json_text(mut value: Value, gaps: Vec<&'static str>, with_extras: bool) -> String {
    let mut text = String::new();
    if with_extras {
        text.push('\u{feff}');
        value["zeta"] = json!(1.5);
    }
    text + &spell(&value, &mut gaps.into_iter().cycle())
}

/// JSON text with arbitrary spacing, and with a number and a letter spelled as no serialiser would spell them.
fn spell(value: &Value, gaps: &mut impl Iterator<Item = &'static str>) -> String {
    let mut items = Vec::new();
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let gap = gaps.next().unwrap();
                items.push(format!("{gap}{}:{}", json!(key), spell(field, gaps)));
            }
            format!("{{{}{}}}", items.join(","), gaps.next().unwrap())
        }
        Value::Array(elements) => {
            for element in elements {
                let gap = gaps.next().unwrap();
                items.push(format!("{gap}{}", spell(element, gaps)));
            }
            format!("[{}{}]", items.join(","), gaps.next().unwrap())
        }
        scalar => scalar
            .to_string()
            .replace("1.5", "1.50")
            .replace('é', "\\u00e9"),
    }
}

fn hook_tables() -> impl Strategy<Value = Value> {
    let group = prop_oneof![
        Just(json!({"hooks": []})),
        Just(json!({"matcher": "é", "hooks": [{"type": "command", "command": "say"}]}))
    ];
    let groups = collection::vec(group, 0..3).prop_map(Value::from);
    let events = collection::vec(("Stop|PreToolUse|SessionStart", groups), 0..3);
    let with_hooks = events.prop_map(|events| json!({ "hooks": Value::from_iter(events) }));

    prop_oneof![1 => Just(json!({})), 5 => with_hooks]
}

pub fn codex_config() -> impl Strategy<Value = Option<String>> {
    let top = sample::subsequence(
        vec![
            "# mine\n",
            "a.x = 1\nmodel='m' # why\na.y = 1.50\n",
            "text = '''\none\n\ntwo'''\n",
            "mcp_servers = { other = {command = 'x'} }\n",
        ],
        0..4,
    );
    let hooks = sample::select(vec![
        "",
        "hooks = { Stop = [ { hooks = [{ type = 'command', command = 'say' }] } ] }\n",
        "hooks.Stop = [\n  { hooks = [{ type = 'command', command = 'say' }] }, # mine\n]\n",
        "\n[hooks]\n",
        "\n[hooks.state]\n\n[hooks.state.\"/x:stop:0:0\"]\ntrusted_hash = \"sha256:0\"\n",
        "\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = \"command\"\ncommand = \"say\"\n",
    ]);
    let rest = sample::subsequence(
        vec![
            "\n\n# about features\n[ features ]\nplugins=false\n",
            "# the end\n",
        ],
        0..3,
    );

    let body =
        (top, hooks, rest).prop_map(|(top, hooks, rest)| top.concat() + hooks + &rest.concat());
    option::weighted(0.9, body.prop_flat_map(as_saved_by_any_editor))
}

/// `text` with or without a byte order mark, Windows line ends and a final line break.
fn as_saved_by_any_editor(text: String) -> impl Strategy<Value = String> {
    any::<[bool; 3]>().prop_map(move |[has_bom, has_crlf, lacks_final_break]| {
        let mut text = text.clone();
        if has_bom {
            text.insert(0, '\u{feff}');
        }
        if lacks_final_break {
            text.truncate(text.trim_end().len());
        }
        if has_crlf {
            text = text.replace('\n', "\r\n");
        }
        text
    })
}
