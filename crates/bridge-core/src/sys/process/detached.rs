//! A process that outlives ours, and holds none of our pipes open. A host waits until a hook's pipes are closed.

pub(crate) use self::platform::Detached;

#[cfg(unix)]
mod platform {
    use std::{
        io,
        process::{Command, Stdio},
        thread,
    };

    use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};

    pub(crate) struct Detached(Box<dyn ChildWrapper>);

    impl Detached {
        pub fn start(mut command: Command) -> io::Result<Self> {
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            Ok(Self(
                CommandWrap::from(command).wrap(ProcessSession).spawn()?,
            ))
        }

        pub fn is_running(&mut self) -> io::Result<bool> {
            Ok(self.0.try_wait()?.is_none())
        }

        /// It is reaped when it exits, or a long-lived caller such as a server would collect zombies.
        pub fn let_go(mut self) {
            thread::spawn(move || self.0.wait());
        }
    }
}

/// On Windows the standard library hands every child all of our inheritable handles, so it cannot start this one.
#[cfg(windows)]
mod platform {
    use std::{io, process::Command};

    use windows_spawn::{Child, CreationFlags, SpawnOptions, Stdio};

    pub(crate) struct Detached(Child);

    impl Detached {
        /// The process gets only the variables that are set on `wanted`.
        pub fn start(wanted: Command) -> io::Result<Self> {
            let mut command = windows_spawn::Command::new(wanted.get_program());
            command.args(wanted.get_args()).env_clear();
            for (name, value) in wanted.get_envs() {
                command.env(name, value.unwrap_or_default());
            }
            if let Some(folder) = wanted.get_current_dir() {
                command.current_dir(folder);
            }
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());

            // With a hidden console of its own, it outlives ours, and its children open no windows.
            let options = SpawnOptions::new().creation_flags(CreationFlags::NO_WINDOW);
            command.spawn_with(options).map(Self)
        }

        pub fn is_running(&mut self) -> io::Result<bool> {
            Ok(self.0.try_wait()?.is_none())
        }

        pub fn let_go(self) {}
    }
}
