/// Keeps records in a SQL table.
pub struct SqlStore;
