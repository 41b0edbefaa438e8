use crate::{Catalog, MODERN};
use axum::serve::ListenerExt;
use rmcp::handler::server::{router::tool::ToolRouter, tool::InputResponses, wrapper::Parameters};
use rmcp::model::*;
use rmcp::service::{RequestContext, RoleServer};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use rmcp::{Json, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

#[derive(Deserialize, JsonSchema)]
struct Message {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Document {
    number: usize,
}

#[derive(Deserialize, JsonSchema)]
enum Country {
    DE,
    FR,
    US,
}

#[allow(dead_code)]
#[derive(Deserialize, JsonSchema)]
struct Address {
    street: String,
    city: String,
    country: Country,
}

#[allow(dead_code)]
#[derive(Deserialize, JsonSchema)]
struct Customer {
    id: NonZeroU32,
    name: String,
    address: Address,
}

#[allow(dead_code)]
#[derive(Deserialize, JsonSchema)]
struct Line {
    sku: String,
    quantity: NonZeroU32,
    price: f64,
    tags: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    customer: Customer,
    lines: Vec<Line>,
}

#[derive(Serialize, JsonSchema)]
struct Receipt {
    customer: u32,
    items: u32,
    total: f64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Row {
    id: u32,
    name: String,
    city: String,
    balance: f64,
    active: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Table {
    rows: Vec<Row>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Person {
    name: String,
}
rmcp::elicit_safe!(Person);

const QUESTION: &str = "Who is there?";
static CANCELLED: AtomicU32 = AtomicU32::new(0);

/// Over HTTP rmcp asks for a handler for each request, so this one is cheap to clone.
#[derive(Clone)]
struct Tools {
    catalog: &'static Catalog,
    router: Arc<ToolRouter<Self>>,
}

async fn report(call: &RequestContext<RoleServer>, step: u32) {
    let token = call.meta.get_progress_token().expect("a progress token");
    let progress = ProgressNotificationParam::new(token, step.into()).with_total(3.0);
    call.peer.notify_progress(progress).await.expect("an open stream");
}

#[tool_router]
impl Tools {
    #[tool]
    fn echo(&self, Parameters(message): Parameters<Message>) -> String {
        message.text
    }

    /// Prices an order
    #[tool]
    fn order(&self, Parameters(Order { customer, lines }): Parameters<Order>) -> Result<Json<Receipt>, String> {
        // rmcp validates by deserialising. These are the rules that the types cannot state.
        if customer.name.is_empty() || lines.is_empty() || lines.iter().any(|line| line.price < 0.0) {
            return Err("Invalid order".into());
        }
        Ok(Json(Receipt {
            customer: customer.id.get(),
            items: lines.iter().map(|line| line.quantity.get()).sum(),
            total: lines.iter().map(|line| f64::from(line.quantity.get()) * line.price).sum(),
        }))
    }

    #[tool]
    fn page(&self, Parameters(document): Parameters<Document>) -> String {
        self.catalog.pages[document.number].clone()
    }

    #[tool]
    fn table(&self, Parameters(document): Parameters<Document>) -> Json<&'static Table> {
        Json(&self.catalog.tables[document.number])
    }

    #[tool]
    async fn count(&self, call: RequestContext<RoleServer>) -> String {
        for step in 1..=3 {
            report(&call, step).await;
        }
        "Counted".into()
    }

    #[tool]
    async fn hold(&self, call: RequestContext<RoleServer>) {
        report(&call, 1).await;
        call.ct.cancelled().await;
        CANCELLED.fetch_add(1, Ordering::Relaxed);
    }

    #[tool]
    fn cancelled(&self) -> String {
        CANCELLED.load(Ordering::Relaxed).to_string()
    }

    #[tool]
    async fn ask(
        &self,
        InputResponses(answers): InputResponses,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = if call.protocol_version().is_none_or(|revision| revision.as_str() != MODERN) {
            let answer = call.peer.elicit::<Person>(QUESTION).await;
            answer.map_err(|error| ErrorData::internal_error(error.to_string(), None))?.expect("an answer").name
        } else if let Some(answers) = answers {
            answers["who"]["content"]["name"].as_str().expect("a name").into()
        } else {
            let params =
                json!({ "mode": "form", "message": QUESTION, "requestedSchema": self.catalog.schemas["person"] });
            let questions = json!({ "who": { "method": "elicitation/create", "params": params } });
            return Ok(InputRequiredResult::new(serde_json::from_value(questions).expect("a question"), None).into());
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(format!("Hello, {name}"))]).into())
    }
}

// Without `router`, the macro would build the router anew for each call.
#[tool_handler(router = self.router, name = "rust", version = "1.0.0")]
impl ServerHandler for Tools {}

pub async fn serve(catalog: &'static Catalog, transport: &str) -> anyhow::Result<()> {
    let tools = Tools { catalog, router: Arc::new(Tools::tool_router()) };
    if transport == "stdio" {
        tools.serve(rmcp::transport::stdio()).await?.waiting().await?;
        return Ok(());
    }
    let plain = transport == "json";
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(!plain).with_json_response(plain);
    let service = StreamableHttpService::new(move || Ok(tools.clone()), LocalSessionManager::default().into(), config);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).expect("a socket"));
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}
