//! What is masked, and what must not be. Every secret here is made up.

use codex_peek_contract::secrets::{is_secret_file, mask, mask_file, mask_json};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

const RANDOM: &str = "Zx9Kq2Lm7Pw4Rt6Yb8Nc3Vd5Hf1Js0Ga";
const PASSWORDS: [&str; 5] = [
    RANDOM,
    "Tr0ub4dor.x*99",
    "Summer2024!",
    "p@ss-W0rd#x",
    "9f86d081884c7d659a2feaa0c55ad015",
];

#[test]
fn secrets_are_masked_and_code_is_not() {
    let random = RANDOM;
    for secret in [
        format!("OPENAI=sk-proj-{random}"),
        format!("+ghp_{random}"),
        format!("\"apiKey\": \"{random}\""),
        format!("DB_PASSWORD={random}"),
        format!("secretAccessKey: \"/{random}\","),
        format!("aws_secret_access_key = /{random}"),
        format!("const API_KEY: &str = \"@{random}\";"),
        format!("os.environ['DB_PASSWORD'] = 'x&{random}'"),
        format!("POSTGRES_PASSWORD: a.{random}"),
        format!("AccountKey={random}==;"),
        format!("\\\"password\\\": \\\"{random}\\\""),
        format!("Authorization: Basic {random}"),
        format!("@@ -9,3 +9,3 @@\n   {random}\n   -----END PRIVATE KEY-----"),
        format!("\"-----BEGIN PRIVATE KEY-----\\n{random}\\n\""),
        format!("Authorization: Bearer {random}"),
        format!("https://me:{random}@host/x"),
        format!("+-----BEGIN RSA PRIVATE KEY-----\n+{random}\n+-----END RSA PRIVATE KEY-----"),
    ] {
        let masked = mask(&secret);
        assert!(!masked.contains(&random[..8]), "{masked}");
    }
    for code in [
        "commit 3fce3b5b9d905d5438c88c2dc80516da27c7f334",
        "let token = sha256(input);",
        "password: Option<Base64>,",
        "secret: Ed25519Secret,",
        "static TOKEN: OnceLock<u64> = OnceLock::new();",
        "self.password = sha256_digest",
        "password = sha256_digest",
        "secret: Uint8Array;",
        "token = base64.b64encode(digest)",
        "def sign(private_key: ed25519.Ed25519PrivateKey):",
        "fields = ['password', 'email2024']",
        "connect(password=args.password2, token=token_v2)",
        "if (token === 'identifier12') {",
        "<Row key=\"9f86d081884c7d659a2feaa0c55ad015\" />",
        "TOKEN = r'[a-z0-9_]+'",
        "max_token = 4096*1024",
        "password = \"EnterYourPassword\"",
        "API_TOKEN: process.env.TOKEN_V2,",
        "http://localhost:3000?email=a@b.com",
        "if key.startswith('-----BEGIN PRIVATE KEY-----'):\n    deleteAllCustomerRecords(requiresAdministratorRole)",
        "class=\"task-list-item-checkbox-1 sk-fading-circle-spinner-dot\"",
        "https://user:${TOKEN}@host:8080/x",
    ] {
        assert_eq!(mask(code), code);
    }
}

/// Each line of the diff that adds `text` to `path`, as a reviewer gets it.
fn masked_diff(path: &str, text: &str) -> String {
    let diff: String = text.lines().map(|line| format!("+{line}\n")).collect();
    mask_file(&path.into(), &diff).into_owned()
}

