# From the repository's root: docker build -f deploy/Dockerfile -t fitstore .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock build.rs README.md ./
COPY proto proto
COPY crates crates
COPY src src
COPY benches/native benches/native
RUN cargo build --release --locked && strip target/release/fitstore && mkdir /empty

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/fitstore /usr/local/bin/fitstore
COPY --from=build --chown=65532:65532 /empty /var/lib/fitstore
USER 65532:65532
ENV FITSTORE_STORE=/var/lib/fitstore/store
VOLUME /var/lib/fitstore
HEALTHCHECK CMD ["fitstore", "health"]
ENTRYPOINT ["fitstore"]
CMD ["serve"]
