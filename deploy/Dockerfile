# From the top of the repository:
#   docker build -f deploy/Dockerfile -t covey .
#   docker build -f deploy/Dockerfile --target sandbox -t covey-sandbox .

# Goes before each base image's name. End it with a slash.
ARG REGISTRY=

# The default image for agents' commands.
FROM ${REGISTRY}debian:bookworm-slim AS sandbox
RUN apt-get update \
 && apt-get install -y --no-install-recommends build-essential ca-certificates curl git git-lfs jq procps python3 python3-venv ripgrep unzip \
 && rm -rf /var/lib/apt/lists/*

FROM --platform=$BUILDPLATFORM ${REGISTRY}golang:1.26 AS programs
ARG TARGETARCH
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN GOWORK=off CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -w -X github.com/covey-dev/covey/clients/sdk.version=$(scripts/version)" -o /out/ ./cmd/...

# A static ripgrep, which is mounted into sandboxes so that any image can search.
FROM ${REGISTRY}rust:1-alpine AS ripgrep
RUN apk add --no-cache musl-dev && cargo install --locked --root /out ripgrep@14.1.1

# Every role of the server.
FROM ${REGISTRY}debian:bookworm-slim AS covey
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git git-lfs openssh-client ripgrep \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 covey \
 && useradd --uid 65532 --gid covey --home-dir /tmp covey \
 && install -d -o covey -g covey /var/lib/covey
COPY --from=programs /out/ /usr/local/bin/
COPY --from=ripgrep /out/bin/rg /usr/local/bin/covey-rg
USER 65532:65532
ENTRYPOINT ["coveyd"]
