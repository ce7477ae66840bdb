//! Says what a version reads and writes, and how it gets from one to the other.

use fitstore_core::error::Result;
use fitstore_core::frame::{FeatureNames, ValueType};
use fitstore_core::spec::TimeFormats;
use fitstore_core::transform::FeatureTrace;

use super::describe::Listing;
use crate::service::{EncodedRows, Work, to};

/// What a version reads and writes. It holds no statistics, so anyone who may transform may see it.
pub struct VersionSignature {
    /// The version.
    pub listing: Listing,
    /// The columns that a transform needs. One that is read in two ways is here twice.
    pub inputs: Vec<(String, ValueType)>,
    /// How its times are written.
    pub time_formats: TimeFormats,
    /// The features, in order.
    pub features: FeatureNames,
    /// The spellings of missing that the spec adds.
    pub missing: Vec<String>,
}

impl Work<to::GetSignature> {
    /// The signature of a version or draft.
    pub fn signature(&self, reference: &str) -> Result<VersionSignature> {
        let version = self.resolve(reference)?;
        let plan = self.registry().versions.plan(&version)?;
        Ok(VersionSignature {
            listing: Listing::of(self.registry(), version),
            inputs: plan.columns(),
            time_formats: plan.time_formats().clone(),
            features: plan.names().clone(),
            missing: plan.fit().spec().missing_spellings(),
        })
    }
}

impl Work<to::ExplainRow> {
    /// Traces one `row`, which an error numbers as following `rows_before` others. Nothing is journalled.
    pub fn explain(
        &self,
        reference: &str,
        row: impl EncodedRows,
        rows_before: usize,
    ) -> Result<(Listing, Vec<FeatureTrace>)> {
        let version = self.resolve(reference)?;
        let plan = self.registry().versions.plan(&version)?;
        let traces = plan.explain(&row.decode()?).map_err(|error| error.after_rows(rows_before))?;
        Ok((Listing::of(self.registry(), version), traces))
    }
}
