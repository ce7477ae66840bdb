//! Observes rows that are spread over many processes, in one round.

use super::observe::Observation;
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::fit::rounds::{Partial, Tally};
use crate::stats::{Distribution, Summaries};

const DISTRIBUTION: &str = "distribution";
const FINGERPRINT: &str = "fingerprint";

impl Partial {
    /// One partition's observation of the fit with this `digest`.
    pub fn observed(digest: Digest, partition: u64, observation: &Observation) -> Self {
        Self { round: digest, partitions: [partition].into(), tally: Tally::default(), summaries: pack(observation) }
    }

    /// Merges observations of the fit with this `digest`, whose training rows are `training`.
    pub fn merge_observed(digest: Digest, training: &Distribution, partials: Vec<Self>) -> Result<(Self, Observation)> {
        let (merged, parts) = Self::gather(digest, partials)?;
        let mut whole = Observation { distribution: training.blank(), fingerprint: 0 };
        for part in parts {
            let part = unpack(&part)?;
            if !part.distribution.is_split_of(training) {
                return Err(Reason::InvalidRequest.because("the statistics are not those of this version"));
            }
            // A sum, so that the shape of the tree does not matter.
            whole.fingerprint =
                whole.fingerprint.wrapping_add(if part.distribution.rows == 0 { 0 } else { part.fingerprint });
            whole.distribution.absorb(&part.distribution)?;
        }
        Ok((Self { summaries: pack(&whole), ..merged }, whole))
    }
}

fn pack(observation: &Observation) -> Summaries {
    let distribution = (DISTRIBUTION.to_owned(), observation.distribution.to_bytes().into());
    let fingerprint = (FINGERPRINT.to_owned(), observation.fingerprint.to_le_bytes().to_vec().into());
    [distribution, fingerprint].into()
}

fn unpack(summaries: &Summaries) -> Result<Observation> {
    let fingerprint = summaries.get(FINGERPRINT).and_then(|bytes| bytes[..].try_into().ok());
    let (Some(distribution), Some(fingerprint)) = (summaries.get(DISTRIBUTION), fingerprint) else {
        return Err(Reason::Damaged.because("a partition's statistics hold no observation"));
    };
    Ok(Observation {
        distribution: Distribution::from_bytes(distribution)?,
        fingerprint: u128::from_le_bytes(fingerprint),
    })
}
