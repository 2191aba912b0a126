ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY dev .
RUN ./dev packages build deb
COPY . .
ARG BUILD_TYPE=Release
RUN cmake --preset release -DCMAKE_BUILD_TYPE="$BUILD_TYPE" \
 && cmake --build build/release \
 && cpack --config build/release/CPackConfig.cmake -B build/deb

# Use the same base image as the build, because the .deb depends on that release's library packages.
FROM ${BASE_IMAGE}
COPY --from=build /src/build/deb/holler_*.deb /tmp/
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends /tmp/holler_*.deb netcat-openbsd ca-certificates \
 && rm -rf /var/lib/apt/lists/* /tmp/holler_*.deb \
 && useradd --uid 10001 --user-group --shell /usr/sbin/nologin holler \
 && install -d -o holler -g holler -m 700 /var/lib/holler
USER 10001:10001

# A new volume takes its owner from the directory in the image.
ENV HOLLER_DATA=/var/lib/holler
VOLUME /var/lib/holler

# Listen on all addresses, because a published port cannot reach the container's loopback. The broker
# then refuses to start unless it has users (HOLLER_CONFIG) or HOLLER_ALLOW_ANONYMOUS is set.
# Users with passwords also need TLS, or HOLLER_ALLOW_PLAINTEXT_LOGINS.
ENV HOLLER_HOST=0.0.0.0 HOLLER_PORT=4655
EXPOSE 4655 4656 4657 5672

# Connects, half-closes without sending anything, and waits for the broker to close too. This shows
# that the event loop is running, needs no login or certificate, and causes no chat or log line.
HEALTHCHECK --interval=5s --timeout=3s CMD exec nc -N 127.0.0.1 "$HOLLER_PORT" </dev/null
ENTRYPOINT ["hollerd"]
