//! Carrying out the orders that another machine sends over `ssh`.

use std::{ffi::OsStr, path::Path};

use codex_peek_contract::Hint;

use super::{
    Job,
    order::{Fault, Order},
};
use crate::{
    app::Bridge,
    sys::{Error, ErrorKind, Result, files},
};

impl Bridge {
    /// Answers what another machine has sent. `worker` is as for [`Project::start_job`](crate::Project::start_job).
    pub fn serve_remote(&self, order: &str, worker: &[impl AsRef<OsStr>]) -> Result<String> {
        let answer = self
            .carry_out_order(order, worker)
            .map_err(|error| Fault::from_error(&error, self.environment().hints()));
        files::encode(&answer)
    }

    /// Returns the jobs that the order concerns. Unknown ids are left out, which tells the sender that they are gone.
    fn carry_out_order(&self, json: &str, worker: &[impl AsRef<OsStr>]) -> Result<Vec<Job>> {
        let order: Order = files::decode(Path::new("the order"), json.as_bytes())?;

        let mut jobs = Vec::new();
        match order {
            Order::Start { folder, task } => {
                let folder = self.environment().home().join(folder);
                if !folder.is_dir() {
                    let folder = folder.display();
                    return Err(Error::Refused(format!("there is no folder {folder}"))
                        .with_hint(Hint::NameRemoteFolder));
                }
                jobs.push(self.project(&folder)?.start_job(*task, worker)?);
            }
            Order::Wait { ids, limit } => {
                for id in &ids {
                    if !self.is_unknown_job(id) {
                        jobs.push(self.wait_for_job(id, limit, &())?);
                    }
                }
            }
            Order::Cancel { id } => {
                if !self.is_unknown_job(&id) {
                    jobs.push(self.cancel_job(&id)?);
                }
            }
        }
        Ok(jobs)
    }

    fn is_unknown_job(&self, id: &str) -> bool {
        self.stored_job(id)
            .is_err_and(|error| error.kind() == ErrorKind::Invalid)
    }
}
