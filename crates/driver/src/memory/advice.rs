//! Advice about managed memory. Nothing ever moves, so advice is only remembered, page by page, for queries.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Allocation, DeviceAddress, MemoryError, space};
use crate::{Result, require};

const PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Device(usize),
    Host,
    HostNode(i32),
}

/// What has been said about some pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Advice {
    pub read_mostly: bool,
    pub preferred: Option<Location>,
    pub last_prefetch: Option<Location>,
    /// One bit for each device's ordinal.
    pub accessed_by_devices: u16,
    pub accessed_by_host: bool,
}

impl Advice {
    fn common(self, other: Self) -> Self {
        Self {
            read_mostly: self.read_mostly && other.read_mostly,
            preferred: self.preferred.filter(|_| self.preferred == other.preferred),
            last_prefetch: self.last_prefetch.filter(|_| self.last_prefetch == other.last_prefetch),
            accessed_by_devices: self.accessed_by_devices & other.accessed_by_devices,
            accessed_by_host: self.accessed_by_host && other.accessed_by_host,
        }
    }
}

/// Each entry holds from its page up to the next entry's.
#[derive(Default)]
pub(super) struct AdviceLog(BTreeMap<u64, Advice>);

impl AdviceLog {
    fn at(&self, page: u64) -> Advice {
        self.0.range(..=page).next_back().map(|(_, &advice)| advice).unwrap_or_default()
    }
}

/// Whole pages of one managed allocation.
pub struct ManagedRange {
    allocation: Arc<Allocation>,
    pages: Range<u64>,
}

impl ManagedRange {
    pub fn new(address: DeviceAddress, size: usize) -> Result<Self> {
        require!(size > 0, "the range is empty");
        let allocation = space::find_range(address, size)?;
        if !allocation.kind().is_managed() {
            return Err(MemoryError::WrongKind { address, kind: allocation.kind() }.into());
        }
        Ok(Self { allocation, pages: address.0 / PAGE..(address + size).0.div_ceil(PAGE) })
    }

    pub fn advise(&self, change: impl Fn(&mut Advice)) {
        let mut log = self.allocation.advice.lock();
        for edge in [self.pages.start, self.pages.end] {
            let advice = log.at(edge);
            log.0.insert(edge, advice);
        }
        log.0.range_mut(self.pages.clone()).for_each(|(_, advice)| change(advice));
    }

    /// What holds for every page.
    pub fn advice(&self) -> Advice {
        let log = self.allocation.advice.lock();
        log.0.range(self.pages.clone()).fold(log.at(self.pages.start), |common, (_, &advice)| common.common(advice))
    }
}
