# From the repository's root:
#
#   docker build -f integrations/container/Dockerfile -t kn .
#   docker build -f integrations/container/Dockerfile -t kn:gpu --target gpu .
FROM golang:1.26-bookworm AS source
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ENV CGO_ENABLED=0 GOFLAGS="-trimpath -buildvcs=false"

FROM source AS build-gpu
RUN go build -ldflags="-s -w" -o /kncli ./cmd/kncli

FROM source AS build-cpu
RUN go build -tags nocuda -ldflags="-s -w" -o /kncli ./cmd/kncli && install -d -o 65532 -g 65532 /files/cache

# NVIDIA's driver needs glibc. The container toolkit brings the driver itself, and kn needs no other part of CUDA.
FROM gcr.io/distroless/base-debian12:nonroot AS gpu
COPY --from=build-gpu /kncli /kncli
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/kncli", "serve", "--listen=:8080", "--backend=cuda"]

# One static file, the roots that an hf:// download is checked against, and a folder for that download.
FROM scratch AS cpu
COPY --from=build-cpu /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build-cpu --chown=65532:65532 /files/ /
COPY --from=build-cpu /kncli /kncli
ENV HF_HOME=/cache
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/kncli", "serve", "--listen=:8080"]
