//! How often a stranger may have the server store or fetch something.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::sync::Arc;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use mullion::Address;
use quick_cache::sync::Cache;

const FOR_ONE: Quota = Quota::per_second(NonZeroU32::MIN).allow_burst(NonZeroU32::new(100).unwrap());
/// An address can be made up, where no proxy stands in front.
const FOR_ALL: Quota =
    Quota::per_second(NonZeroU32::new(5).unwrap()).allow_burst(NonZeroU32::new(300).unwrap());
const MAX_ADDRESSES: usize = 10_000;

/// A flood from one address leaves room for the others.
pub(super) struct RateLimit {
    by_address: Cache<Address, Arc<DefaultDirectRateLimiter>>,
    overall: DefaultDirectRateLimiter,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self { by_address: Cache::new(MAX_ADDRESSES), overall: RateLimiter::direct(FOR_ALL) }
    }
}

impl RateLimit {
    pub fn admits(&self, from: Address) -> bool {
        let new = || Ok::<_, Infallible>(Arc::new(RateLimiter::direct(FOR_ONE)));
        let Ok(own) = self.by_address.get_or_insert_with(&from, new);
        own.check().is_ok() && self.overall.check().is_ok()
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
