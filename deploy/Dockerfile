# From the top of the checkout: docker build -f deploy/Dockerfile -t snapcdc .
# Debian 13, because SCRAM on Kafka 4 needs librdkafka 2.6.1 or newer.
FROM debian:trixie-slim AS build
WORKDIR /source
COPY deploy/install-packages deploy/packages.txt deploy/install-arrow deploy/
RUN deploy/install-packages && deploy/install-arrow
COPY CMakeLists.txt ./
COPY deploy deploy
COPY src src
RUN cmake -G Ninja -B build && cmake --build build && cpack -G DEB --config build/CPackConfig.cmake -B /packages

FROM debian:trixie-slim
# What --exec and --token-exec commands need, such as postgresql-client or curl.
ARG EXTRA_PACKAGES=""
COPY --from=build /packages/*.deb /tmp/
# Any user may write to the state folder, since some platforms choose the user id.
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/*.deb ca-certificates $EXTRA_PACKAGES \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && install -d -m 1777 /var/lib/snapcdc
# Everything that is written goes to the volume, so the root can be read-only.
ENV TMPDIR=/var/lib/snapcdc
WORKDIR /var/lib/snapcdc
VOLUME /var/lib/snapcdc
USER 10001:10001
ENTRYPOINT ["snapcdc"]
CMD ["--help"]
