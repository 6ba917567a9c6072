//! The values that a guard binds to the `?`s in your SQL.

use sqlx::{Arguments, Encode, Type, error::BoxDynError};

/// A tuple of up to eight values that sqlx can bind, in the order of their `?`s: `&(id,)`.
pub trait Params<DB: sqlx::Database>: Sync {
    /// Appends the values to a query's arguments.
    fn bind(&self, arguments: &mut DB::Arguments) -> Result<(), BoxDynError>;
}

impl<DB: sqlx::Database> Params<DB> for () {
    fn bind(&self, _: &mut DB::Arguments) -> Result<(), BoxDynError> {
        Ok(())
    }
}

macro_rules! tuple {
    ($($value:ident $index:tt),+) => {
        impl<'q, DB: sqlx::Database, $($value),+> Params<DB> for ($($value,)+)
        where
            $($value: Encode<'q, DB> + Type<DB> + Sync),+
        {
            fn bind(&self, arguments: &mut DB::Arguments) -> Result<(), BoxDynError> {
                $(arguments.add(&self.$index)?;)+
                Ok(())
            }
        }
    };
}

tuple!(A 0);
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
