//! Programs that take a password with nothing in the command line that names it as one.

use std::ops::Range;

use super::values::is_reference;

/// Where the password is in `rest`, the text after the word `program`.
pub(super) fn password_of(program: &str, rest: &str) -> Option<Range<usize>> {
    let line = || rest.lines().next().unwrap_or_default();
    let start = match program {
        // After a blank these take the name of a database, and ask for the password.
        "mysql" | "mysqldump" | "mysqladmin" | "mariadb" | "mariadb-dump" => {
            line().find(" -p")? + " -p".len()
        }
        "sshpass" => line().len() - line().strip_prefix(" -p")?.trim_start().len(),
        "ConvertTo-SecureString" => line().find(['"', '\''])?,
        // Oracle's JDBC address is `thin:user/password@host`.
        "thin" => {
            let (account, _) = line().strip_prefix(':')?.split_once('@')?;
            let start = account.find('/')? + ":/".len();
            return unless_reference(rest, start..account.len() + 1);
        }
        _ => return None,
    };
    let argument = &line()[start..];
    let password = match argument.chars().next()? {
        quote @ ('"' | '\'') => start + 1..start + 1 + argument[1..].find(quote)?,
        _ => {
            start
                ..start
                    + argument
                        .find(|c: char| c.is_whitespace() || "\"'`".contains(c))
                        .unwrap_or(argument.len())
        }
    };
    unless_reference(rest, password)
}

fn unless_reference(text: &str, password: Range<usize>) -> Option<Range<usize>> {
    let value = &text[password.clone()];
    let is_password = value.len() >= 6 && !value.starts_with('$') && !is_reference(value);
    is_password.then_some(password)
}