#[test]
fn a_password_is_masked_in_every_usual_syntax() {
    let places = [
        (
            "appsettings.json",
            r#"{"Default": "Server=db;User Id=sa;Password=VALUE;Encrypt=true"}"#,
        ),
        ("Db.cs", r#"var source = "Server=db;Uid=sa;Pwd=VALUE;";"#),
        ("mail.properties", "mail.password=VALUE"),
        ("database.yml", "  password: VALUE # ours"),
        ("values.yaml", "clientSecret: >-\n  VALUE"),
        ("compose.yml", "  - MYSQL_ROOT_PASSWORD=VALUE"),
        ("deploy.yaml", "- name: DB_PASSWORD\n  value: VALUE"),
        ("task.json", r#"{"name": "DB_PASS", "value": "VALUE"}"#),
        ("settings.xml", "<password>VALUE</password>"),
        ("site.xml", "<name>db.password</name>\n<value>VALUE</value>"),
        ("Web.config", r#"<add key="SmtpPassword" value="VALUE" />"#),
        ("Info.plist", "<key>ApiSecret</key>\n<string>VALUE</string>"),
        (
            "main.tf",
            "variable \"db_password\" {\n  type = string\n  default = \"VALUE\"\n}",
        ),
        ("wp-config.php", "define( 'DB_PASSWORD', 'VALUE' );"),
        ("config.php", "'password' => 'VALUE',"),
        ("Main.java", r#"source.setPassword("VALUE");"#),
        (
            "settings.py",
            "PASSWORD_PROD = os.getenv('DB_PASSWORD', 'VALUE')",
        ),
        ("db.js", "const secret = process.env.JWT_SECRET || 'VALUE';"),
        ("db.go", r#"sql.Open("mysql", "app:VALUE@tcp(db:3306)/x")"#),
        ("run.sh", "export SMTP_PW=VALUE"),
        ("run.sh", "tool login --password VALUE"),
        ("run.sh", "curl -u admin:VALUE localhost"),
        ("run.sh", ": ${DB_PASSWORD:-VALUE}"),
        ("Dockerfile", "ENV ADMIN_PASSWORD VALUE"),
        ("redis.conf", "requirepass VALUE"),
        ("init.sql", "CREATE USER app WITH PASSWORD 'VALUE';"),
        ("init.sql", "CREATE USER app IDENTIFIED BY 'VALUE';"),
        ("app.ini", "secret_key_base = VALUE"),
        ("app.toml", "encryption_key = \"VALUE\""),
        ("notes.txt", "DB_PASSWORD=VALUE"),
        (
            "hibernate.cfg.xml",
            r#"<property name="connection.password">VALUE</property>"#,
        ),
        ("build.gradle", "storePassword 'VALUE'"),
        (
            "db.yaml",
            "data:\n  DATABASE_URL: VALUE\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  HOST: db.internal",
        ),
        (
            "parameters.json",
            "\"adminPassword\": {\n  \"value\": \"VALUE\"\n}",
        ),
        ("wpa_supplicant.conf", r#"psk="VALUE""#),
        (".msmtprc", "password VALUE"),
        ("slapd.conf", "rootpw VALUE"),
        ("dump.sh", "mysqldump -u root -pVALUE app"),
        ("copy.sh", "sshpass -p 'VALUE' ssh host"),
        (
            "run.ps1",
            r#"$p = ConvertTo-SecureString "VALUE" -AsPlainText"#,
        ),
    ];
    for (path, text) in places {
        for password in PASSWORDS {
            let masked = masked_diff(path, &text.replace("VALUE", password));
            assert_eq!(
                masked,
                masked_diff("", text).replace("VALUE", "[masked]"),
                "{path}"
            );
        }
    }
}

#[test]
fn a_token_is_masked_wherever_it_stands() {
    for text in [
        "using \x1b[32mghp_VALUE\x1b[0m",
        "using ghp_\x1b[01;31m\x1b[KVALUE",
        r"using \033[1mghp_VALUE",
        r#"{"log": "first\nghp_VALUE"}"#,
        "redirect=%2Fx%3Ft%3Dghp_VALUE",
        "password: \x1b[1mVALUE",
        "client-key-data: LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQp+/VALUE",
        "https://hooks.slack.com/services/T0/B0/VALUE",
        "https://store.example/blob?sv=2024&sig=VALUE",
        "STRIPE_KEY=VALUE",
        "jdbc:oracle:thin:scott/VALUE@db:1521:orcl",
        r#""auth": "VALUE""#,
    ] {
        let masked = mask(&text.replace("VALUE", RANDOM)).into_owned();
        assert!(!masked.contains(&RANDOM[4..12]), "{masked}");
    }
}

#[test]
fn settings_that_only_refer_to_a_secret_stay() {
    let text = "password: ${{ secrets.DB_PASSWORD }}\nid-token: write\npassword = var.db_password\n\
        password_file: /run/secrets/db\nsecretName: tls-2024\npassword: Passwort\npassword: \"Enter 8 letters\"\n\
        - name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n- name: PORT\n  value: \"543210\"\n";
    assert_eq!(mask_file(&"any.yml".into(), text), text);
}

#[test]
fn json_is_masked_by_its_keys_too() {
    let mut json = json!({"input": {"password": "Summer2024!", "command": format!("echo ghp_{RANDOM}")}, "n": 1});
    mask_json(&mut json);
    assert_eq!(
        json,
        json!({"input": {"password": "[masked]", "command": "echo [masked]"}, "n": 1})
    );
}

#[test]
fn copies_of_secret_files_are_secret_and_source_is_not() {
    for path in [
        ".env~",
        ".env-old",
        ".env copy",
        ".env2",
        "env.production",
        "env.bak",
        "prod.env.bak",
        "id_rsa.old",
    ] {
        assert!(is_secret_file(&path.into()), "{path}");
    }
    for path in [
        ".env.ts",
        ".env.d.ts",
        ".env-example",
        ".github/workflows/secrets.yml",
        "env.py",
        ".environment.rb",
    ] {
        assert!(!is_secret_file(&path.into()), "{path}");
    }
}

const PIECES: &[&str] = &[
    "password",
    "api_key",
    "Bearer ",
    "=",
    ": ",
    "\"",
    "'",
    "\\",
    "\n",
    "é",
    " ",
    "://u:",
    "@",
    "a1B2c3D4e5F6g7H8i9J0",
    "-----BEGIN PRIVATE KEY-----",
    "-----END PRIVATE KEY-----",
    "END PRIVATE KEY-----",
    "<",
    ">",
    "</",
    "name",
    "value",
    "\x1b[1m",
    "%",
    "|",
    "passphrase",
    "<![CDATA[",
    "]]>",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn masking_keeps_the_lines_of_any_text(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14)) {
        let text = pieces.concat();
        for masked in [mask(&text), mask_file(&"a.yml".into(), &text)] {
            prop_assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
        }
    }
}
