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

# The package names the libraries that it needs, by the names that they have in this base image.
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

# A published port does not reach the container's own loopback. So the broker starts only with users
# (HOLLER_CONFIG), or if whoever publishes it lets anyone in (HOLLER_ALLOW_ANONYMOUS).
# Users with passwords need TLS, or HOLLER_ALLOW_PLAINTEXT_LOGINS.
ENV HOLLER_HOST=0.0.0.0 HOLLER_PORT=4655
EXPOSE 4655 4656 4657 5672

# Hangs up without a word, and waits for the broker to do the same. That takes a turn of its loop,
# but no login or certificate, and neither the room nor the log hears of it.
HEALTHCHECK --interval=5s --timeout=3s CMD exec nc -N 127.0.0.1 "$HOLLER_PORT" </dev/null
ENTRYPOINT ["hollerd"]
