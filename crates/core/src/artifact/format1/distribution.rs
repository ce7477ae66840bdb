//! The layout of a split, a window of traffic, and a fit's training distribution.

use super::cursor::Unread;
use crate::artifact::envelope::Contiguous;
use crate::artifact::schema::{CategoriesMessage, CountsMessage, DistributionMessage, NumbersMessage};
use crate::frame::KeysMessage;
use crate::stats::SumsMessage;

pub(in crate::artifact) fn split(body: impl Contiguous) -> Option<DistributionMessage> {
    Unread(body).distribution()
}

impl<B: Contiguous> Unread<B> {
    pub fn distribution(&mut self) -> Option<DistributionMessage> {
        let mut message = DistributionMessage {
            rows: self.integer()?,
            numbers: self.list(Self::numbers)?,
            categories: self.list(Self::categories)?,
            ..DistributionMessage::default()
        };
        match self.optional(Self::integer)? {
            None => {}
            Some(0) => message.target_numbers = Some(self.numbers()?),
            Some(1) => message.target_classes = Some(self.counts()?),
            Some(_) => return None,
        }
        Some(message)
    }

    pub fn keys(&mut self) -> Option<KeysMessage> {
        Some(KeysMessage { text: self.bytes()?, lengths: self.packed_integers(1)? })
    }

    pub fn sums(&mut self) -> Option<SumsMessage> {
        Some(SumsMessage {
            responses: self.index()?,
            keeps_spread: self.flag()?,
            cells: self.packed_floats()?,
            is_weighted: false,
        })
    }

    fn numbers(&mut self) -> Option<NumbersMessage> {
        Some(NumbersMessage {
            count: self.integer()?,
            mean: self.float()?,
            deviation: self.float()?,
            min: self.float()?,
            max: self.float()?,
            edges: self.packed_floats()?,
            counts: self.packed_integers(1)?,
        })
    }

    fn categories(&mut self) -> Option<CategoriesMessage> {
        Some(CategoriesMessage { counts: self.counts()?, extra: self.keys()?, labels: self.optional(Self::sums)? })
    }

    fn counts(&mut self) -> Option<CountsMessage> {
        Some(CountsMessage { size: self.integer()?, present: self.packed_integers(2)?, beyond: self.integer()? })
    }
}
