/// Keeps records in Redis.
pub struct RedisStore;
