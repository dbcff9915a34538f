//! Installing your own tool's hooks from Rust, in a throwaway home. `install_hooks.sh` does it from a script.

use std::{error::Error, fs};

use camino::Utf8Path;
use codex_peek_installer::{EventKind, Hook, Host, Installer, Manifest, Target};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let home = Utf8Path::from_path(folder.path()).ok_or("the path is not UTF-8")?;
    let settings = home.join(".claude/settings.json");
    let original = "{\n\t\"model\": \"opus\"\n}\n";
    fs::create_dir(home.join(".claude"))?;
    fs::write(&settings, original)?;

    let hook = Hook::new(EventKind::PreToolUse, ["hook", "{host}"]).timeout(10);
    let manifest = Manifest::new("lock-guard", "/usr/local/bin/lock-guard").hook(hook);
    let installer = Installer::new(manifest, home.join("backups"))
        .target(Target::user(Host::Claude, home, None))
        .target(Target::user(Host::Codex, home, None))
        .trust(true);

    let plan = installer.plan_install()?;
    print!("{}", plan.diff());
    plan.apply()?;
    assert!(installer.status()?.is_installed());

    // Uninstalling restores the settings byte for byte.
    installer.plan_uninstall()?.apply()?;
    assert_eq!(fs::read_to_string(&settings)?, original);
    Ok(())
}
