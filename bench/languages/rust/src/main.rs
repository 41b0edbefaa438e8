//! A server and a client on rmcp, the official Rust SDK. ../../README.md describes the command line.
mod client;
mod server;

use serde::Deserialize;
use std::collections::HashMap;

const MODERN: &str = "2026-07-28";

#[derive(Deserialize)]
struct Sample {
    arguments: rmcp::model::JsonObject,
    text: String,
}

#[derive(Deserialize)]
struct Catalog {
    schemas: serde_json::Value,
    pages: Vec<String>,
    tables: Vec<server::Table>,
    samples: HashMap<String, Vec<Sample>>,
}

async fn run(args: Vec<String>) -> anyhow::Result<()> {
    let (role, revision, rest) = (args[1].as_str(), &args[2], &args[4..]);
    let catalog: &Catalog = Box::leak(Box::new(serde_json::from_slice(&std::fs::read(&args[3])?)?));
    match role {
        "serve" => server::serve(catalog, &rest[0]).await,
        "visit" => client::visit(catalog, revision, rest).await,
        _ => client::load(catalog, revision, rest).await,
    }
}

// The benchmark gives a peer one core, so more threads would only take turns.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    run(std::env::args().collect()).await
}
