FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN make rootfs

FROM scratch
COPY --from=build /src/bin/rootfs /
USER 65532:65532
ENTRYPOINT ["/bin/torpor"]
