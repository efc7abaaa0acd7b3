# Build it from the root of a clone:
# docker build -f deploy/Dockerfile --build-arg VERSION=0.1.0 -t headgate:0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ARG TARGETARCH
ARG VERSION=0.1.0-dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X github.com/headgate-cdc/headgate/internal/lib/build.Version=$VERSION" -o /image/headgate ./cmd/headgate
# Comparing a large table with its topic needs a folder for temporary files.
RUN install -d -m 1777 /image/tmp && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8080 9464
ENTRYPOINT ["/headgate"]
