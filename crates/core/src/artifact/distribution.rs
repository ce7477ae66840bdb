//! A distribution and its parts, to and from their messages.

use super::envelope::{Body, SPLIT};
use super::format1;
use super::schema::{
    CategoriesMessage, CountsMessage, DistributionMessage, NumbersMessage, ScoreMessage, TraitsMessage,
};
use crate::error::Result;
use crate::frame::Keys;
use crate::limits;
use crate::stats::{
    CategoryProfile, Counts, Distribution, Histogram, LabelSums, Moments, NumberProfile, Score, TargetProfile,
    TextTraits, TimeTraits,
};
use crate::stored::{Stored, optional, pack_floats, pack_integers, repeated, unpack_floats, unpack_integers};

impl Distribution {
    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        SPLIT.encode_message(&self.to_message())
    }

    /// Reads the stored form of any format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let message = Body::open(SPLIT, bytes)?.decode(SPLIT, format1::split)?;
        Self::from_message(message).ok_or_else(|| SPLIT.damaged("its parts do not match each other"))
    }
}

impl Stored for Distribution {
    type Message = DistributionMessage;

    fn to_message(&self) -> DistributionMessage {
        let mut message = DistributionMessage {
            rows: self.rows,
            numbers: self.numbers.iter().map(Stored::to_message).collect(),
            categories: self.categories.iter().map(Stored::to_message).collect(),
            texts: self.texts.iter().map(Stored::to_message).collect(),
            times: self.times.iter().map(Stored::to_message).collect(),
            windows: self.windows.iter().map(Stored::to_message).collect(),
            ..DistributionMessage::default()
        };
        match &self.target {
            Some(TargetProfile::Numbers(numbers)) => message.target_numbers = Some(numbers.to_message()),
            Some(TargetProfile::Classes(counts)) => message.target_classes = Some(counts.to_message()),
            None => {}
        }
        message
    }

    fn from_message(message: DistributionMessage) -> Option<Self> {
        let numbers = optional(message.target_numbers)?.map(TargetProfile::Numbers);
        let classes = optional(message.target_classes)?.map(TargetProfile::Classes);
        Some(Self {
            rows: message.rows,
            numbers: repeated(message.numbers)?,
            categories: repeated(message.categories)?,
            texts: repeated(message.texts)?,
            times: repeated(message.times)?,
            target: numbers.or(classes),
            windows: repeated(message.windows)?,
        })
    }
}

impl Stored for Score {
    type Message = ScoreMessage;

    fn to_message(&self) -> ScoreMessage {
        ScoreMessage { labels: self.labels.to_message(), error: self.error }
    }

    fn from_message(ScoreMessage { labels, error }: ScoreMessage) -> Option<Self> {
        Some(Self { labels: LabelSums::from_message(labels).filter(|labels| labels.size() == 1)?, error })
    }
}

impl Stored for NumberProfile {
    type Message = NumbersMessage;

    fn to_message(&self) -> NumbersMessage {
        let Moments { count, mean, deviation, min, max } = self.moments;
        let edges = pack_floats(self.histogram.edges());
        let counts = pack_integers(self.histogram.counts().iter().copied());
        NumbersMessage { count, mean, deviation, min, max, edges, counts }
    }

    fn from_message(message: NumbersMessage) -> Option<Self> {
        let NumbersMessage { count, mean, deviation, min, max, edges, counts } = message;
        let histogram =
            Histogram::from_parts(unpack_floats(&edges)?, unpack_integers(&counts).collect::<Option<_>>()?)?;
        Some(Self { moments: Moments { count, mean, deviation, min, max }, histogram })
    }
}

impl Stored for CategoryProfile {
    type Message = CategoriesMessage;

    fn to_message(&self) -> CategoriesMessage {
        CategoriesMessage {
            counts: self.counts.to_message(),
            extra: self.extra.to_message(),
            labels: self.labels.as_ref().map(LabelSums::to_message),
        }
    }

    fn from_message(message: CategoriesMessage) -> Option<Self> {
        let counts = Counts::from_message(message.counts)?;
        let extra = Keys::from_message(message.extra).filter(|extra| extra.size() <= counts.by_code.len())?;
        Some(Self { counts, extra, labels: optional(message.labels)? })
    }
}

impl Stored for TextTraits {
    type Message = TraitsMessage;

    fn to_message(&self) -> TraitsMessage {
        TraitsMessage { counts: [&self.lengths, &self.words, &self.bytes].map(Counts::to_message).into() }
    }

    fn from_message(message: TraitsMessage) -> Option<Self> {
        let [lengths, words, bytes] = repeated(message.counts)?.try_into().ok()?;
        Some(Self { lengths, words, bytes })
    }
}

impl Stored for TimeTraits {
    type Message = TraitsMessage;

    fn to_message(&self) -> TraitsMessage {
        TraitsMessage { counts: [&self.years, &self.hours].map(Counts::to_message).into() }
    }

    fn from_message(message: TraitsMessage) -> Option<Self> {
        let [years, hours] = repeated(message.counts)?.try_into().ok()?;
        Some(Self { years, hours })
    }
}

impl Stored for Counts {
    type Message = CountsMessage;

    fn to_message(&self) -> CountsMessage {
        let present = pack_integers(self.gaps().flat_map(|(gap, count)| [gap.into(), count]));
        CountsMessage { size: self.by_code.len() as u64, present, beyond: self.beyond }
    }

    fn from_message(CountsMessage { size, present, beyond }: CountsMessage) -> Option<Self> {
        limits::CATEGORIES.check(size.saturating_sub(1) as usize).ok()?;
        let mut by_code = vec![0; size as usize];
        let mut integers = unpack_integers(&present);
        let mut code = 0usize;
        while let Some(gap) = integers.next() {
            code = code.checked_add(gap? as usize)?;
            *by_code.get_mut(code)? = integers.next()??;
        }
        Some(Self { by_code, beyond })
    }
}
