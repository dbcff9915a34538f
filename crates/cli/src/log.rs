//! The log that `CODEX_PEEK_LOG` turns on, which says what the libraries decided and why.

use std::{
    env,
    fs::File,
    io::{self, Write},
    path::Path,
    sync::Mutex,
};

use codex_peek_contract::{secrets::mask, text::printable};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

/// Starts the log if the variable asks for it. An absolute path names a file to add to, and any other value stderr.
pub fn start() {
    let Some(value) = env::var_os("CODEX_PEEK_LOG") else {
        return;
    };
    if value.is_empty() || value == "0" {
        return;
    }
    let writer = Mutex::new(Masking(destination(Path::new(&value))));
    // The MCP library would log whole messages.
    let only_ours = Targets::new().with_target("codex_peek", LevelFilter::DEBUG);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_level(false)
        .with_writer(writer);
    tracing_subscriber::registry()
        .with(only_ours)
        .with(lines)
        .init();
}

fn destination(path: &Path) -> Box<dyn Write + Send> {
    if !path.is_absolute() {
        return Box::new(io::stderr());
    }
    let mut options = File::options();
    options.create(true).append(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);

    match options.open(path) {
        Ok(file) => Box::new(file),
        // A log that cannot be written must not stop the gate. If stderr is closed too, no one can be told.
        Err(error) => {
            let _ = writeln!(
                io::stderr(),
                "codex-peek: cannot log to {}: {error}",
                path.display()
            );
            Box::new(io::stderr())
        }
    }
}

/// Masks secrets and control characters. It is given one whole event in each write.
struct Masking(Box<dyn Write + Send>);

impl Write for Masking {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        self.0.write_all(printable(&mask(&text)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
