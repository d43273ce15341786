//! On the official SDK. Arguments: stdio or http; and the one revision to speak.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rmcp::model::*;
use rmcp::service::{RequestContext, RoleServer};
use rmcp::task_manager::{TaskManager, TaskOptions};
use rmcp::transport::streamable_http_server::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{ErrorData, ServerHandler, ServiceExt};
use serde_json::json;

type Context = RequestContext<RoleServer>;

#[derive(Clone)]
struct Notes {
    revision: ProtocolVersion,
    tasks: TaskManager,
}

fn said(text: &str) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

impl ServerHandler for Notes {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_protocol_version(self.revision.clone())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![self.revision.clone()].into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = object(json!({"type": "object"}));
        Ok(ListToolsResult::with_all_items(vec![Tool::new("export_notes", "Exports notes.", schema)]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if !context.client_capabilities().is_some_and(|client| client.supports_tasks()) {
            return Ok(said("at once").into());
        }
        let task = self.tasks.spawn(TaskOptions::new(), |_| {
            Box::pin(async {
                tokio::time::sleep(Duration::from_millis(30)).await;
                Ok(said("exported"))
            })
        });
        Ok(CallToolResponse::Task(CreateTaskResult::new(task)))
    }

    async fn get_task(&self, request: GetTaskParams, _: Context) -> Result<GetTaskResult, ErrorData> {
        Ok(GetTaskResult::new(self.tasks.get_task(&request.task_id)?))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let notes = Notes { revision: serde_json::from_value(json!(arguments[2]))?, tasks: TaskManager::new() };
    if arguments[1] == "stdio" {
        notes.serve(rmcp::transport::stdio()).await?.waiting().await?;
        return Ok(());
    }
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(notes.clone()), sessions, Default::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
    loop {
        let stream = TokioIo::new(listener.accept().await?.0);
        let service = TowerToHyperService::new(service.clone());
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(stream, service));
    }
}
