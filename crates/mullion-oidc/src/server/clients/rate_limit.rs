//! How often a stranger may have the server store or fetch something.

use std::num::NonZeroU32;
use std::time::Duration;

use mullion::{Address, Rate};

const BURST_FOR_ONE: NonZeroU32 = NonZeroU32::new(100).unwrap();
const BURST_FOR_ALL: NonZeroU32 = NonZeroU32::new(300).unwrap();

/// A flood from one address leaves room for the others.
pub(super) struct RateLimit {
    by_address: Rate<Address>,
    /// An address can be made up, where no proxy stands in front.
    overall: Rate<()>,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self {
            by_address: Rate::new(Duration::from_secs(1), BURST_FOR_ONE),
            overall: Rate::new(Duration::from_millis(200), BURST_FOR_ALL),
        }
    }
}

impl RateLimit {
    pub fn admits(&self, from: Address) -> bool {
        self.by_address.take(&from).is_ok() && self.overall.take(&()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn address(number: u32) -> Address {
        let mut address = Address::default();
        address.forwarded_for = Some(Ipv4Addr::from_bits(number).into());
        address
    }

    #[test]
    fn one_address_is_limited_alone_and_many_together() {
        let limit = RateLimit::default();
        let admitted = (0..1000).take_while(|_| limit.admits(address(0))).count();
        assert!((100..200).contains(&admitted), "{admitted}");
        let others = (1..10_000).take_while(|number| limit.admits(address(*number))).count();
        assert!((100..1000).contains(&others), "{others}");
    }
}
