//! Stand-ins on loopback. Holmes's events have the shape of those recorded from the real engine.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::header::CONTENT_TYPE,
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::Runtime,
};

pub const ANSWER: &str = "**Cause:** The disk is full.\n\n**Confidence:** high\n\n\
    ## Evidence\n- Writes fail with **no space** left.\n\n## Fix\nGrow the volume.\n\n## Not checked\nThe network.";

pub struct Server {
    pub url: String,
    _runtime: Runtime,
}

impl Server {
    pub fn new(router: Router) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(holmes_relay::http::serve(listener, router, Default::default()));
        Self { url, _runtime: runtime }
    }
}

/// An address that refuses connections for as long as the socket is kept.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

pub struct Holmes {
    pub server: Server,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Holmes {
    /// It lists the models `large` and `small`, and gives `stream` each request's JSON.
    pub fn new(stream: impl Fn(&Value) -> String + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let chat = move |Json(request): Json<Value>| async move {
            let stream = stream(&request);
            seen.lock().unwrap().push(request);
            ([(CONTENT_TYPE, "text/event-stream")], stream)
        };
        let models = get(Json(json!({"models": ["large", "small"]})));
        Self {
            server: Server::new(
                Router::new().route("/readyz", models).route("/api/chat", post(chat)),
            ),
            requests,
        }
    }

    pub fn answering() -> Self {
        Self::new(|_| stream(&["kubectl get nodes"], ANSWER))
    }

    /// Its section of the config.
    pub fn config(&self) -> String {
        format!("holmes: {{url: '{}', model: large, concurrency: 1}}\n", self.server.url)
    }

    pub fn prompts(&self) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|request| request["conversation_history"][1]["content"].as_str().unwrap().into())
            .collect()
    }
}

/// A run that costs a cent for each of `commands`.
pub fn stream(commands: &[&str], answer: &str) -> String {
    let event = |name: &str, data: Value| format!("event: {name}\ndata: {data}\n\n");
    let costs = json!({"costs": {"total_cost": 0.01 * commands.len() as f64, "prompt_tokens": 1000, "completion_tokens": 100}});
    let mut events = event("token_count", json!({"metadata": costs}));
    for (id, command) in commands.iter().enumerate() {
        let result =
            json!({"status": "success", "data": "NAME\nweb", "params": {"command": command}});
        events += &event("start_tool_calling", json!({"tool_name": "bash", "id": id.to_string()}));
        events += &event(
            "tool_calling_result",
            json!({"tool_call_id": id.to_string(), "tool_name": "bash", "toolset_name": "bash", "description": command, "result": result}),
        );
    }
    events + &event("ai_answer_end", json!({"analysis": answer, "metadata": costs}))
}
