//! The gRPC handlers for clients.

use crate::store::{SUMMARY, Store};
use crate::{Error, lending, survey};
use futures_util::stream::{self, BoxStream, StreamExt};
use rdmatrix_coordinator::launch::registry::Registry;
use rdmatrix_coordinator::memory;
use rdmatrix_coordinator::tls::{self, Role};
use rdmatrix_hostlist::patterns;
use rdmatrix_plan::settings;
use rdmatrix_proto::runs_server::{Runs, RunsServer};
use rdmatrix_proto::{
    FetchFileRequest, FileChunk, ListAgentsRequest, ListAgentsResponse, ListRunsRequest,
    ListRunsResponse, RunReference, RunState, RunStatus, Settings, SubmitRunRequest, SurveyReply,
    SurveyRequest, ToAgent,
};
use std::sync::Arc;
use tokio::{fs, io::AsyncReadExt, sync::watch};
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};

const LARGEST_SUMMARY: usize = 3 << 20;
const CHUNK: u64 = 1 << 20;

pub struct Api {
    store: Arc<Store>,
    registry: Registry,
}

type Guard = fn(Request<()>) -> Result<Request<()>, Status>;
type Answer<T> = Result<Response<T>, Status>;

/// The role is checked in front of every method, so that none can forget to.
pub fn service(
    store: Arc<Store>,
    registry: Registry,
) -> InterceptedService<RunsServer<Api>, Guard> {
    let server =
        RunsServer::new(Api { store, registry }).max_decoding_message_size(crate::LARGEST_MESSAGE);
    InterceptedService::new(server, |request| {
        tls::caller(&request, Role::Client).map(|_| request)
    })
}

impl Api {
    /// A client's settings, with the defaults for what they leave open.
    fn completed(&self, settings: Option<Settings>) -> Result<Settings, Status> {
        let mut settings = settings.unwrap_or_default();
        if !(settings.rsh.is_empty()
            && settings.agent_path.is_empty()
            && settings.scenario.is_empty())
            || settings.slurm
        {
            return Err(Status::invalid_argument(
                "a served run uses the agents that have joined: leave rsh, agent_path, slurm and scenario empty",
            ));
        }
        if settings.hosts.is_empty() {
            let is_new = |host: &String| {
                !settings
                    .reference_hosts
                    .iter()
                    .any(|old| old.eq_ignore_ascii_case(host))
            };
            settings.hosts = self
                .registry
                .agents()
                .into_iter()
                .map(|agent| agent.host)
                .filter(is_new)
                .collect();
        }
        if settings.probes.is_empty() {
            settings.probes = settings::default_probes();
        }
        settings
            .memory
            .get_or_insert(rdmatrix_proto::Memory::Auto.into());
        Ok(settings)
    }

    fn watch(&self, id: u64) -> Result<watch::Receiver<RunStatus>, Status> {
        self.store
            .watch(id)
            .ok_or_else(|| Status::not_found(format!("there is no run {id}")))
    }

    fn status(&self, id: u64) -> Result<RunStatus, Status> {
        Ok(self.watch(id)?.borrow().clone())
    }
}

#[tonic::async_trait]
impl Runs for Api {
    type WatchRunStream = BoxStream<'static, Result<RunStatus, Status>>;
    type SurveyStream = BoxStream<'static, Result<SurveyReply, Status>>;
    type FetchFileStream = BoxStream<'static, Result<FileChunk, Status>>;

    type BorrowAgentStream = lending::Replies;

    async fn borrow_agent(
        &self,
        request: Request<Streaming<ToAgent>>,
    ) -> Answer<Self::BorrowAgentStream> {
        lending::lend(&self.registry, request)
            .await
            .map(Response::new)
    }

    async fn list_agents(&self, _: Request<ListAgentsRequest>) -> Answer<ListAgentsResponse> {
        Ok(Response::new(ListAgentsResponse {
            agents: self.registry.agents(),
        }))
    }

    async fn submit_run(&self, request: Request<SubmitRunRequest>) -> Answer<RunStatus> {
        let client = tls::caller(&request, Role::Client)?;
        let settings = self.completed(request.into_inner().settings)?;
        settings::check(&settings, memory()).map_err(|error| Status::from(Error::from(error)))?;
        let id = self.store.submit(settings, &client).map_err(Status::from)?;
        self.status(id).map(Response::new)
    }

    async fn survey(&self, request: Request<SurveyRequest>) -> Answer<Self::SurveyStream> {
        let SurveyRequest { settings, pair } = request.into_inner();
        let settings = self.completed(settings)?;
        settings::check_survey(&settings, memory())
            .map_err(|error| Status::from(Error::from(error)))?;
        let is_pair =
            pair.len() == 2 && settings.hosts.len() == 2 && settings.reference_hosts.is_empty();
        if !(pair.is_empty() || is_pair) {
            return Err(Status::invalid_argument(
                "a pair has two hosts, and a pattern for each",
            ));
        }
        for patterns in &pair {
            patterns::check_patterns(patterns).map_err(|error| Status::from(Error::from(error)))?;
        }
        let turn = self
            .store
            .take_turn(&settings)
            .map_err(Status::failed_precondition)?;
        let mut replies = survey::start(self.registry.clone(), turn, settings, pair);
        Ok(Response::new(
            stream::poll_fn(move |context| replies.poll_recv(context)).boxed(),
        ))
    }

    async fn list_runs(&self, _: Request<ListRunsRequest>) -> Answer<ListRunsResponse> {
        Ok(Response::new(ListRunsResponse {
            runs: self.store.list(),
        }))
    }

    async fn get_run(&self, request: Request<RunReference>) -> Answer<RunStatus> {
        let mut status = self.status(request.get_ref().id)?;
        if status.state() == RunState::Ended {
            let summary = fs::read_to_string(self.store.folder_of(status.id).join(SUMMARY)).await?;
            status.summary_json = Some(summary)
                .filter(|text| text.len() <= LARGEST_SUMMARY)
                .unwrap_or_default();
        }
        Ok(Response::new(status))
    }

    async fn watch_run(&self, request: Request<RunReference>) -> Answer<Self::WatchRunStream> {
        let mut changes = self.watch(request.get_ref().id)?;
        changes.mark_changed();
        let next = async |changes: Option<watch::Receiver<RunStatus>>| {
            let mut changes = changes?;
            changes.changed().await.ok()?;
            let status = changes.borrow_and_update().clone();
            let more = (!status.is_over()).then_some(changes);
            Some((Ok(status), more))
        };
        Ok(Response::new(stream::unfold(Some(changes), next).boxed()))
    }

    async fn cancel_run(&self, request: Request<RunReference>) -> Answer<RunStatus> {
        self.store
            .cancel(request.get_ref().id, &tls::caller(&request, Role::Client)?);
        self.status(request.get_ref().id).map(Response::new)
    }

    async fn fetch_file(
        &self,
        request: Request<FetchFileRequest>,
    ) -> Answer<Self::FetchFileStream> {
        let FetchFileRequest { id, name } = request.into_inner();
        self.watch(id)?;
        if name.starts_with('.') || name.contains('/') || name.is_empty() {
            return Err(Status::invalid_argument(
                "the name is that of a file in the run's folder, such as cells.csv",
            ));
        }
        let file = fs::File::open(self.store.folder_of(id).join(name)).await?;
        let next = async |mut file: fs::File| {
            let mut data = Vec::new();
            let count = (&mut file).take(CHUNK).read_to_end(&mut data).await?;
            Ok((count > 0).then_some((FileChunk { data }, file)))
        };
        Ok(Response::new(stream::try_unfold(file, next).boxed()))
    }
}
