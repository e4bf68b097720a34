# From the repository's root: docker build -f packaging/Dockerfile -t reidd .
ARG RUST=docker.io/library/rust:1.95-bookworm
ARG DEBIAN=docker.io/library/debian:bookworm-slim

FROM $RUST AS build
WORKDIR /source
COPY . .
RUN scripts/package

# `--build-context package=FOLDER` takes a package that is built already.
FROM scratch AS package
COPY --from=build /source/target/reidd_*.deb /

FROM $DEBIAN
COPY --from=package /reidd_*.deb /tmp/
# The user has a fixed number, so that volumes outlast the image.
RUN useradd --uid 7343 --user-group --home-dir /var/lib/reidd --shell /usr/sbin/nologin reidd \
    && install -d -m 700 -o reidd -g reidd /var/lib/reidd \
    && apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/reidd_*.deb python3-pip \
    && pip install --no-cache-dir --no-deps --target /tmp/wheel 'openvino>=2025.1' \
    && mv /tmp/wheel/openvino/libs /opt/openvino \
    && mv /tmp/wheel/openvino-*.dist-info /usr/share/doc/openvino \
    && apt-get purge --yes --autoremove python3-pip \
    && rm -rf /tmp/* /var/lib/apt/lists/*
ENV STATE_DIRECTORY=/var/lib/reidd OPENVINO_RUNTIME=/opt/openvino
USER reidd
VOLUME /var/lib/reidd
EXPOSE 7343
ENTRYPOINT ["reidd"]
CMD ["--cameras", "/etc/reidd/cams.toml", "--listen", "0.0.0.0:7343"]
