ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY dev .
RUN ./dev packages build
COPY . .
ARG BUILD_TYPE=Release
RUN cmake --preset release -DCMAKE_BUILD_TYPE="$BUILD_TYPE" \
 && cmake --build build/release --target hollerd holler

FROM ${BASE_IMAGE}
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends \
      libedit2 libevent-core-2.1-7 libfmt9 libprotobuf32 libspdlog1.10 libsqlite3-0 libxxhash0 \
      libevent-openssl-2.1-7 libsodium23 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --shell /usr/sbin/nologin holler \
 && install -d -o holler -g holler -m 700 /var/lib/holler
COPY --from=build /src/build/release/bin/hollerd /src/build/release/bin/holler /usr/local/bin/
USER 10001:10001

# A new volume takes its owner from the directory in the image.
ENV HOLLER_DATA=/var/lib/holler
VOLUME /var/lib/holler

# A published port does not reach the container's own loopback. Letting anyone in
# (HOLLER_ALLOW_ANONYMOUS) stays the choice of whoever publishes it.
ENV HOLLER_HOST=0.0.0.0 HOLLER_PORT=4655
EXPOSE 4655 4656

# PING is a command, so the room hears nothing. Someone's chat may arrive ahead of the answer.
HEALTHCHECK --interval=5s --timeout=3s CMD ["bash", "-c", \
  "exec 3<>/dev/tcp/127.0.0.1/$HOLLER_PORT && echo PING >&3 && grep -qx PONG <&3"]
ENTRYPOINT ["hollerd"]
