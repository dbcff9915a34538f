//! What must hold for any settings that the user starts with.

use codex_peek_installer::*;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    generated_files::{claude_settings, codex_config, codex_hooks, settings_with_comments},
    support::*,
};

/// Whether `whole` has every character of `part` in the same order, apart from white space.
fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut whole = whole.chars();
    part.chars()
        .filter(|c| !c.is_whitespace())
        .all(|c| whole.any(|other| other == c))
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn install_upgrade_and_uninstall_keep_every_other_byte(
        settings in claude_settings(),
        hooks in codex_hooks(),
        config in codex_config(),
    ) {
        let home = Home::with(&[]);
        let original = [settings, hooks, config, None];
        for (name, text) in FILES.iter().zip(&original) {
            if let Some(text) = text {
                home.write(name, text);
            }
        }

        let installer = home.install(with_services(manifest("ours")));
        prop_assert!(installer.status().unwrap().is_installed());
        prop_assert_eq!(installer.plan_install().unwrap().diff(), "");
        for (name, text) in FILES.iter().zip(&original) {
            let before = text.as_deref().unwrap_or_default();
            let after = home.read(name).unwrap_or_default();
            prop_assert!(is_subsequence(before, &after), "{}", name);
        }

        let upgrade = Manifest::new("ours", "/new/ours")
            .hook(Hook::new(EventKind::Stop, ["on-stop"]))
            .hook(Hook::new(EventKind::SessionStart, ["x"]));
        let installer = home.install(with_services(upgrade));
        prop_assert!(installer.status().unwrap().is_installed());

        uninstall(&installer);
        prop_assert_eq!(FILES.map(|name| home.read(name)), original);
    }

    #[test]
    fn comments_stay_with_or_without_a_backup(text in settings_with_comments(), has_backup in any::<bool>()) {
        const FILE: &str = ".qwen/settings.json";
        let home = Home::with(&[(FILE, &text)]);
        let installer = home.installer_for(&[Host::Qwen], with_services(manifest("ours")));
        installer.plan_install().unwrap().apply().unwrap();
        prop_assert!(installer.status().unwrap().is_installed());
        prop_assert!(is_subsequence(&text, &home.read(FILE).unwrap()));

        if !has_backup {
            std::fs::remove_dir_all(home.path("backups")).unwrap();
        }
        uninstall(&installer);
        let after = home.read(FILE).unwrap();
        for comment in ["// one", "/* two", "// three"] {
            prop_assert_eq!(after.matches(comment).count(), text.matches(comment).count(), "{}", after);
        }
        prop_assert!(!after.contains("ours"));
        if has_backup {
            prop_assert_eq!(after, text);
        }
    }

    #[test]
    fn other_tools_keep_their_hooks_and_trust(
        settings in claude_settings(),
        config in codex_config(),
    ) {
        let home = Home::with(&[]);
        home.write(SETTINGS, &settings.unwrap_or_default());
        home.write(CONFIG, &config.unwrap_or_default());
        let before = home.install(manifest("before"));
        let ours = home.install(manifest("ours"));
        let after = home.install(manifest("after"));

        // The host reformats its settings whenever it saves them.
        let reformatted = || format!("{:#}", home.json(SETTINGS));
        home.write(SETTINGS, &reformatted());
        uninstall(&ours);

        prop_assert!(before.status().unwrap().is_installed());
        prop_assert!(after.status().unwrap().is_installed());
        prop_assert_eq!(states(&ours), [EntryState::Missing; 4]);
        prop_assert_eq!(home.read(SETTINGS).unwrap(), reformatted());
    }
}
