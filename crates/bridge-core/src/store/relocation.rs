//! Filing a project's history under the place that it has moved to.

use std::path::{Path, PathBuf};

use rusqlite::params;

use super::Database;
use crate::{snapshot::Worktree, sys::Result};

impl Database {
    /// The top of each worktree of the project that has a history.
    pub(super) fn worktree_roots(&self, project: &str) -> Result<Vec<PathBuf>> {
        self.rows(
            "SELECT root FROM worktrees WHERE project = ?",
            [project],
            |row| Ok(row.get::<_, String>(0)?.into()),
        )
    }

    /// `runs` is the folder in which the project's runs are now, which differs from before if the home has moved.
    pub(super) fn move_project(&self, old: &str, new: &str, runs: &Path) -> Result<()> {
        for table in [
            "worktrees",
            "backlogs",
            "findings",
            "reviews",
            "proofs",
            "threads",
            "jobs",
            "runs",
            "spending",
            "waits",
            "journal",
        ] {
            self.execute(
                &format!("UPDATE OR IGNORE {table} SET project = ?2 WHERE project = ?1"),
                [old, new],
            )?;
        }
        let sql =
            "UPDATE runs SET json = json_set(json, ?1, ?2 || substr(json ->> ?1, instr(json ->> ?1, ?3) + length(?3)))
            WHERE project = ?4 AND instr(json ->> ?1, ?3) > 0";
        let old_folder = Path::new("runs").join(old);
        for field in ["$.data.report", "$.data.worktree"] {
            self.execute(
                sql,
                params![
                    field,
                    runs.to_string_lossy(),
                    old_folder.to_string_lossy(),
                    new
                ],
            )?;
        }
        Ok(())
    }

    pub(super) fn move_worktree(&self, old: &Worktree, new: &Worktree) -> Result<()> {
        let [old_root, new_root] = [old, new].map(|worktree| worktree.root().to_string_lossy());
        let sql = "UPDATE OR REPLACE worktrees SET worktree = ?2, root = ?3 WHERE worktree = ?1";
        self.execute(sql, params![old.key(), new.key(), new_root])?;
        for table in ["findings", "reviews"] {
            self.execute(
                &format!("UPDATE {table} SET worktree = ?2 WHERE worktree = ?1"),
                [old.key(), new.key()],
            )?;
        }
        let sql = "UPDATE runs SET json = json_set(json, '$.data.repository', ?2) WHERE json ->> '$.data.repository' = ?1";
        self.execute(sql, [old_root, new_root]).map(drop)
    }
}
