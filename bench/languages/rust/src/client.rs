use crate::{Catalog, MODERN};
use anyhow::{Context, Result, ensure};
use rmcp::model::*;
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestContext, RoleClient, RunningService};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt};
use serde_json::json;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

static PREFIX: LazyLock<String> = LazyLock::new(|| std::env::var("TOOL_PREFIX").unwrap_or_default());

struct Visitor {
    revision: ProtocolVersion,
    reports: UnboundedSender<f64>,
}

impl ClientHandler for Visitor {
    fn get_info(&self) -> InitializeRequestParams {
        let capabilities = ClientCapabilities::builder().enable_elicitation().build();
        InitializeRequestParams::new(capabilities, Implementation::new("rust", "1.0.0"))
            .with_protocol_version(self.revision.clone())
    }

    async fn on_progress(&self, notice: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.reports.send(notice.progress).ok();
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(ElicitResult::new(ElicitationAction::Accept).with_content(json!({ "name": "visitor" })))
    }
}

type Client = RunningService<RoleClient, Visitor>;

async fn connect(revision: &str, target: &[String]) -> Result<(Client, UnboundedReceiver<f64>)> {
    let lifecycle = match revision {
        MODERN => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] },
        _ => ClientLifecycleMode::Initialize,
    };
    let (reports, received) = unbounded_channel();
    let visitor = Visitor { revision: serde_json::from_value(json!(revision))?, reports };
    let client = if target[0].starts_with("http://") {
        visitor.serve_with_lifecycle(StreamableHttpClientTransport::from_uri(target[0].as_str()), lifecycle).await?
    } else {
        let mut command = tokio::process::Command::new(&target[0]);
        command.args(&target[1..]);
        visitor.serve_with_lifecycle(TokioChildProcess::new(command)?, lifecycle).await?
    };
    Ok((client, received))
}

fn params(name: &str, arguments: &JsonObject) -> CallToolRequestParams {
    CallToolRequestParams::new(format!("{}{name}", *PREFIX)).with_arguments(arguments.clone())
}

pub async fn visit(catalog: &Catalog, revision: &str, target: &[String]) -> Result<()> {
    let (client, mut reports) = connect(revision, target).await?;
    let none = JsonObject::new();
    let revision = &client.peer_info().context("No server")?.protocol_version.clone();
    let mut seen = json!({ "revision": revision, "tools": client.list_all_tools().await? });
    for (name, samples) in &catalog.samples {
        seen[name] = json!(client.call_tool(params(name, &samples[0].arguments)).await?);
    }
    seen["count"] = json!(client.call_tool(params("count", &none)).await?);
    seen["progress"] = json!([reports.recv().await, reports.recv().await, reports.recv().await]);
    if revision.as_str() >= "2025-06-18" {
        seen["ask"] = json!(client.call_tool(params("ask", &none)).await?);
    }

    let hold = ClientRequest::CallToolRequest(CallToolRequest::new(params("hold", &none)));
    let held = client.send_cancellable_request(hold, PeerRequestOptions::no_options()).await?;
    reports.recv().await;
    held.cancel(None).await?;
    seen["cancelled"] = json!(client.call_tool(params("cancelled", &none)).await?);
    println!("{seen}");
    client.cancel().await?;
    Ok(())
}

async fn keep_calling(
    client: Arc<Client>,
    catalog: &Catalog,
    name: String,
    lane: usize,
    end: Instant,
) -> Result<usize> {
    let samples = &catalog.samples[&name];
    let mut calls = 0;
    while Instant::now() < end {
        let sample = &samples[(lane + calls) % samples.len()];
        let result = client.call_tool(params(&name, &sample.arguments)).await?;
        ensure!(result.content[0].as_text().context("No text")?.text == sample.text, "Wrong answer");
        calls += 1;
    }
    Ok(calls)
}

pub async fn load(catalog: &'static Catalog, revision: &str, target: &[String]) -> Result<()> {
    let client = Arc::new(connect(revision, target).await?.0);
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let words: Vec<_> = line.split(' ').collect();
        let end = Instant::now() + Duration::from_millis(words[2].parse()?);
        let lanes: tokio::task::JoinSet<_> = (0..words[1].parse()?)
            .map(|lane| keep_calling(client.clone(), catalog, words[0].into(), lane, end))
            .collect();
        println!("{}", lanes.join_all().await.into_iter().sum::<Result<usize>>()?);
    }
    Ok(())
}
