# From the repository's root: docker build -f deploy/Dockerfile -t preheatd:dev .
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /preheatd ./cmd/preheatd

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /preheatd /usr/local/bin/preheatd
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV PATH=/usr/local/bin PREHEATD_LISTEN=:9464
EXPOSE 9464
ENTRYPOINT ["preheatd"]
CMD ["run"]
