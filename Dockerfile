# The image of the sark service. sandbox.Dockerfile is the one that agents work in.
ARG GO_IMAGE=golang:1.26-bookworm
# Debian with CA certificates, and curl for the health check.
ARG BASE_IMAGE=buildpack-deps:bookworm-curl

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /sark ./cmd/sark

FROM ${BASE_IMAGE}
COPY --from=build /sark /usr/local/bin/sark
ENV LISTEN_ADDR=0.0.0.0:8787 SARK_DATA_DIR=/var/lib/sark
EXPOSE 8787
HEALTHCHECK --interval=5s --timeout=3s --start-period=60s CMD curl -fsS --noproxy '*' "http://127.0.0.1:${LISTEN_ADDR##*:}/health"
# It runs as root, to use Docker's socket and to give sandboxes' files to an unprivileged user.
# Replicas on Boat need neither, and can run with --user.
ENTRYPOINT ["sark"]
CMD ["serve"]
