//! `/`, `/metrics` and `/healthz` of a watch. They only hand out what its last look has made.

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::time::Instant;

/// A watch looks every minute. Its first look waits for the agents and the traces.
const STALE: Duration = Duration::from_secs(300);

struct Latest {
    page: Bytes,
    metrics: Bytes,
    made: Instant,
}

#[derive(Clone)]
pub struct Pages(Arc<Mutex<Latest>>);

impl Pages {
    pub fn new(page: String, metrics: String) -> Self {
        Self(Arc::new(Mutex::new(Latest {
            page: page.into(),
            metrics: metrics.into(),
            made: Instant::now(),
        })))
    }

    pub fn replace(&self, page: String, metrics: String) {
        *self.0.lock() = Latest {
            page: page.into(),
            metrics: metrics.into(),
            made: Instant::now(),
        };
    }
}

fn answer(kind: &'static str, body: Bytes) -> Response {
    let headers = [
        (CONTENT_TYPE, kind),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}

async fn page(State(pages): State<Pages>) -> Response {
    answer("text/html; charset=utf-8", pages.0.lock().page.clone())
}

async fn metrics(State(pages): State<Pages>) -> Response {
    answer(
        "text/plain; version=0.0.4; charset=utf-8",
        pages.0.lock().metrics.clone(),
    )
}

/// Of the watch, and not of the fabric.
async fn health(State(pages): State<Pages>) -> (StatusCode, String) {
    match pages.0.lock().made.elapsed() {
        age if age < STALE => (StatusCode::OK, "ok\n".to_owned()),
        age => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("nothing has been diagnosed for {} s\n", age.as_secs()),
        ),
    }
}

pub async fn serve(listener: TcpListener, pages: Pages) -> std::io::Result<()> {
    let router = Router::new()
        .route("/", get(page))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health));
    axum::serve(listener, router.with_state(pages)).await
}
