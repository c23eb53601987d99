//! A pooler in transaction mode gives each transaction any server connection, and may not bring the prepared
//! statements along.

use tokio_postgres::{Client, error::SqlState};

use crate::store::backend::Result;

pub const ADVICE: &str = "prepared statements get lost, as behind a pooler in transaction mode; \
                          connect directly, or set PgBouncer's pool_mode to session";

pub fn has_lost_a_statement(error: &tokio_postgres::Error) -> bool {
    let signs = [SqlState::INVALID_SQL_STATEMENT_NAME, SqlState::DUPLICATE_PSTATEMENT];
    error.code().is_some_and(|code| signs.contains(code))
}

/// Fails behind such a pooler: `other` takes the server connection on which `client` prepared a statement.
pub async fn try_statement(client: &Client, other: &Client) -> Result<()> {
    let statement = client.prepare("SELECT 1").await?;
    other.batch_execute("BEGIN").await?;
    client.execute(&statement, &[]).await?;
    Ok(other.batch_execute("ROLLBACK").await?)
}
