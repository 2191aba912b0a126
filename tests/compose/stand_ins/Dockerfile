# Stand-ins for the official images of HAProxy, Valkey and PostgreSQL, from Debian's packages. Each
# has its original's user, paths, variables and stop signal, as far as docker-compose.yml uses them.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS servers
# Nothing here needs PostgreSQL's JIT compiler, which is most of its bytes.
RUN printf 'path-exclude=/usr/lib/*/%s\n' 'libLLVM*' 'libz3*' '*/lib/llvmjit*' '*/lib/bitcode/*' \
      >/etc/dpkg/dpkg.cfg.d/no-jit \
 && mkdir /etc/postgresql-common \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
 && apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      -o Dpkg::Options::=--force-confold haproxy postgresql redis-server >/dev/null \
 && rm -rf /var/lib/apt/lists/* \
 && ln -s /usr/bin/redis-cli /usr/local/bin/valkey-cli \
 && ln -s /usr/lib/postgresql/*/bin /usr/local/postgresql \
 && install -d -o redis -g redis /data \
 && install -d -o postgres -g postgres -m 700 /var/lib/postgresql/data
COPY valkey-server postgres-entrypoint.sh postgres-standby.sh /usr/local/bin/

FROM servers AS haproxy
USER haproxy
STOPSIGNAL SIGUSR1
CMD ["haproxy", "-W", "-db", "-f", "/usr/local/etc/haproxy/haproxy.cfg"]

FROM servers AS valkey
USER redis
WORKDIR /data

FROM servers AS postgres
USER postgres
ENV PATH=$PATH:/usr/local/postgresql
STOPSIGNAL SIGINT
CMD ["postgres-entrypoint.sh"]
