//! Measuring a reviewer on the project's own history.

use super::Project;
use crate::{
    measure::{MeasureOptions, MeasurePlan, Measurement},
    sys::{Observer, Result},
};

impl Project {
    /// Finds the commits to replay, and counts the model calls that this would take. It calls no model.
    pub fn plan_measurement(
        &self,
        options: &MeasureOptions,
        observer: &dyn Observer,
    ) -> Result<MeasurePlan> {
        MeasurePlan::new(&self.checkout, options, observer)
    }

    /// Replays the commits of `plan`. Each result is kept as it comes, so a measurement that was cut short resumes.
    pub fn measure(&self, plan: &MeasurePlan, observer: &dyn Observer) -> Result<Measurement> {
        plan.run(&self.bridge.gate(), observer)
    }
}
