//! What a browser downloads, with brotli. `scripts/bench` runs the builds first.

use std::{env, fs};

use anyhow::{Context, Result};

use crate::{report::Row, sampling::Bench};

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../dist/site/pkg/shop.wasm.br");

pub async fn rows(_: &Bench) -> Result<Vec<Row>> {
    let sizes = env::var("ONCEFORM_FORM_SIZES").context("run this with scripts/bench")?;
    let size = |name: &str| {
        let bytes = sizes.lines().find_map(|line| line.strip_prefix(name));
        anyhow::Ok(
            bytes
                .context("fixtures/size left one out")?
                .trim()
                .parse::<f64>()?,
        )
    };
    let kit = size("guarded")? - size("bare")?;
    let shop = fs::metadata(SHOP).context(SHOP)?.len() as f64;
    Ok(vec![
        Row::within("wasm-kit", "KB", kit / 1e3, 45.0),
        Row::within("wasm-shop", "KB", shop / 1e3, 230.0),
    ])
}
