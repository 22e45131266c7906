# From the project's root: docker build -f deploy/Dockerfile -t rdmatrix:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY proto proto
COPY tests tests
RUN cargo build --release --locked --package rdmatrix

FROM debian:bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends libibverbs1 ibverbs-providers librdmacm1 \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/rdmatrix /usr/bin/rdmatrix
USER 65532:65532
ENTRYPOINT ["/usr/bin/rdmatrix"]
