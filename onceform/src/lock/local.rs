//! Lines in this process's memory.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    LONGEST_WAIT,
    line::{Answer, Lines, Place, Position, Turn},
};
use crate::store::Key;

#[derive(Default)]
pub(super) struct LocalLines(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// Each line by fence. A line with nobody in it is removed.
    lines: HashMap<Key, BTreeMap<i64, Arc<Notify>>>,
    last_fence: i64,
}

impl Table {
    /// Follows the clock, so that fences keep rising when the process restarts.
    fn next_fence(&mut self) -> i64 {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let nanos = i64::try_from(now.as_nanos()).unwrap_or(0);
        self.last_fence = nanos.max(self.last_fence + 1);
        self.last_fence
    }

    fn remove(&mut self, key: Key, fence: i64) -> bool {
        let Some(line) = self.lines.get_mut(&key) else {
            return false;
        };
        let was_in_line = line.remove(&fence).is_some();
        match line.first_key_value() {
            Some((&first, wake)) if first > fence => wake.notify_one(),
            Some(_) => {}
            None => {
                self.lines.remove(&key);
                if self.lines.capacity() > 64.max(self.lines.len() * 8) {
                    self.lines.shrink_to(self.lines.len() * 2);
                }
            }
        }
        was_in_line
    }
}

impl Lines for LocalLines {
    fn place(&self, key: Key, _lease: Duration) -> Arc<dyn Place> {
        Arc::new(LocalPlace {
            table: self.0.clone(),
            key,
            fence: OnceLock::new(),
            wake: Arc::default(),
        })
    }
}

struct LocalPlace {
    table: Arc<Mutex<Table>>,
    key: Key,
    fence: OnceLock<i64>,
    wake: Arc<Notify>,
}

impl LocalPlace {
    fn remove(&self) -> bool {
        let fence = self.fence.get();
        fence.is_some_and(|&fence| self.table.lock().remove(self.key, fence))
    }
}

impl Place for LocalPlace {
    fn ask(&self) -> Answer<'_, Position> {
        let mut table = self.table.lock();
        let fence = *self.fence.get_or_init(|| table.next_fence());
        let line = table.lines.entry(self.key).or_default();
        line.insert(fence, self.wake.clone());
        let position = Position {
            fence,
            ahead: line.range(..fence).next().map(|_| LONGEST_WAIT),
            lease: None,
        };
        async { Ok(position) }.boxed()
    }

    fn turn(&self) -> BoxFuture<'_, Turn> {
        self.wake.notified().map(|()| Turn::Come).boxed()
    }

    fn renew(&self) -> Answer<'_, bool> {
        async { Ok(true) }.boxed()
    }

    fn leave(&self) -> Answer<'_, bool> {
        async { Ok(self.remove()) }.boxed()
    }

    fn abandon(&self) -> bool {
        self.remove();
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::Locks;

    #[tokio::test]
    async fn idle_keys_leave_nothing_behind() {
        let table = Arc::<Mutex<Table>>::default();
        let locks = Locks::new(LocalLines(table.clone())).wait(Duration::ZERO);
        let mut guards = Vec::new();
        for number in 0..10_000 {
            guards.push(locks.lock(&number.to_string()).await.unwrap());
            locks.lock(&number.to_string()).await.unwrap_err();
        }
        assert_eq!(table.lock().lines.len(), 10_000);

        drop(guards);
        assert_eq!(table.lock().lines.len(), 0);
        assert!(table.lock().lines.capacity() <= 64);
    }
}
