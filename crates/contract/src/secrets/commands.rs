//! Programs that take a password with nothing in the command line that names it as one.

use std::ops::Range;

use super::values::is_reference;

/// Where the password is in `rest`, the text after the word `program`.
pub(super) fn password_of(program: &str, rest: &str) -> Option<Range<usize>> {
    // This runs for every word of a text, so the end of the line is sought only after a program's name.
    let find_password = match program {
        "mysql" | "mysqldump" | "mysqladmin" | "mariadb" | "mariadb-dump" => mysql_password,
        "sshpass" => sshpass_password,
        "ConvertTo-SecureString" => powershell_password,
        "thin" => oracle_password,
        _ => return None,
    };
    let line = rest.lines().next()?;
    let password = find_password(line)?;

    let value = &line[password.clone()];
    let is_password = value.len() >= 6 && !value.starts_with('$') && !is_reference(value);
    is_password.then_some(password)
}

/// `mysql -pVALUE`. With a blank after `-p`, the next word is a database and the program asks for the password.
fn mysql_password(line: &str) -> Option<Range<usize>> {
    let start = line.find(" -p")? + " -p".len();
    argument_at(line, start)
}

/// `sshpass -p VALUE`.
fn sshpass_password(line: &str) -> Option<Range<usize>> {
    let argument = line.strip_prefix(" -p")?.trim_start();
    argument_at(line, line.len() - argument.len())
}

/// `ConvertTo-SecureString "VALUE"`.
fn powershell_password(line: &str) -> Option<Range<usize>> {
    argument_at(line, line.find(['"', '\''])?)
}

/// `thin:user/VALUE@host`, in Oracle's JDBC address.
fn oracle_password(line: &str) -> Option<Range<usize>> {
    if !line.starts_with(':') {
        return None;
    }
    let end = line.find('@')?;
    let start = line[..end].find('/')? + 1;
    Some(start..end)
}

/// The shell argument at `start`, without its quotes.
fn argument_at(line: &str, start: usize) -> Option<Range<usize>> {
    let argument = &line[start..];
    let first = argument.chars().next()?;
    if matches!(first, '"' | '\'') {
        let length = argument[1..].find(first)?;
        return Some(start + 1..start + 1 + length);
    }

    let ends_argument = |c: char| c.is_whitespace() || "\"'`".contains(c);
    let length = argument.find(ends_argument).unwrap_or(argument.len());
    Some(start..start + length)
}
