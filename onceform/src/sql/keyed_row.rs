//! The row that a version or a state machine guards.

/// A table, and a filter that names one of its rows, with `?` for each part of the key.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeyedRow {
    pub table: &'static str,
    pub filter: &'static str,
}

impl KeyedRow {
    pub fn select(self, columns: &str) -> String {
        let Self { table, filter } = self;
        format!("SELECT {columns} FROM {table} WHERE {filter}")
    }

    /// Its parameters are those of `set`, then the key's, then those of `condition`.
    pub fn update_if(self, set: &str, condition: &str) -> String {
        let Self { table, filter } = self;
        format!("UPDATE {table} SET {set} WHERE ({filter}) AND {condition}")
    }
}
