//! The cache of queued jobs. A caller reaches its own runs, and an administrator may trim everyone's.

use wasq_cache::Cache;
use wasq_protocol::{CacheReply, CacheRequest, Refusal};
use wasq_task::codec::{self, MAX_FRAME_BYTES};

use super::requests::Client;
use crate::error::storage;

impl Client {
    pub async fn cache(&self, request: CacheRequest) -> Result<CacheReply, Refusal> {
        let (root, uid) = (self.shared.home.cache(), self.caller.account.uid);
        if matches!(request, CacheRequest::Upkeep { everyones: true, .. }) {
            self.must_administer("reach the cache of every account")?;
        }
        let work = move || match request {
            CacheRequest::Upkeep { upkeep, everyones } => {
                let done = upkeep.of(&root, (!everyones).then_some(uid));
                done.map(CacheReply::Holdings).map_err(storage)
            }
            CacheRequest::Kin(terms) => {
                let (mut kin, mut room) =
                    (Cache::new(&root, uid).kin(&terms), MAX_FRAME_BYTES - 1024);
                kin.retain(|run| {
                    room.checked_sub(codec::encode(run).len()).map(|left| room = left).is_some()
                });
                Ok(CacheReply::Kin(kin))
            }
        };
        self.seat.blocking(work).await
    }
}
