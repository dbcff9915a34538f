//! Symlinks and file modes.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use codex_peek_installer::{Error, stable_program};

use crate::support::{HOOKS, Home, SETTINGS, manifest};

fn set_mode(home: &Home, name: &str, mode: u32) {
    fs::set_permissions(home.path(name), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn links_and_modes_are_kept() {
    let home = Home::with(&[("dotfiles/settings.json", "{}"), (".claude/other", "")]);
    symlink("../dotfiles/settings.json", home.path(SETTINGS)).unwrap();

    set_mode(&home, SETTINGS, 0o444);
    let installer = home.installer(manifest("ours"));
    let result = installer.plan_install().unwrap().apply();
    assert!(matches!(result, Err(Error::ReadOnly(_))));
    assert_eq!(home.read(HOOKS), None);

    set_mode(&home, SETTINGS, 0o640);
    home.install(manifest("ours"));
    assert!(home.path(SETTINGS).is_symlink());
    assert!(home.json("dotfiles/settings.json")["hooks"].is_object());
    let permissions = home.path(SETTINGS).metadata().unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o640);
}

#[test]
fn a_link_on_the_search_path_wins_over_a_versioned_path() {
    let home = Home::with(&[("cellar/1.0/tool", ""), ("bin/other", "")]);
    set_mode(&home, "cellar/1.0/tool", 0o755);
    symlink("../cellar/1.0/tool", home.path("bin/tool")).unwrap();

    let found = stable_program(
        "cellar/1.0/tool".as_ref(),
        Some(home.path("bin").as_os_str()),
        home.root().as_std_path(),
    );
    assert_eq!(found, Some(home.path("bin/tool")));
}
